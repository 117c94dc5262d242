package load

import (
	"math/rand/v2"
	"testing"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// A gang waits for half of 10,000 full nodes, ahead of 10,000 asks that all differ. In each round a task ends early, so the
// plan is made again and every ask is looked at. Nine in ten are too long to be backfilled.
func BenchmarkBackfillRound(b *testing.B) {
	const nodes, apps, each = 10_000, 1000, 10
	c, random := newCluster(nodes, apps+2, 1, &weftv1.Resources{MemoryMib: 1024, Vcores: 1}), rand.New(rand.NewPCG(1, 1))
	between := func(low, high time.Duration) int64 {
		return low.Milliseconds() + random.Int64N((high - low).Milliseconds())
	}
	var running []*weftv1.Ask
	for i := range 1000 {
		running = append(running, &weftv1.Ask{Id: int64(i + 1), Count: nodes / 1000, TimeoutMs: between(time.Hour, 3*time.Hour)})
	}
	c.allocate(&journalpb.Allocate{Target: target(2), Asks: running})
	live := c.schedule()
	c.allocate(&journalpb.Allocate{Target: target(1), Asks: []*weftv1.Ask{{Id: 1, Count: nodes / 2, Gang: true}}})
	for app := range int32(apps) {
		asks := make([]*weftv1.Ask, each)
		for i := range asks {
			asks[i] = &weftv1.Ask{Id: int64(i + 1), Count: 1 + random.Int32N(64), Gang: true, TimeoutMs: between(100*time.Minute, 5*time.Hour)}
		}
		c.allocate(&journalpb.Allocate{Target: target(app + 3), Asks: asks})
	}
	c.schedule()
	random.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
	backfilled := 0
	round := func() {
		c.now.Engine += time.Millisecond
		c.allocate(&journalpb.Allocate{Target: target(2), Releases: []int64{live[0].GetContainer()}})
		live = live[1:]
		for _, grant := range c.schedule() {
			if grant.GetBackfilled() {
				backfilled++
			}
		}
	}
	for range 100 {
		round()
	}
	for b.Loop() {
		round()
	}
	if c.err != nil || backfilled == 0 {
		b.Fatalf("%d containers were backfilled, and %v", backfilled, c.err)
	}
}
