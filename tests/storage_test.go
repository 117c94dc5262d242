package tests

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

const smallJournal = "storage: {journal: 16M}\n"

// filler makes the journal grow, and leaves the state as it was.
type filler struct {
	*cluster.Master
	last int64
}

func newFiller(t *testing.T, c *cluster.Cluster) *filler {
	t.Helper()
	f := &filler{Master: c.Unmanaged()}
	mustAccept(t, f.Caller, "register", "{}")
	return f
}

// write adds 100 KiB.
func (f *filler) write() error {
	f.last++
	ask := &weftv1.Ask{Id: f.last, Count: 1, Launch: &weftv1.Launch{Command: []string{"true", strings.Repeat("x", 100<<10)}}}
	return f.Call("allocate", &weftv1.AllocateRequest{Asks: []*weftv1.Ask{ask}, Cancels: []int64{f.last}}, new(weftv1.AllocateReply))
}

func held(t testing.TB, js jetstream.JetStream, name string) jetstream.StreamState {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return stream.CachedInfo().State
}

// purgeAll writes until all that the journal holds now has been purged.
func (s *stage) purgeAll(f *filler) {
	s.t.Helper()
	js := s.Core()
	end := held(s.t, js, "WEFT_EVENTS").LastSeq
	cluster.Eventually(s.t, "a purge", func() bool {
		s.must(f.write())
		return held(s.t, js, "WEFT_EVENTS").FirstSeq > end
	})
}

// finishWaves lets the tasks of testmaster end, and checks that none was lost or run twice.
func (s *stage) finishWaves(app ids.App) {
	s.t.Helper()
	tasks := append(wave(1), wave(2)...)
	for _, task := range tasks {
		s.cue(task, 0)
	}
	s.curtain(app, status.AppFinished, status.Succeeded)
	s.wantRuns(1, tasks...)
}

func TestEveryServiceStartsFromASnapshot(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Nodes: 2, Lease: shortLease, Settings: smallJournal})
	app := s.startWaves(client.Submission{})
	s.purgeAll(newFiller(t, s.Cluster))
	before := s.MustRun("node", "list", "--json")

	s.Restart(allButNodes...)
	s.WaitReady()
	if after := s.MustRun("node", "list", "--json"); after != before {
		t.Errorf("the nodes were %s, and are now %s", before, after)
	}
	s.finishWaves(app)
}

func TestStandbysThatFallBehindAPurgeCanStillLead(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Copies: 2, Lease: shortLease, Settings: smallJournal})
	app := s.startWaves(client.Submission{})
	f := newFiller(t, s.Cluster)
	var leaders, standbys []string
	for _, service := range []string{cluster.Scheduler, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter} {
		for _, name := range s.Copies(service) {
			if name == s.Leader(service) {
				leaders = append(leaders, name)
			} else {
				standbys = append(standbys, name)
				s.Signal(name, syscall.SIGSTOP)
			}
		}
	}
	for range 200 { // more than a follower has asked to be sent
		s.must(f.write())
	}
	s.purgeAll(f)
	s.Kill(leaders...)
	for _, name := range standbys {
		s.Signal(name, syscall.SIGCONT)
	}
	s.finishWaves(app)
}

func TestAFullJournalRefusesNewWorkAndRecovers(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Lease: shortLease, Settings: smallJournal})
	app := s.startWaves(client.Submission{})
	f := newFiller(t, s.Cluster)
	waiting := detach(s.Cluster, "--vcores", "15", "--", "true") // until the first wave has ended
	doomed := detach(s.Cluster, "--memory", "64M", "--vcores", "0.1", "--", "sleep", "1000")
	awaitRunning(t, s.Cluster, doomed, 1)
	s.Kill(cluster.HistoryWriter)

	var refused error
	cluster.Eventually(t, "a refusal", func() bool { refused = f.write(); return refused != nil })
	if e, ok := errors.AsType[*apierr.Error](refused); !ok || e.Code != apierr.Limit || !e.Retry || !strings.Contains(e.Message, "nearly full") {
		t.Fatalf("a master was told %#v", refused)
	}
	if used := held(t, s.Core(), "WEFT_EVENTS").Bytes; used < 16<<20*80/100 || used > 16<<20*85/100 {
		t.Errorf("work stopped at %d bytes", used)
	}
	wantResult(t, s.Run("run", "--", "true"), 1, "journal is nearly full", "storage.journal")

	s.MustRun("app", "kill", doomed)
	wantResult(t, s.Run("app", "wait", doomed), 1, "KILLED")
	for _, task := range wave(1) {
		s.finish(task, 0)
		s.awaitLine("attempt-1", "heard "+task+"=0")
	}
	if why := s.MustRun("app", "why", waiting); !strings.Contains(why, "journal is nearly full") {
		t.Errorf("why says %s", why)
	}

	s.Restart(cluster.HistoryWriter)
	for _, task := range wave(2) {
		s.cue(task, 0)
	}
	s.MustRun("app", "wait", waiting)
	s.curtain(app, status.AppFinished, status.Succeeded)
	s.wantRuns(1, append(wave(1), wave(2)...)...)
}

