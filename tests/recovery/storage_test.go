package recovery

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
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestEveryServiceStartsFromASnapshot(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Nodes: 2, Lease: cluster.ShortLease, Settings: cluster.SmallJournal})
	app := s.StartWaves(client.Submission{})
	s.PurgeAll(stage.NewFiller(t, s.Cluster))
	before := s.MustRun("node", "list", "--json")

	s.Restart(cluster.AllButNodes...)
	s.WaitReady()
	if after := s.MustRun("node", "list", "--json"); after != before {
		t.Errorf("the nodes were %s, and are now %s", before, after)
	}
	s.FinishWaves(app)
}

func TestStandbysThatFallBehindAPurgeCanStillLead(t *testing.T) {
	cluster.Slow(t, "it writes over 20 MB through the journal, to two copies of each service")
	t.Parallel()
	s := stage.New(t, cluster.Options{Copies: 2, Lease: cluster.ShortLease, Settings: cluster.SmallJournal})
	app := s.StartWaves(client.Submission{})
	f := stage.NewFiller(t, s.Cluster)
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
		s.WriteWhenThereIsRoom(f)
	}
	s.PurgeAll(f)
	s.Kill(leaders...)
	for _, name := range standbys {
		s.Signal(name, syscall.SIGCONT)
	}
	s.FinishWaves(app)
}

func TestAFullJournalRefusesNewWorkAndRecovers(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Lease: cluster.ShortLease, Settings: cluster.SmallJournal})
	app := s.StartWaves(client.Submission{})
	f := stage.NewFiller(t, s.Cluster)
	doomed := s.Detach("--memory", "64M", "--vcores", "0.1", "--", "sleep", "1000")
	cluster.AwaitRunning(t, s.Cluster, doomed, 1)
	waiting := s.Detach("--vcores", "15", "--", "true") // until the first wave has ended; its reservation would hold back the other
	s.Kill(cluster.HistoryWriter)

	var refused error
	cluster.Repeat(t, "a refusal", func() bool { refused = f.Write(); return refused != nil })
	if e, ok := errors.AsType[*apierr.Error](refused); !ok || e.Code != apierr.Limit || !e.Retry || !strings.Contains(e.Message, "nearly full") {
		t.Fatalf("a master was told %#v", refused)
	}
	if used := cluster.Held(t, s.Core(), "WEFT_EVENTS").Bytes; used < 16<<20*80/100 || used > 16<<20*85/100 {
		t.Errorf("work stopped at %d bytes", used)
	}
	expect.Result(t, s.Run("run", "--", "true"), 1, "journal is nearly full", "storage.journal")

	s.MustRun("app", "kill", doomed)
	expect.Result(t, s.Run("app", "wait", doomed), 1, "KILLED")
	for _, task := range stage.Wave(1) {
		s.Finish(task, 0)
		s.AwaitLine("attempt-1", "heard "+task+"=0")
	}
	if why := s.MustRun("app", "why", waiting); !strings.Contains(why, "journal is nearly full") {
		t.Errorf("why says %s", why)
	}

	s.Restart(cluster.HistoryWriter)
	for _, task := range stage.Wave(2) {
		s.Cue(task, 0)
	}
	s.MustRun("app", "wait", waiting)
	s.Curtain(app, status.AppFinished, status.Succeeded)
	s.WantRuns(1, append(stage.Wave(1), stage.Wave(2)...)...)
}

func TestTheStreamsStayLevel(t *testing.T) {
	cluster.Slow(t, "it writes 40 MB through the journal")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: cluster.SmallJournal})
	f, js := stage.NewFiller(t, c), c.Core()
	for range 400 { // two and a half times the limit
		cluster.Eventually(t, "room", func() bool { return f.Write() == nil })
	}
	for _, name := range []string{"WEFT_EVENTS", "WEFT_COMMANDS", "WEFT_SNAPSHOTS"} {
		cluster.Eventually(t, name+" to be small", func() bool { return cluster.Held(t, js, name).Bytes < 1<<20 })
	}
}

func TestHistoryIsKeptBySize(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {history: 1M}\n", VCores: "100000", Memory: "100T"})
	a := stage.NewAsker(t, c)
	page, err := a.Client.ReadHistory(a.Ctx, history.Query{FromStart: true}, 0)
	a.Must(err)
	ask := stage.AskOf(1, 1, 0)
	ask.Count = 10_000
	a.Must(a.Ask(a.Ctx, ask))

	for name, js := range map[string]jetstream.JetStream{"history": c.Core(), "its mirror": c.Auditor()} {
		cluster.Eventually(t, name+" to be written", func() bool { return cluster.Held(t, js, "WEFT_HISTORY").LastSeq == 10_002 })
		if state := cluster.Held(t, js, "WEFT_HISTORY"); state.Bytes > 1<<20 || state.Bytes < 1<<19 {
			t.Errorf("%s takes %d bytes", name, state.Bytes)
		}
	}
	_, err = a.Client.ReadHistory(a.Ctx, history.Query{After: page.Cursor}, 0)
	if want := fmt.Sprintf("removed the %d records after it", cluster.Held(t, c.Core(), "WEFT_HISTORY").FirstSeq-3); !errors.Is(err, apierr.Stale) || !strings.Contains(err.Error(), want) {
		t.Errorf("an old cursor got %v, want %q", err, want)
	}
}

func TestHistoryThatHasExpiredIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: "storage: {history_age: 1s}\n"})
	js := c.Core()
	c.Unmanaged()
	cluster.Eventually(t, "both records to expire", func() bool { return cluster.Held(t, js, "WEFT_HISTORY").FirstSeq == 3 })
	c.Stop(cluster.HistoryWriter)
	c.Restart(cluster.HistoryWriter)

	a := stage.NewAsker(t, c)
	_, err := a.Client.ReadHistory(a.Ctx, history.Query{}, 0) // it answers when all is written
	a.Must(err)
	if last := cluster.Held(t, js, "WEFT_HISTORY").LastSeq; last != 4 {
		t.Errorf("two applications and their attempts have %d start records", last)
	}
}

func TestOutputOfAnEndedContainerIsTakenAfterASnapshot(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Nodes: 2, Settings: cluster.SmallJournal})
	a := stage.NewAsker(t, s.Cluster)
	ask := stage.AskOf(1, 64, 0)
	ask.Hosts = []ids.Node{"node0"}
	a.Must(a.Ask(a.Ctx, ask))
	id := stage.NextUpdate[am.Granted](a).ID
	a.Must(a.Release(a.Ctx, id))
	s.PurgeAll(stage.NewFiller(t, s.Cluster))
	s.Restart(cluster.ClientAPI)
	s.WaitReady()

	for _, node := range []string{"node1", "node0"} {
		chunk := &weftv1.LogChunk{ContainerId: id.String(), Data: []byte("from " + node)}
		s.Must(s.Node(node).Call("log-put", &weftv1.PutLogRequest{Chunks: []*weftv1.LogChunk{chunk}}, new(weftv1.Reply)))
	}
	if got := s.MustRun("logs", id.String()); got != "from node0" {
		t.Errorf("its output is %q", got)
	}
}
