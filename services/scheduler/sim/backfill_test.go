package sim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/services/scheduler/sim/trace"
)

// waits sums up a schedule, in seconds.
type waits struct{ mean, wide, longest, utilisation float64 }

func (w waits) String() string {
	return fmt.Sprintf("mean %.0f s, wide jobs %.0f s, longest %.0f s, utilisation %.3f", w.mean, w.wide, w.longest, w.utilisation)
}

func (w waits) plus(o waits) waits {
	return waits{mean: w.mean + o.mean, wide: w.wide + o.wide, longest: w.longest + o.longest}
}

// waitsOf counts a job of half the machine or more as wide.
func waitsOf(jobs []job, processors int, starts []time.Duration) (w waits) {
	var wide, work, end float64
	for i, j := range jobs {
		wait := (starts[i] - j.at).Seconds()
		w.mean, w.longest = w.mean+wait/float64(len(jobs)), max(w.longest, wait)
		work, end = work+float64(j.width)*j.run.Seconds(), max(end, (starts[i]+j.run).Seconds())
		if 2*j.width >= processors {
			w.wide, wide = w.wide+wait, wide+1
		}
	}
	w.wide, w.utilisation = w.wide/max(wide, 1), work/end/float64(processors)
	return w
}

func fifoCluster(tb testing.TB, nodes, cores int) *scenario.Scenario {
	return load(tb, fmt.Sprintf("nodes: [{name: n, count: %d, resources: {memory: %dG, vcores: %[2]d}}]\nqueues: [{name: default, policy: fifo}]", nodes, cores))
}

// scenarioOf makes each job a gang. Without limits, the scheduler is not told them.
func scenarioOf(tb testing.TB, jobs []job, nodes, cores int, limits bool) *scenario.Scenario {
	sc := fifoCluster(tb, nodes, cores)
	for i, j := range jobs {
		ask := &weftv1.Ask{Gang: j.width > 1}
		if limits {
			ask.TimeoutMs = j.limit.Milliseconds()
		}
		sc.Apps = append(sc.Apps, scenario.App{
			Name: fmt.Sprint("job", i), User: "user", At: j.at, Request: &weftv1.SubmitRequest{Unmanaged: true},
			Tasks: []scenario.Tasks{{Ask: ask, Count: int64(j.width), Duration: j.run}},
		})
	}
	return sc
}

// onWeft returns when each job starts.
func onWeft(tb testing.TB, jobs []job, nodes, cores int, limits bool) []time.Duration {
	starts := make([]time.Duration, len(jobs))
	for i, app := range mustRun(tb, scenarioOf(tb, jobs, nodes, cores, limits)).Apps {
		if app.Succeeded != int64(jobs[i].width) {
			tb.Fatalf("job %d, %+v, ends as %+v", i, jobs[i], app)
		}
		starts[i] = time.Duration(math.Round(1000*float64(*app.Started))) * time.Millisecond
	}
	return starts
}

// seededJobs have widths and lengths that are even in their logarithms, and limits of up to four times their length.
func seededJobs(seed uint64, count, processors int, load float64) []job {
	r, jobs := rand.New(rand.NewPCG(seed, 5)), make([]job, count)
	var work, gaps float64
	arrivals := make([]float64, count)
	for i := range jobs {
		run := time.Duration(60*math.Pow(120, r.Float64())) * time.Second
		jobs[i] = job{run: run, limit: time.Duration(run.Seconds()*(1+3*r.Float64())) * time.Second, width: int(math.Round(math.Pow(float64(processors), r.Float64())))}
		arrivals[i], gaps, work = gaps, gaps+r.ExpFloat64(), work+float64(jobs[i].width)*run.Seconds()
	}
	for i := range jobs {
		jobs[i].at = time.Duration(arrivals[i]/gaps*work/float64(processors)/load) * time.Second
	}
	return jobs
}

// tracedJobs returns the jobs of a public trace, as the simulator replays them.
func tracedJobs(tb testing.TB, name string, processors int, load float64) (jobs []job) {
	shared := os.Getenv("WEFT_SHARED")
	if shared == "" {
		tb.Skip("WEFT_SHARED does not name a folder with the public traces in data/traces")
	}
	sc := fifoCluster(tb, processors, 1)
	if _, err := trace.Add(sc, filepath.Join(shared, "data", "traces", name), trace.Options{Format: trace.SWF, Load: load}); err != nil {
		tb.Fatal(err)
	}
	for _, app := range sc.Apps {
		tasks := app.Tasks[0]
		limit := time.Duration(tasks.Ask.GetTimeoutMs()) * time.Millisecond
		if run := min(tasks.Duration, limit).Round(time.Millisecond); run > 0 {
			jobs = append(jobs, job{at: app.At, run: run, limit: limit, width: int(tasks.Count)})
		}
	}
	return jobs
}

// compare logs each way to schedule some jobs, and returns Weft's waits and those of textbook EASY.
func compare(t *testing.T, jobs []job, nodes, cores int) (weft, textbook waits) {
	t.Helper()
	processors := nodes * cores
	of := func(starts []time.Duration) waits { return waitsOf(jobs, processors, starts) }
	weft, textbook = of(onWeft(t, jobs, nodes, cores, true)), of(simulate(jobs, processors, easy))
	t.Logf("\nFCFS: %v\nEASY: %v\nWeft: %v", of(simulate(jobs, processors, fcfs)), textbook, weft)
	return weft, textbook
}

func wantAsGoodAsEASY(t *testing.T, weft, textbook waits) {
	t.Helper()
	mean, wide, longest := weft.mean/textbook.mean, weft.wide/textbook.wide, weft.longest/textbook.longest
	t.Logf("against EASY: mean %.3f, wide jobs %.3f, longest %.3f", mean, wide, longest)
	if mean > 1 || wide > 1.1 || longest > 1.2 {
		t.Error("want at most 1, 1.1 and 1.2")
	}
}