func TestTheStreamsStayLevel(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: smallJournal})
	f, js := newFiller(t, c), c.Core()
	for range 400 { // two and a half times the limit
		cluster.Eventually(t, "room", func() bool { return f.write() == nil })
	}
	for _, name := range []string{"WEFT_EVENTS", "WEFT_COMMANDS", "WEFT_SNAPSHOTS"} {
		cluster.Eventually(t, name+" to be small", func() bool { return held(t, js, name).Bytes < 1<<20 })
	}
}

func TestHistoryIsKeptBySize(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: "storage: {history: 1M}\n", VCores: "100000", Memory: "100T"})
	a := newAsker(t, c)
	page, err := a.client.ReadHistory(a.ctx, history.Query{FromStart: true}, 0)
	a.must(err)
	ask := askOf(1, 1, 0)
	ask.Count = 10_000
	a.must(a.Ask(a.ctx, ask))

	for name, js := range map[string]jetstream.JetStream{"history": c.Core(), "its mirror": c.Auditor()} {
		cluster.Eventually(t, name+" to be written", func() bool { return held(t, js, "WEFT_HISTORY").LastSeq == 10_002 })
		if state := held(t, js, "WEFT_HISTORY"); state.Bytes > 1<<20 || state.Bytes < 1<<19 {
			t.Errorf("%s takes %d bytes", name, state.Bytes)
		}
	}
	_, err = a.client.ReadHistory(a.ctx, history.Query{After: page.Cursor}, 0)
	if want := fmt.Sprintf("removed the %d records after it", held(t, c.Core(), "WEFT_HISTORY").FirstSeq-3); !errors.Is(err, apierr.Stale) || !strings.Contains(err.Error(), want) {
		t.Errorf("an old cursor got %v, want %q", err, want)
	}
}

func TestHistoryThatHasExpiredIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: "storage: {history_age: 1s}\n"})
	js := c.Core()
	c.Unmanaged()
	cluster.Eventually(t, "both records to expire", func() bool { return held(t, js, "WEFT_HISTORY").FirstSeq == 3 })
	c.Stop(cluster.HistoryWriter)
	c.Restart(cluster.HistoryWriter)

	a := newAsker(t, c)
	_, err := a.client.ReadHistory(a.ctx, history.Query{}, 0) // it answers when all is written
	a.must(err)
	if last := held(t, js, "WEFT_HISTORY").LastSeq; last != 4 {
		t.Errorf("two applications and their attempts have %d start records", last)
	}
}

func TestOutputOfAnEndedContainerIsTakenAfterASnapshot(t *testing.T) {
	t.Parallel()
	s := newStage(t, cluster.Options{Nodes: 2, Settings: smallJournal})
	a := newAsker(t, s.Cluster)
	ask := askOf(1, 64, 0)
	ask.Hosts = []ids.Node{"node0"}
	a.must(a.Ask(a.ctx, ask))
	id := nextUpdate[am.Granted](a).ID
	a.must(a.Release(a.ctx, id))
	s.purgeAll(newFiller(t, s.Cluster))
	s.Restart(cluster.ClientAPI)
	s.WaitReady()

	for _, node := range []string{"node1", "node0"} {
		chunk := &weftv1.LogChunk{ContainerId: id.String(), Data: []byte("from " + node)}
		s.must(s.Node(node).Call("log-put", &weftv1.PutLogRequest{Chunks: []*weftv1.LogChunk{chunk}}, new(weftv1.Reply)))
	}
	if got := s.MustRun("logs", id.String()); got != "from node0" {
		t.Errorf("its output is %q", got)
	}
}
