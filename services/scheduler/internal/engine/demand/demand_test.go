package demand_test

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/shared/ids"
)

func TestFirstAgreesWithAScan(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := func() state.Vector { return state.Vector{1 + random.Int64N(6), 1 + random.Int64N(6)} }
		d, set := demand.New(), new(demand.Set)
		apps, asks := make([]state.App, 6), make([]*state.Ask, 80)
		members, users := make([]state.Member, 3), map[*state.Member]demand.UserRank{}
		for i := range apps {
			apps[i].Member = &members[i%len(members)]
		}
		ranks, holds := map[*state.App]demand.Rank{}, map[*state.App]demand.Hold{}
		for step := range 1000 {
			i := random.IntN(len(asks))
			app := &apps[i%len(apps)]
			if asks[i] != nil {
				d.Remove(asks[i])
				asks[i] = nil
			} else {
				asks[i] = &state.Ask{App: app, ID: ids.Ask(step), Priority: random.Int32N(4) / 3, Size: size()}
				d.Add(asks[i], demand.Shape{Set: set, Size: asks[i].Size})
			}
			ranks[app], holds[app] = demand.Rank{Share: random.Float64(), Arrival: state.Arrival(i % len(apps))}, demand.Hold(random.IntN(5)/4)
			users[app.Member] = demand.UserRank{Load: random.Float64()}
			d.Rank(app, holds[app], func(*demand.Set) demand.Rank {
				rank := ranks[app]
				rank.User = users[app.Member]
				return rank
			})
			d.RankUser(app.Member, func(*demand.Set) demand.UserRank { return users[app.Member] })

			bounds, banned := demand.Bounds{All: size(), Missed: size()}, random.Int64N(6)
			var want *state.Ask
			for _, ask := range asks {
				if ask == nil || holds[ask.App] != demand.HoldNone || !ask.Size.Within(&bounds.All) || ask.Size[0] == banned ||
					d.Class(ask).Missed() && !ask.Size.Within(&bounds.Missed) {
					continue
				}
				if want == nil || cmp.Or(cmp.Compare(users[ask.App.Member].Load, users[want.App.Member].Load),
					cmp.Compare(ranks[ask.App].Share, ranks[want.App].Share), ask.Compare(want)) < 0 {
					want = ask
				}
			}
			var got *state.Ask
			set.First(&bounds, func(class *demand.Class) bool {
				class.SetMissed(random.IntN(2) == 0)
				if class.Head().Size[0] != banned {
					got = class.Head()
				}
				return got == class.Head()
			})
			if got != want {
				t.Fatalf("seed %d, step %d: got %+v, want %+v", seed, step, got, want)
			}
		}
	}
}
