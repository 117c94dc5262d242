package state

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

const testHalfLife = time.Hour

// usedCluster is one node of 8 GiB, and an application of ann's with containers of 1 GiB.
type usedCluster struct {
	*State
	t    *testing.T
	live []int64
}

func newUsedCluster(t *testing.T) *usedCluster {
	t.Helper()
	c := &usedCluster{State: New(), t: t}
	c.setHalfLife(testHalfLife)
	c.apply(&journalpb.Event{Kind: &journalpb.Event_NodeRegistered{NodeRegistered: &journalpb.NodeRegistered{Name: "n", Capacity: []int64{8192, 8000}}}})
	c.apply(&journalpb.Event{Kind: &journalpb.Event_AppSubmitted{AppSubmitted: &journalpb.AppSubmitted{App: 1, User: "ann", Queue: "root.q", Submission: uuid.Max[:]}}})
	c.apply(&journalpb.Event{Kind: &journalpb.Event_AttemptStarted{AttemptStarted: &journalpb.AttemptStarted{App: 1}}})
	c.apply(&journalpb.Event{Kind: &journalpb.Event_AskAdded{AskAdded: &journalpb.AskAdded{App: 1, Ask: 1, Count: 1_000_000, Size: []int64{1024, 1}}}})
	return c
}

func (c *usedCluster) apply(event *journalpb.Event) {
	c.t.Helper()
	if _, err := c.Apply(event); err != nil {
		c.t.Fatal(err)
	}
}

func (c *usedCluster) setHalfLife(halfLife time.Duration) {
	ms := halfLife.Milliseconds()
	root := &weftv1.QueueSpec{HalfLifeMs: ms, Queues: []*weftv1.QueueSpec{{Name: "q", HalfLifeMs: ms}}}
	c.apply(&journalpb.Event{Kind: &journalpb.Event_QueuesApplied{QueuesApplied: &journalpb.QueuesApplied{Config: &weftv1.QueueConfig{Root: root}}}})
}

func (c *usedCluster) hold(containers int) {
	for len(c.live) < containers {
		c.live = append(c.live, int64(c.Apps.Get(1).LastContainer)+1)
		c.apply(&journalpb.Event{Kind: &journalpb.Event_ContainerGranted{ContainerGranted: &journalpb.ContainerGranted{App: 1, Ask: 1, Container: c.live[len(c.live)-1]}}})
	}
	for ; len(c.live) > containers; c.live = c.live[1:] {
		c.apply(&journalpb.Event{Kind: &journalpb.Event_ContainerEnded{ContainerEnded: &journalpb.ContainerEnded{App: 1, Container: c.live[0]}}})
	}
}

func (c *usedCluster) pastUse() (ofUser, ofQueue float64) {
	q, p := c.Queue("root.q"), c.Partitions[0]
	return c.PastUseAt(c.Now.Engine, q.Members["ann"].Usage(p), p, q.HalfLife()), c.PastUseAt(c.Now.Engine, q.Usage(p), p, q.Parent.HalfLife())
}

func TestPastUseIsADecayedAverageAndSurvivesSnapshots(t *testing.T) {
	for seed := range uint64(10) {
		random, c, reloaded := rand.New(rand.NewPCG(seed, 0)), newUsedCluster(t), newUsedCluster(t)
		var want float64
		for step := range 300 {
			containers, lasts := random.IntN(9), time.Duration(random.Int64N(int64([]time.Duration{time.Second, time.Minute, 3 * time.Hour}[random.IntN(3)])))
			for _, each := range []*usedCluster{c, reloaded} {
				each.hold(containers)
				each.Now.Engine += lasts
			}
			loaded, err := Load(reloaded.Save())
			if err != nil {
				t.Fatal(err)
			}
			reloaded.State = loaded
			kept := math.Exp2(-float64(lasts) / float64(testHalfLife))
			want = want*kept + float64(containers)/8*(1-kept)
			ofUser, ofQueue := c.pastUse()
			if again, _ := reloaded.pastUse(); math.Abs(ofUser-want) > 1e-4 || ofQueue != ofUser || again != ofUser {
				t.Fatalf("seed %d, step %d: the user has %v, the queue %v and the snapshot %v, want %v", seed, step, ofUser, ofQueue, again, want)
			}
		}
	}
}

// The bits are the same on any processor, or replicas on two kinds would differ.
func TestPastUseHasFixedBits(t *testing.T) {
	c := newUsedCluster(t)
	for i := range 200 {
		c.hold(i * i % 7)
		c.Now.Engine += time.Duration(i) * 123_456_789
	}
	const want = 0x3fb81f83ce7b937a
	if got, _ := c.pastUse(); math.Float64bits(got) != want {
		t.Errorf("got %v, which is %#x", got, math.Float64bits(got))
	}
}

func TestAUserWhoIsLongGoneIsForgotten(t *testing.T) {
	c := newUsedCluster(t)
	c.hold(8)
	c.Now.Engine += testHalfLife
	c.hold(0)
	c.apply(&journalpb.Event{Kind: &journalpb.Event_AppEnding{AppEnding: &journalpb.AppEnding{App: 1}}})
	c.apply(&journalpb.Event{Kind: &journalpb.Event_AppEnded{AppEnded: &journalpb.AppEnded{App: 1}}})
	for halfLives := 1; halfLives <= rememberedHalfLives; halfLives++ {
		if got, _ := c.pastUse(); math.Abs(math.Ldexp(got, halfLives)-1) > 1e-9 {
			t.Fatalf("got %v, want 2 to the power of -%d", got, halfLives)
		}
		c.Now.Engine += testHalfLife
		c.apply(&journalpb.Event{Kind: &journalpb.Event_SpaceChanged{}})
	}
	if members := c.Queue("root.q").Members; len(members) != 0 {
		t.Errorf("the queue still has %v", members)
	}
}

func TestPastUseOutlastsAChangeOfHalfLifeButNotItsRemoval(t *testing.T) {
	c := newUsedCluster(t)
	c.hold(8)
	for _, step := range []struct {
		halfLife time.Duration
		want     float64
	}{{testHalfLife / 2, 0.5}, {testHalfLife, 0.875}, {0, 0}, {testHalfLife, 0}, {testHalfLife, 0.5}} {
		c.Now.Engine += testHalfLife
		c.setHalfLife(step.halfLife)
		if ofUser, ofQueue := c.pastUse(); math.Abs(ofUser-step.want) > 1e-9 || ofQueue != ofUser {
			t.Errorf("at %s the user has %v and the queue %v, want %v", c.Now.Engine, ofUser, ofQueue, step.want)
		}
	}
}
