package operations

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// samples is one scrape, by each series as it is written.
type samples map[string]float64

func scrapeURL(t *testing.T, url string) samples {
	t.Helper()
	_, body := cluster.HTTPGet(t, url+"/metrics")
	all := samples{}
	for line := range strings.Lines(body) {
		if at := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "weft_") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			if all[line[:at]] = value; err != nil {
				t.Fatalf("%s: %v", url, err)
			}
		}
	}
	return all
}

func scrape(t *testing.T, c *cluster.Cluster, process string) samples {
	t.Helper()
	return scrapeURL(t, cluster.MonitorURL(t, func() string { return c.Log(process) }))
}

func scrapeAll(t *testing.T, c *cluster.Cluster) map[string]samples {
	all := map[string]samples{"node0": scrape(t, c, "node0")}
	for _, service := range cluster.Services {
		for _, name := range c.Copies(service) {
			all[name] = scrape(t, c, name)
		}
	}
	return all
}

// awaitSamples waits until one scrape has all these values.
func awaitSamples(t *testing.T, c *cluster.Cluster, process string, want samples) (got samples) {
	t.Helper()
	wrong := samples{}
	defer func() {
		for series, value := range wrong {
			t.Logf("%s is %v, want %v", series, value, want[series])
		}
	}()
	cluster.Eventually(t, "the metrics of "+process, func() bool {
		got = scrape(t, c, process)
		clear(wrong)
		for series, value := range want {
			if have, ok := got[series]; !ok {
				wrong[series] = math.NaN()
			} else if have != value {
				wrong[series] = have
			}
		}
		return len(wrong) == 0
	})
	return got
}

func (s samples) wantNone(t *testing.T, pattern string) {
	t.Helper()
	banned := regexp.MustCompile(pattern)
	for series := range s {
		if banned.MatchString(series) {
			t.Errorf("there is the series %s", series)
		}
	}
}

func leaderAndStandby(c *cluster.Cluster, service string) (leader, standby string) {
	copies := c.Copies(service)
	if c.Leader(service) == copies[0] {
		return copies[0], copies[1]
	}
	return copies[1], copies[0]
}

const meteredQueues = `
preemption_grace: 10ms
queues:
  - {name: prod, queues: [{name: a, min: {vcores: 2}}]}
  - {name: b, min: {vcores: 2}, max: {vcores: 3}, max_apps: 1}
`

