package queues

import (
	"slices"
	"testing"

	"github.com/weftrm/weft/services/internal/model/state"
)

func TestRoomIsDividedByMinimumsWeightsAndWants(t *testing.T) {
	type v = state.Vector // memory, vcores and GPUs
	plain, capacity := v{1200, 1200}, v{1200, 1200, 4}
	wants := func(weight float64, minimum, more v) *claim {
		return &claim{want: want{more: more}, weight: weight, min: minimum}
	}
	for name, c := range map[string]struct {
		claims []*claim
		want   []v
	}{
		"by weight":               {[]*claim{wants(3, v{}, plain), wants(1, v{}, plain)}, []v{{900, 900}, {300, 300}}},
		"by weights far apart":    {[]*claim{wants(1e6, v{}, v{200, 200}), wants(1e-3, v{}, plain)}, []v{{200, 200}, {1000, 1000}}},
		"what one leaves is lent": {[]*claim{wants(1, v{}, v{100, 100}), wants(1, v{}, plain), wants(1, v{}, plain)}, []v{{100, 100}, {550, 550}, {550, 550}}},
		"a minimum comes first":   {[]*claim{wants(1, v{0, 1000}, plain), wants(9, v{}, plain)}, []v{{1000, 1000}, {200, 200}}},
		"and is not added on top": {[]*claim{wants(1, v{0, 300}, plain), wants(1, v{}, plain)}, []v{{600, 600}, {600, 600}}},
		"by dominant resource":    {[]*claim{wants(1, v{}, v{1200, 600}), wants(1, v{}, v{600, 1200})}, []v{{800, 400}, {400, 800}}},
		"others go on when GPUs run out": {
			[]*claim{wants(1, v{}, v{40, 40, 4}), wants(1, v{}, v{40, 40, 4}), wants(1, v{}, plain)}, []v{{20, 20, 2}, {20, 20, 2}, {1160, 1160}},
		},
		"minimums in a resource that is not wanted": {[]*claim{wants(1, v{0, 0, 2}, plain), wants(1, v{0, 0, 2}, plain)}, []v{{600, 600}, {600, 600}}},
		"what is held comes before what waits": {
			[]*claim{{want: want{v{500, 100}, v{500, 1000}}, weight: 1}, wants(1, v{}, plain)}, []v{{600, 300}, {600, 600}},
		},
	} {
		if got := (divider{partition: &state.Partition{Capacity: capacity}}).divide(c.claims, capacity); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
