package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// run is a cluster under load, and what has been seen of it.
type run struct {
	*cluster.Cluster
	*programs
	t               *testing.T
	owner, stranger *client.Client
	notes, diary    string // files
	folders         string // of the batches
	mastersURL      string

	load    sync.WaitGroup
	enough  chan struct{} // closed when no further job is to begin
	abandon func()        // ends the load and the subscriber, and waits for them

	tidying sync.Mutex
	ended   []endedBatch
	dropped bool // the store has dropped some output that was taken

	mu       sync.Mutex
	evidence check.Evidence
}

// start has three nodes, and a queue that is smaller than they are together, so that both limits bind.
func start(t *testing.T, p *programs, servers int) *run {
	t.Helper()
	dir := t.TempDir()
	r := &run{programs: p, t: t, folders: t.TempDir(), notes: filepath.Join(dir, "notes"), diary: filepath.Join(dir, "diary"), enough: make(chan struct{})}
	r.evidence.NodeSize, r.evidence.QueueMax = resource.Size{Memory: 4096, VCores: 8000}, resource.Size{Memory: 8192, VCores: 20000}
	r.Cluster = cluster.Start(t, cluster.Options{
		Binary: p.weft, Servers: servers, Copies: 2, Proxied: true, MayCrash: true, Users: []string{owner, stranger},
		Nodes: 3, Memory: "4G", VCores: "8", Queues: "queues: [{name: default, max: {memory: 8G, vcores: 20}}]",
		Lease: lease, NodeExpiry: nodeExpiry, Settings: "storage: {journal: 16M, files: " + storeSize + "}",
	})
	r.mastersURL, r.owner, r.stranger = r.Link(masters).URL, r.connect(owner), r.connect(stranger)

	ctx, cancel := context.WithCancel(t.Context())
	var subscriber sync.WaitGroup
	r.abandon = func() { cancel(); r.load.Wait(); subscriber.Wait() }
	t.Cleanup(r.abandon)
	subscriber.Go(func() {
		for record, err := range history.Subscribe(ctx, r.owner, history.Query{FromStart: true}) {
			if err == nil {
				r.note(func(e *check.Evidence) { e.Followed = append(e.Followed, record) })
			} else if ctx.Err() == nil {
				t.Logf("follow the history: %v", err)
				r.note(func(e *check.Evidence) { e.FollowErr = err })
			}
		}
	})
	r.startLoad(ctx)
	return r
}

// connect returns a client that has had an answer, and so waits out any outage.
func (r *run) connect(user string) *client.Client {
	r.t.Helper()
	c, err := client.Open(r.t.Context(), r.UserConfig(user))
	must(r.t, err)
	r.t.Cleanup(c.Close)
	cluster.Eventually(r.t, "an answer", func() bool { _, err := c.Nodes(r.t.Context()); return err == nil })
	return c
}

func (r *run) note(write func(*check.Evidence)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	write(&r.evidence)
}

func (r *run) followed() (n int) {
	r.note(func(e *check.Evidence) { n = len(e.Followed) })
	return n
}

// await is patient for as long as history grows, up to a limit for work that goes in circles.
// If it gives up, the checker says what is missing.
func (r *run) await(done func() bool) {
	seen, since, limit := r.followed(), time.Now(), time.Now().Add(3*cluster.Patience)
	for ; !done() && len(r.Crashes()) == 0 && time.Since(since) < cluster.Patience && time.Now().Before(limit); time.Sleep(100 * time.Millisecond) {
		if now := r.followed(); now != seen {
			seen, since = now, time.Now()
		}
	}
}

// settle lets the work end, and reads the idle cluster.
func (r *run) settle() {
	close(r.enough)
	idle := make(chan struct{})
	go func() { r.load.Wait(); close(idle) }()
	var leftovers []string
	r.await(func() bool {
		select {
		case <-idle:
			leftovers = r.leftovers()
			return len(leftovers) == 0
		default:
			leftovers = []string{"a user who waits"}
			return false
		}
	})
	r.note(func(e *check.Evidence) { e.Leftovers = leftovers })
	if len(r.Crashes()) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), cluster.Patience)
	defer cancel()
	var records []history.Record
	for record, err := range history.Read(ctx, r.owner, history.Query{FromStart: true}) {
		must(r.t, err)
		records = append(records, record)
	}
	auditor, mirrored := r.Auditor(), 0
	r.await(func() bool {
		if mirror, err := auditor.Stream(r.t.Context(), "WEFT_HISTORY"); err == nil {
			mirrored = int(mirror.CachedInfo().State.Msgs)
		}
		return min(mirrored, r.followed()) >= len(records)
	})
	r.note(func(e *check.Evidence) { e.History, e.Mirrored = records, mirrored })

	events, err := r.Core().Stream(r.t.Context(), "WEFT_EVENTS")
	must(r.t, err)
	held := events.CachedInfo().State
	if r.t.Logf("the journal has batches %d to %d", held.FirstSeq, held.LastSeq); held.FirstSeq <= 1 {
		r.t.Error("the journal was never purged, so the run says nothing of snapshots")
	}
}

func (r *run) leftovers() (things []string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), cluster.Patience)
	defer cancel()
	apps, err := r.owner.Apps(ctx)
	if err != nil {
		return []string{"no answer: " + err.Error()}
	}
	for _, app := range apps {
		if !app.State.Ended() || app.Used.Memory != 0 {
			things = append(things, fmt.Sprintf("%s, %s with %v", app.ID, app.State, app.Used))
		}
	}
	nodes, err := r.owner.Nodes(ctx)
	must(r.t, err)
	for _, node := range nodes {
		if node.State != status.NodeRunning || node.Containers != 0 || node.Used.Memory != 0 || node.Used.VCores != 0 {
			things = append(things, fmt.Sprintf("%s, %s with %d containers of %v", node.Name, node.State, node.Containers, node.Used))
		}
	}
	queues, err := r.owner.Queues(ctx, "")
	must(r.t, err)
	for _, queue := range queues {
		if queue.Used.Memory != 0 || queue.Used.VCores != 0 {
			things = append(things, fmt.Sprintf("%v in %s", queue.Used, queue.Name))
		}
	}
	return things
}

// gather ends the run. If history could not be read at the end, it goes by what the subscriber got.
func (r *run) gather() *check.Evidence {
	r.abandon()
	e := &r.evidence
	if e.Crashes = r.Crashes(); e.History == nil {
		e.History = slices.Clone(e.Followed)
	}
	notes, err := os.ReadFile(r.notes)
	must(r.t, err)
	for line := range strings.Lines(string(notes)) {
		var (
			what, id string
			number   int
		)
		_, err := fmt.Sscan(line, &what, &id, &number)
		must(r.t, err)
		container, err := ids.ParseContainer(id)
		must(r.t, err)
		if what == "end" {
			e.Notes = append(e.Notes, check.Note{Container: container, End: true, Exit: status.Exit(number)})
		} else {
			e.Notes = append(e.Notes, check.Note{Container: container, Task: number, Node: ids.Node(strings.Fields(line)[3])})
		}
	}
	diary, err := os.ReadFile(r.diary)
	must(r.t, err)
	for line := range bytes.Lines(diary) {
		var entry check.Entry
		must(r.t, json.Unmarshal(line, &entry))
		e.Diary = append(e.Diary, entry)
	}
	return e
}
