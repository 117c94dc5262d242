package sim

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// The random workloads again, with most groups turned into many short tasks that last through the trouble.
func TestRandomWorkloadsOfShortTasks(t *testing.T) {
	var started, returned, doomed atomic.Int64
	eachSeed(t, max(*seeds/8, 1), func(seed uint64) error {
		d := dice{rand.New(rand.NewPCG(seed, 4))}
		sc, c := randomScenario(d.Rand), newChaos(d.Rand)
		c.log, c.speed, c.restarts = maybeLog(t), oneOf[time.Duration](d, 2, 10), c.restarts/10
		for _, app := range sc.Apps {
			for i := range app.Tasks {
				if tasks := &app.Tasks[i]; !tasks.Ask.GetGang() && tasks.Count != scenario.Endless && d.chance(0.6) {
					tasks.Count, tasks.Duration = int64(d.between(30, 200)), time.Duration(d.between(50, 450))*time.Millisecond
					tasks.Every, tasks.LaunchAfter, tasks.Resizes = 0, 0, nil
				}
			}
		}
		err := runInChaos(seed, sc, c)
		for _, b := range c.journal {
			for i, event := range b.events {
				switch {
				case event.GetContainerGranted().GetSuccessor():
					started.Add(1)
				case event.GetSuccessorReturned() != nil:
					returned.Add(1)
				case event.GetContainerDoomed() != nil && i > 0 && b.events[i-1].GetContainerGranted().GetSuccessor():
					doomed.Add(1)
				}
			}
		}
		return err
	})
	t.Logf("%d successors started, of which %d were to be preempted, and %d were returned", started.Load(), doomed.Load(), returned.Load())
	if *seeds > 100 && (started.Load() < 1000 || returned.Load() < 100) {
		t.Error("that is too few to show anything")
	}
}

func TestCheckerSeesSuccessorsOutOfTurn(t *testing.T) {
	const contested = `
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
apps:
  - tasks: [{count: 9, duration: forever}]
  - {at: 1s, tasks: [{duration: forever}]}
`
	const queue = "successor_queued {app: 1 container: 3 ask: 1}"
	for want, texts := range map[string][]string{
		"without them its room there would go to": {queue},
		"no container like it has just left":      {queue, "container_granted {app: 1 container: 3 ask: 1 successor: true}"},
		"a queue that is recalled":                {queue, "successors_recalled {app: 1}", "successor_queued {app: 1 container: 4 ask: 1}"},
	} {
		c := newChecked()
		if err := newSim(load(t, contested), c).run(nil); err != nil {
			t.Fatal(err)
		}
		events := make([]*journalpb.Event, len(texts))
		for i, text := range texts {
			events[i] = new(journalpb.Event)
			if err := prototext.Unmarshal([]byte(text), events[i]); err != nil {
				t.Fatal(err)
			}
		}
		err := c.checker.batch(time.Second, events)
		if err == nil {
			err = c.checkTurns(c.checker.state, c.checker.app(1))
		}
		wantError(t, want, err, want)
	}
}
