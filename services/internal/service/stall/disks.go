package stall

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// FullKey is in the metadata of a NATS server of Weft's that cannot store for want of room. Its value says where.
const FullKey = "weft_disk_full"

const (
	// Every server answers this, in any account and without JetStream, and gives its metadata.
	askSubject = "$SYS.REQ.ACCOUNT.PING.STATZ"
	askBody    = `{"include_unused": true}`
	askEvery   = 3 * pingEvery

	// A server that has not answered for this long is taken to be away.
	answerLife = 4 * askEvery
)

// disks has the last answer of each server, by its name.
type disks map[string]disk

type disk struct {
	full  string // where, or "" if it has room
	heard time.Time
}

func (w *Watch) noteDiskState(msg *nats.Msg) {
	var answer struct {
		Server struct {
			Name, Cluster string
			Metadata      map[string]string
		}
	}
	if json.Unmarshal(msg.Data, &answer) != nil {
		return
	}
	name := answer.Server.Name
	if answer.Server.Cluster == "" { // a server that is alone has a new name at each start
		name = ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.disks == nil {
		w.disks = disks{}
	}
	w.disks[name] = disk{answer.Server.Metadata[FullKey], time.Now()}
}

// blocking returns the disks that are full, unless most servers have room and so can store without them.
func (d disks) blocking(now time.Time) (full []string) {
	maps.DeleteFunc(d, func(_ string, server disk) bool { return now.Sub(server.heard) > answerLife })
	for _, server := range d {
		if server.full != "" {
			full = append(full, server.full)
		}
	}
	if 2*len(full) < len(d) {
		return nil
	}
	slices.Sort(full)
	return full
}

// Outage says, in words for a user, which full disks hold up the cluster. It is "" if none do.
func (w *Watch) Outage() string {
	if w == nil {
		return ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	full := w.disks.blocking(time.Now())
	if len(full) == 0 {
		return ""
	}
	return "the cluster's disk is full (" + strings.Join(full, "; ") + "); work goes on by itself once there is room"
}