// One schedule differs from another by chance too, by up to a tenth, so the seeds are judged together.
func TestBackfillingBesideEASYOnSeededJobs(t *testing.T) {
	t.Parallel()
	var weft, textbook waits
	for seed := range max(*seeds/100, 1) {
		ours, theirs := compare(t, seededJobs(seed, 2000, 128, 0.85), 128, 1)
		weft, textbook = weft.plus(ours), textbook.plus(theirs)
	}
	wantAsGoodAsEASY(t, weft, textbook)
}

func TestBackfillingBesideEASYOnTraces(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct{ nodes, cores int }{"swf-simulated-800.swf": {16, 1}, "swf-wagap-2013.swf": {32, 16}} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && size.nodes > 16 {
				t.Skip("slow: it has 17,900 jobs")
			}
			weft, textbook := compare(t, tracedJobs(t, name, size.nodes*size.cores, 0.85), size.nodes, size.cores)
			wantAsGoodAsEASY(t, weft, textbook)
		})
	}
}

func TestWithNoLimitsGangsWasteLessThanInOrder(t *testing.T) {
	t.Parallel()
	jobs := seededJobs(0, 1000, 128, 0.85)
	weft, plain := waitsOf(jobs, 128, onWeft(t, jobs, 128, 1, false)), waitsOf(jobs, 128, simulate(jobs, 128, fcfs))
	t.Logf("\nFCFS: %v\nWeft: %v", plain, weft)
	if weft.utilisation < 0.78 || weft.mean > plain.mean/5 || weft.longest > plain.longest {
		t.Error("want a utilisation of 0.78, a fifth of the mean wait, and no longer a longest")
	}
}

// Nothing here has a prior claim, so each job starts by the first time that it was given.
func TestAReservedStartIsKept(t *testing.T) {
	t.Parallel()
	jobs, c := seededJobs(7, 150, 24, 0.9), newChaos(rand.New(rand.NewPCG(0, 0)))
	c.restarts, c.repeats, c.delays, c.lags = 0.002, 0, 0, 0
	s := newSim(scenarioOf(t, jobs, 6, 4, true), c)
	if err := s.run(nil); err != nil {
		t.Fatal(err)
	}
	promised, backfilled := map[int32]time.Duration{}, 0
	for _, b := range c.journal {
		for _, event := range b.events {
			if e := event.GetStartReserved(); e != nil && promised[e.GetApp()] == 0 {
				promised[e.GetApp()] = time.Duration(e.GetAtNs())
			}
			if e := event.GetContainerGranted(); e != nil && promised[e.GetApp()] != 0 && b.at > promised[e.GetApp()] {
				t.Fatalf("job %d was to start by %s, and starts at %s", e.GetApp(), promised[e.GetApp()], b.at)
			} else if e.GetBackfilled() {
				backfilled++
			}
		}
	}
	if len(promised) < 10 || backfilled < 10 {
		t.Errorf("only %d starts were reserved, and %d containers backfilled", len(promised), backfilled)
	}
}

// The random workloads again, with time limits that are too short, exact or too long.
func TestRandomWorkloadsWithTimeLimits(t *testing.T) {
	var backfilled atomic.Int64
	eachSeed(t, max(*seeds/3, 1), func(seed uint64) error {
		d := dice{rand.New(rand.NewPCG(seed, 6))}
		sc, c := randomScenario(d.Rand), newChaos(d.Rand)
		c.log = maybeLog(t)
		sc.Queues.Root.DefaultTimeoutMs = maybe(d, 0.3, d.seconds(20, 60).Milliseconds())
		for _, app := range sc.Apps {
			for i := range app.Tasks {
				if tasks := &app.Tasks[i]; d.chance(0.85) {
					tasks.Ask.TimeoutMs = oneOf(d, min(tasks.Duration, time.Minute), d.seconds(1, 15), d.seconds(20, 90)).Milliseconds()
				}
				if app.Tasks[i].Count == scenario.Endless { // with a limit, even those that would run for ever end
					app.Request.MaxLifetimeMs = d.seconds(30, 90).Milliseconds()
				}
			}
		}
		err := runInChaos(seed, sc, c)
		for _, b := range c.journal {
			for _, event := range b.events {
				if event.GetContainerGranted().GetBackfilled() {
					backfilled.Add(1)
				}
			}
		}
		return err
	})
	if *seeds > 100 && backfilled.Load() < 10 {
		t.Errorf("only %d containers were backfilled", backfilled.Load())
	}
}

func TestCheckerSeesAStartDelayed(t *testing.T) {
	const held = `
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - tasks: [{count: 2, duration: 1h, timeout: 1h}]
  - tasks: [{resources: {vcores: 4}, duration: 1h}]
  - tasks: [{duration: 2h, timeout: 2h}, {duration: 2h}]
`
	for text, want := range map[string]string{
		"container_granted {app: 3 container: 1 ask: 1}":                  "delays the start",
		"container_granted {app: 3 container: 1 ask: 1 backfilled: true}": "delays the start",
		"container_granted {app: 3 container: 1 ask: 2 backfilled: true}": "no time limit",
	} {
		c, event := newChecked(), new(journalpb.Event)
		if err := errors.Join(newSim(load(t, held), c).run(new(time.Minute)), prototext.Unmarshal([]byte(text), event)); err != nil {
			t.Fatal(err)
		}
		wantError(t, text, c.step(time.Minute, []*journalpb.Event{event}), want)
	}
}