func TestMetricsFollowRealWork(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: 2, VCores: "2", Memory: "4G", Copies: 2, Queues: meteredQueues + "  - {name: old}\n"})
	leader, standby := leaderAndStandby(c, cluster.Scheduler)
	before := scrapeAll(t, c)

	c.MustRun("run", "--queue", "old", "-n", "2", "--", "true")
	quitter := testfile.Put(t, t.TempDir(), "app.yaml", "{queue: old, max_attempts: 1, master: {command: ['true']}}")
	c.Run("app", "wait", strings.TrimSpace(c.MustRun("submit", quitter)))
	victim, starved := stage.NewAskerIn(t, c, "a"), stage.NewAskerIn(t, c, "b")
	victim.Must(victim.Ask(victim.Ctx,
		am.Ask{ID: 1, Count: 2, Replace: true, Hosts: []ids.Node{"node0"}}, am.Ask{ID: 2, Count: 2, Replace: true},
	))
	for range 4 {
		stage.NextUpdate[am.Granted](victim)
	}
	starved.Must(starved.Ask(starved.Ctx, am.Ask{ID: 1, Count: 5}))
	held := c.Detach("--queue", "b", "--", "true")
	want := samples{
		`weft_scheduler_leader`: 1, `weft_journal_full`: 0, `weft_nodes{state="RUNNING"}`: 2, `weft_nodes{state="LOST"}`: 0,
		`weft_queue_used{leaf="true",partition="",queue="root.b",resource="vcores"}`:        2,
		`weft_queue_guaranteed{leaf="true",partition="",queue="root.b",resource="vcores"}`:  2,
		`weft_queue_maximum{leaf="true",partition="",queue="root.b",resource="vcores"}`:     3,
		`weft_queue_waiting{leaf="false",partition="",queue="root.prod",resource="vcores"}`: 2,
		`weft_queue_used{leaf="false",partition="",queue="root",resource="memory"}`:         4 << 30,
		`weft_queue_maximum{leaf="false",partition="",queue="root",resource="memory"}`:      8 << 30,
		`weft_queue_waiting_containers{leaf="true",queue="root.b"}`:                         4,
		`weft_queue_waiting_containers{leaf="false",queue="root"}`:                          6,
		`weft_queue_longest_wait_seconds{leaf="true",queue="root.old"}`:                     0,
		`weft_queue_applications{leaf="true",queue="root.b",state="HELD"}`:                  1,
		`weft_queue_applications{leaf="false",queue="root",state="RUNNING"}`:                2,

		`weft_queue_granted_tasks_total{locality="NODE",queue="root.prod.a"}`:            2,
		`weft_queue_granted_tasks_total{locality="NONE",queue="root.prod.a"}`:            2,
		`weft_queue_preempted_containers_total{queue="root.prod.a"}`:                     2,
		`weft_queue_preempted_containers_total{queue="root.b"}`:                          0,
		`weft_queue_wait_seconds_count{kind="master",queue="root.old"}`:                  1,
		`weft_queue_wait_seconds_count{kind="task",queue="root.old"}`:                    2,
		`weft_queue_wait_seconds_count{kind="task",queue="root.b"}`:                      2,
		`weft_queue_ended_applications_total{final_status="SUCCEEDED",queue="root.old"}`: 1,
		`weft_history_lag_seconds`:                                                       0,
	}
	got := awaitSamples(t, c, leader, want)
	// The victim asked first, but has waited only since it lost its containers.
	if a, b := got[`weft_queue_longest_wait_seconds{leaf="true",queue="root.prod.a"}`], got[`weft_queue_longest_wait_seconds{leaf="true",queue="root.b"}`]; a <= 0 || a > b {
		t.Errorf("the victim has waited for %v s, and the queue that preempted it for %v s", a, b)
	}
	if writes := got["weft_journal_write_seconds_count"]; writes == 0 || writes > got["weft_journal_last_batch"] || got["weft_journal_write_seconds_sum"] <= 0 {
		t.Errorf("%v writes took %v s, for %v batches", writes, got["weft_journal_write_seconds_sum"], got["weft_journal_last_batch"])
	}
	const leadersOwn = "^weft_(queue|nodes|history_lag|journal_write)"
	awaitSamples(t, c, standby, samples{"weft_scheduler_leader": 0}).wantNone(t, leadersOwn)
	after := scrapeAll(t, c)
	for _, s := range after {
		s.wantNone(t, `application_|container_\d|node\d|user=`)
	}
	t.Run("deploy", func(t *testing.T) { checkMonitoring(t, before, after) })

	c.MustRun("queue", "apply", c.QueueFile(strings.Replace(meteredQueues, "name: a,", "name: new,", 1)))
	c.MustRun("app", "kill", held)
	got = awaitSamples(t, c, leader, samples{
		`weft_queue_ended_applications_total{final_status="KILLED",queue="root.b"}`: 1,
		`weft_queue_preempted_containers_total{queue="root.prod.a"}`:                2, // while it drains
		`weft_queue_preempted_containers_total{queue="root.prod.new"}`:              0,
	})
	got.wantNone(t, "root.old")
	c.MustRun("app", "move", victim.Attempt.App.String(), "new")
	scrape(t, c, leader).wantNone(t, `root.prod.a"`)

	c.Stop(leader)
	awaitSamples(t, c, standby, samples{
		`weft_scheduler_leader`: 1, `weft_history_lag_seconds`: 0,
		`weft_queue_used{leaf="true",partition="",queue="root.b",resource="vcores"}`: 2,
		`weft_queue_wait_seconds_count{kind="task",queue="root.b"}`:                  0,
		`weft_queue_ended_applications_total{final_status="KILLED",queue="root.b"}`:  0,
	})
	checkLagWithNoWriter(t, c, standby)
}

func checkLagWithNoWriter(t *testing.T, c *cluster.Cluster, leader string) {
	writer, spare := leaderAndStandby(c, cluster.HistoryWriter)
	c.Kill(spare)
	c.Stop(writer)
	c.MustRun("node", "drain", "node0")
	awaitSamples(t, c, leader, samples{`weft_nodes{state="RUNNING"}`: 1, `weft_nodes{state="DECOMMISSIONING"}`: 1})
	cluster.Eventually(t, "history to lag", func() bool { return scrape(t, c, leader)["weft_history_lag_seconds"] > 1.5 })
	c.Restart(cluster.HistoryWriter)
	awaitSamples(t, c, leader, samples{"weft_history_lag_seconds": 0})
}

func TestTheJournalsGaugeFallsThoughTheClusterIsIdle(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: cluster.ShortLease, Settings: cluster.SmallJournal})
	f, js, leader := stage.NewFiller(t, c), c.Core(), c.Leader(cluster.Scheduler)
	c.Stop(c.Leader(cluster.HistoryWriter))
	const alarming = 16 << 20 * 66 / 100 // for WeftJournalFilling, but not full
	for cluster.Held(t, js, "WEFT_EVENTS").Bytes < alarming {
		if err := f.Write(); err != nil {
			t.Fatal(err)
		}
	}
	awaitSamples(t, c, leader, samples{"weft_journal_used_bytes": float64(cluster.Held(t, js, "WEFT_EVENTS").Bytes)})
	c.Restart(cluster.HistoryWriter)
	cluster.Eventually(t, "the gauge to fall", func() bool { return scrape(t, c, leader)["weft_journal_used_bytes"] < 16<<20/2 })
}
