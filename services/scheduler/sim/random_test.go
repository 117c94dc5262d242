package sim

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

var (
	seeds     = flag.Uint64("seeds", 400, "how many random workloads to run")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first; with -seeds 1, its events are logged")
)

// TestRandomWorkloads runs seeded workloads with lost nodes, repeated and late commands and restarts of the scheduler,
// and checks the invariants after every step. For a long run, give it -timeout 0 -seeds 100000.
func TestRandomWorkloads(t *testing.T) {
	eachSeed(t, *seeds, func(seed uint64) error { return runSeed(seed, maybeLog(t)) })
}

func eachSeed(t *testing.T, count uint64, run func(seed uint64) error) {
	t.Helper()
	const shown = 20
	var next, failed atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < count && failed.Load() < shown; i = next.Add(1) - 1 {
				if err := run(*firstSeed + i); err != nil {
					failed.Add(1)
					t.Errorf("-first-seed %d -seeds 1: %v", *firstSeed+i, err)
				}
			}
		})
	}
	workers.Wait()
}

// These found faults. They mean nothing once the workloads have changed.
func TestSeedsThatHaveFailed(t *testing.T) {
	for _, seed := range []uint64{562, 762, 4906, 5226, 5464, 6437, 14246, 22227, 23381, 24566, 25248, 27402, 46656, 66879, 74347, 91836} {
		if err := runSeed(seed, nil); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

// Checks make the engine refresh its indexes and explain itself, so this also shows that it relies on neither.
func TestSameInputSameReport(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/4; seed++ {
		sc, until := randomScenario(rand.New(rand.NewPCG(seed, 1))), new(2*time.Minute)
		bare, err1 := Run(sc, Options{Until: until})
		checked, err2 := Run(sc, Options{Until: until, Check: true})
		if err := cmp.Or(err1, err2); err != nil || !reflect.DeepEqual(bare, checked) {
			t.Fatalf("seed %d: %v\n%+v\n%+v", seed, err, bare, checked)
		}
	}
}

func maybeLog(t *testing.T) func(string, ...any) {
	if *seeds == 1 {
		return t.Logf
	}
	return nil
}

func runSeed(seed uint64, log func(string, ...any)) error {
	r := rand.New(rand.NewPCG(seed, 0))
	sc, c := randomScenario(r), newChaos(r)
	c.log = log
	return runInChaos(seed, sc, c)
}

func runInChaos(seed uint64, sc *scenario.Scenario, c *chaos) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	if seed%3 != 0 {
		amongUsers(sc, dice{rand.New(rand.NewPCG(seed, 6))})
	}
	if seed%8 == 4 || seed%16 == 3 { // which none of the seeds that have failed is
		planAhead(sc, dice{rand.New(rand.NewPCG(seed, 4))})
	}
	if seed%8 == 6 || seed%16 == 12 {
		chainApps(sc, dice{rand.New(rand.NewPCG(seed, 9))})
	}
	s := newSim(sc, c)
	s.maxStall = 2000
	troubleNodes(s, dice{rand.New(rand.NewPCG(seed, 2))})
	if seed%8 == 1 { // which none of the seeds that have failed is
		crashNodes(s, dice{rand.New(rand.NewPCG(seed, 3))})
	}

	// Within the hour every task that can end has ended, and demand is steady.
	steady := time.Hour
	if err := s.run(new(2 * steady)); err != nil {
		return err
	}
	for _, b := range c.journal {
		for _, event := range b.events {
			if b.at > steady && (event.GetContainerDoomed() != nil || event.GetContainerStopping() != nil) {
				return fmt.Errorf("at %s, long after demand became steady: %v", b.at, event)
			}
		}
	}
	if s.surplus > 0 {
		return fmt.Errorf("masters got %d containers that they had no task for", s.surplus)
	}
	for _, m := range s.masters {
		if err := cmp.Or(checkMaster(m), checkSettled(m)); err != nil {
			return err
		}
		s.agenda.add(2*steady, appEvents, func() { _ = s.changeApp(m, scenario.Kill{}) }) // it may have ended
	}
	return cmp.Or(s.run(new(3*steady)), checkZero(c), c.sameAsReplayed())
}

// checkMaster wants a master and the cluster to agree on what waits, so that no task has been dropped.
func checkMaster(m *master) error {
	app := m.view()
	if app == nil || !m.alive {
		return nil
	}
	var waiting, placed int64
	for _, g := range m.groups {
		waiting, placed = waiting+g.waiting, placed+g.placed
	}
	if waiting != app.Pending || placed != int64(app.Running) {
		return fmt.Errorf("the master of %s waits for %d and has %d, and the cluster says %d and %d", app.ID, waiting, placed, app.Pending, app.Running)
	}
	return nil
}

// checkSettled wants nothing to be still under way that should take only a while.
func checkSettled(m *master) error {
	reply, _ := m.sim.cluster.why(m.id) // one that was refused has no id, and no waits
	for _, wait := range reply.GetWaits() {
		if cause := wait.GetCause(); cause == weftv1.Wait_PREEMPTING || cause == weftv1.Wait_UNCOMMITTED || cause == weftv1.Wait_LOCALITY {
			return fmt.Errorf("long after demand became steady, %s has the wait %v", m.id, wait)
		}
	}
	return nil
}

func checkZero(c *chaos) error {
	for app := range c.state.Apps.All() {
		if !app.Ended() {
			return fmt.Errorf("%s has been killed, and has not ended", app.ID)
		}
	}
	for q := range c.state.Root.All() {
		for _, p := range c.state.Partitions {
			if q.Usage(p).Sums != (state.Sums{}) || q.Apps != 0 || q.Draining {
				return fmt.Errorf("at the end %s still has something, or is still draining", q.Path)
			}
		}
	}
	// A node's cool-down, the timeout of its drain, or a maintenance window may outlast every application.
	events, more, err := c.checked.schedule(24*time.Hour, 1000)
	if err != nil || more || slices.ContainsFunc(events, func(e *journalpb.Event) bool { return e.GetNodeChanged() == nil && e.GetWindowRemoved() == nil }) {
		return cmp.Or(err, errors.New("at the end the engine still has work"))
	}
	if at, ok := c.checked.deadline(); ok {
		return fmt.Errorf("at the end the engine still has a deadline, at %s", at)
	}
	return nil
}
