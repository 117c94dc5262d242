package fit_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/fit"
)

func TestFindAgreesWithAScan(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		vector := func() state.Vector { return state.Vector{random.Int64N(10), random.Int64N(10), random.Int64N(3)} }
		var index fit.Index
		free := make([]state.Vector, 1+random.IntN(40))
		searches := make([]struct {
			fit.Search
			Size state.Vector
		}, 30)
		for i := range searches {
			searches[i].Size = vector().Plus(state.Vector{1, 1})
		}
		for step := range 500 {
			// Some runs of changes are longer than the index remembers.
			for range 1 + random.IntN(3)*random.IntN(2)*random.IntN(2)*random.IntN(300) {
				node := random.IntN(len(free))
				free[node] = vector()
				index.Set(fit.Slot(node), free[node])
			}
			search, want := &searches[random.IntN(len(searches))], false
			for i := range free {
				want = want || search.Size.Within(&free[i])
			}
			if node, found := index.Find(&search.Search, fit.Query{Size: &search.Size, Pack: step%2 == 0}); found != want || found && !search.Size.Within(&free[node]) {
				t.Fatalf("seed %d, step %d: %v gave node %d, %t among %v", seed, step, search.Size, node, found, free)
			}
		}
	}
}
