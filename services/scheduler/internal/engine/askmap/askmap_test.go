package askmap

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

func TestItIsAMapWhateverTheIDs(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		apps, next := []*state.App{{}, {}}, make([]ids.Ask, 2)
		var (
			m    Map[int]
			asks []*state.Ask
		)
		want := map[*state.Ask]int{}
		for step := 1; step <= 500; step++ {
			if i := random.IntN(2); len(asks) == 0 || random.IntN(3) == 0 {
				next[i]++
				ask := &state.Ask{App: apps[i], ID: next[i]}
				if random.Uint64N(100) < seed%10 { // masters, resizes, which all have 0, and the largest id
					ask.ID = []ids.Ask{-1, 0, math.MaxInt64}[random.IntN(3)]
				}
				asks, want[ask] = append(asks, ask), step
				m.Add(ask, step)
			}
			ask := asks[max(len(asks)-1-random.IntN(1+int(seed)), 0)]
			if got := m.Get(ask); got != want[ask] {
				t.Fatalf("seed %d, step %d: got %d, want %d", seed, step, got, want[ask])
			}
			if want[ask] == 0 && random.IntN(10) == 0 {
				want[ask] = step
				m.Add(ask, step)
			} else if got := m.Take(ask); got == want[ask] {
				delete(want, ask)
			} else {
				t.Fatalf("seed %d, step %d: took %d, want %d", seed, step, got, want[ask])
			}
			for _, r := range m.runs {
				if len(r.slots) > sparse*r.live {
					t.Fatalf("seed %d, step %d: %d slots are kept for %d asks", seed, step, len(r.slots), r.live)
				}
			}
		}
		if got := maps.Collect(m.All()); !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}
