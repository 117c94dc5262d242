package recovery

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
)

// flipBit damages the last place in a stream's files that holds some text. NATS must be stopped.
func flipBit(t *testing.T, c *cluster.Cluster, stream, text string) {
	t.Helper()
	var last string
	files, err := filepath.Glob(filepath.Join(c.Dir, "nats", "jetstream", "*", "streams", stream, "msgs", "*.blk"))
	for _, path := range files {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			last = path
		}
	}
	data, _ := os.ReadFile(last)
	if err != nil || len(data) == 0 {
		t.Fatalf("no file of %s holds %q: %v", stream, text, err)
	}
	data[bytes.LastIndex(data, []byte(text))] ^= 1
	if err := os.WriteFile(last, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func awaitCrash(t *testing.T, c *cluster.Cluster, name, cause string) (match []string) {
	t.Helper()
	cluster.Eventually(t, name+" to stop", func() bool { return slices.Contains(c.Crashes(), name) })
	if match = regexp.MustCompile(cause).FindStringSubmatch(c.Log(name)); match == nil {
		t.Fatalf("%s did not say %q", name, cause)
	}
	return match
}

func TestAFlippedBitInTheJournalStopsEveryServiceByName(t *testing.T) {
	t.Parallel()
	for where, later := range map[string]int{"in the middle": 3, "in the last batch": 0} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, cluster.Options{MayCrash: true})
			c.Stop(c.Nodes...)
			expect.Accepted(t, c.Admin(), "submit", `{"submission_id": "7b0c3f0e-58f4-4d53-9b8e-0d0c5d3a0001", "unmanaged": true, "name": "the victim"}`)
			for range later {
				c.Unmanaged()
			}
			c.MustRun("history", "show", cluster.ReportOf[[]client.App](t, c, "app", "list")[0].ID.String())
			c.Stop(cluster.Services...)
			c.Stop(cluster.NATS)
			flipBit(t, c, "WEFT_EVENTS", "the victim")

			c.Restart(cluster.AllButNodes...)
			for _, service := range cluster.Services {
				awaitCrash(t, c, service, `the journal is damaged: .*batch \d+`)
			}
		})
	}
}

func TestADamagedSnapshotIsNamedAndTheOneBeforeIsUsed(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Lease: cluster.ShortLease, Settings: cluster.SmallJournal})
	app := s.StartWaves(client.Submission{Name: "the victim"})
	s.PurgeAll(stage.NewFiller(t, s.Cluster))
	s.History(s.Unmanaged().App) // which is written after the last snapshot is whole
	s.Stop(cluster.Services...)
	s.Stop(cluster.NATS)
	flipBit(t, s.Cluster, "WEFT_SNAPSHOTS", "the victim")

	s.Restart(cluster.AllButNodes...)
	s.FinishWaves(app)
	if log := s.Log(cluster.Scheduler); !strings.Contains(log, "does not match its checksum") {
		t.Errorf("the scheduler did not name the damage:\n%s", log)
	}
}

func TestLostHistoryIsNamedAndCanBeGivenUp(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{MayCrash: true, Settings: cluster.SmallJournal})
	s.PurgeAll(stage.NewFiller(t, s.Cluster))
	s.Stop(cluster.HistoryWriter)
	nats := func(args ...string) {
		args = append([]string{"--server", s.URL, "--creds", s.ServiceCreds(cluster.HistoryWriter, "core"), "stream"}, args...)
		expect.Result(t, cluster.Run(t, cluster.Program(t, cluster.NATSCLI(t), args...)), 0)
	}
	nats("rm", "--force", "WEFT_HISTORY")
	s.Restart(cluster.HistoryWriter)
	next := awaitCrash(t, s.Cluster, cluster.HistoryWriter, `WEFT_HISTORY has lost records: it ends at 0, and the journal gives them from (\d+) on`)[1]

	nats("purge", "--force", "WEFT_HISTORY", "--seq", next)
	s.Restart(cluster.HistoryWriter)
	app := s.Unmanaged().App
	if report := s.History(app); len(report.Attempts) != 1 {
		t.Errorf("the history of a new application is %+v", report)
	}
	if first := fmt.Sprint(cluster.Held(t, s.Core(), "WEFT_HISTORY").FirstSeq); first != next {
		t.Errorf("history starts at %s, want %s", first, next)
	}
}
