// Package am is how a program acts as an application's master: it asks for containers, starts them, and
// hears what becomes of them.
//
// Every call retries until it is answered or its context ends, and is safe to repeat. A refusal is an
// [*apierr.Error]; [apierr.Stale] means that this attempt is over, and the master should exit.
//
// A master can be killed at any instant without losing or repeating work, if it keeps three rules:
//
//   - Choose ask ids from the work itself, so that asking again changes nothing.
//   - Keep all state in a checkpoint, and change it only in answer to what [Master.Next] returns.
//   - First act on the updates, then [Master.Commit] the checkpoint.
//
// The next attempt starts from that checkpoint, and is given exactly the updates that it does not cover.
package am

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

// Master is a registered attempt. Its methods are safe for concurrent use, and none waits for a call to Next.
// Its fields say how things stood when it registered, and do not change.
type Master struct {
	Attempt    ids.Attempt
	Checkpoint []byte        // what an earlier attempt last committed; empty if none did
	Files      []launch.File // those that the master was submitted with, for use in its own launches
	OpenAsks   []OpenAsk     // asks that still wait for containers
	Containers []Container   // the live ones; Next may yet return the grant of one
	Blacklist  Blacklist     // what earlier attempts left

	conn *rpc.Conn
	seen []*weftv1.AskRange // in order

	blacklists atomic.Uint64 // the serial of the latest

	stopHeartbeat context.CancelFunc
	heartbeat     sync.WaitGroup

	reading chan struct{} // held by the one Next that polls
	mu      sync.Mutex
	cursor  string // after the last update that Next has returned
	commits uint64 // how many this attempt has begun
}

// Register connects with the variables that every master is given, and takes over what earlier attempts
// left. From then until [Master.Close] it keeps the attempt alive in the background.
func Register(ctx context.Context, options ...Option) (*Master, error) {
	s := settings{getenv: os.Getenv}
	for _, option := range options {
		option(&s)
	}
	attempt, config, err := s.environment()
	if err != nil {
		return nil, err
	}
	conn, err := rpc.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	m := &Master{Attempt: attempt, conn: conn, reading: make(chan struct{}, 1)}
	maxSilence, err := m.register(ctx, &weftv1.RegisterRequest{RpcPort: s.rpcPort, TrackingUrl: s.trackingURL})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("register %s: %w", attempt, err)
	}
	ctx, m.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	m.heartbeat.Go(func() { m.beat(ctx, maxSilence/4) })
	return m, nil
}

func (m *Master) register(ctx context.Context, request *weftv1.RegisterRequest) (maxSilence time.Duration, err error) {
	for {
		var reply weftv1.RegisterReply
		if err := m.conn.Call(ctx, "register", request, &reply); err != nil {
			return 0, err
		}
		if request.GetPage() == "" {
			m.cursor, m.Checkpoint = reply.GetCursor(), reply.GetCheckpoint()
			maxSilence = time.Duration(reply.GetMaxSilenceMs()) * time.Millisecond
			m.Blacklist = blacklistFromProto(reply.GetBlacklist())
			m.blacklists.Store(reply.GetBlacklist().GetSerial())
			for _, file := range reply.GetFiles() {
				m.Files = append(m.Files, launch.FileFromProto(file))
			}
		}
		m.seen = append(m.seen, reply.GetSeenAsks()...)
		for _, ask := range reply.GetOpenAsks() {
			m.OpenAsks = append(m.OpenAsks, openAskFromProto(ask))
		}
		for _, sent := range reply.GetContainers() {
			container, err := containerFromProto(sent)
			if err != nil {
				return 0, err
			}
			m.Containers = append(m.Containers, container)
		}
		request.Page = reply.GetNextPage()
		if !reply.GetMore() {
			return maxSilence, nil
		}
	}
}

// Seen reports whether an ask id had been used up when this attempt registered.
func (m *Master) Seen(id ids.Ask) bool {
	i, _ := slices.BinarySearchFunc(m.seen, int64(id), func(r *weftv1.AskRange, id int64) int { return cmp.Compare(r.GetLast(), id) })
	return i < len(m.seen) && m.seen[i].GetFirst() <= int64(id)
}

// Finish ends the application with a verdict. Its other containers are stopped, and the master should exit.
func (m *Master) Finish(ctx context.Context, verdict status.Final, diagnostics string) error {
	value, ok := weftv1.FinalStatus_Value_value[string(verdict)]
	if !ok {
		return apierr.New(apierr.Invalid, "final_status", "%q is not a verdict, such as %s", verdict, status.Succeeded)
	}
	request := &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_Value(value), Diagnostics: strings.ToValidUTF8(diagnostics, "\uFFFD")}
	return m.conn.Call(ctx, "finish", request, &weftv1.Reply{})
}

// Close stops the heartbeat and ends the connection. If the master has not finished, its attempt will fail.
func (m *Master) Close() {
	m.stopHeartbeat()
	m.heartbeat.Wait()
	m.conn.Close()
}

func (m *Master) beat(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(max(interval, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// Each beat has one interval, so that the back-off of its retries never nears the limit of silence.
			// A refusal needs no handling here: the master's next call meets it too.
			beat, cancel := context.WithTimeout(ctx, interval)
			_ = m.send(beat, &weftv1.AllocateRequest{})
			cancel()
		}
	}
}

// send makes a change, and leaves updates and their cursor to Next and Commit.
func (m *Master) send(ctx context.Context, request *weftv1.AllocateRequest) error {
	request.ManualCommit, request.SkipUpdates = true, true
	return m.conn.Call(ctx, "allocate", request, &weftv1.AllocateReply{})
}
