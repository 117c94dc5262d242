package state

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftrm/weft/shared/ids"
)

func TestRangesAgreeWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ranges Ranges
		set := map[ids.Ask]bool{}
		id := rapid.OneOf(rapid.Int64Range(1, 30), rapid.Int64Range(math.MaxInt64-3, math.MaxInt64))
		for range 50 {
			next := ids.Ask(id.Draw(t, "id"))
			if has, added := ranges.Has(next), ranges.add(next); has != set[next] || added == has {
				t.Fatalf("%d: had %t and added %t in %v", next, has, added, ranges)
			}
			set[next] = true
		}
		runs := slices.Collect(ranges.From(0))
		for i := 1; i < len(runs); i++ {
			if runs[i-1].Last >= runs[i].First-1 {
				t.Fatalf("runs touch in %v", runs)
			}
		}
	})
}

func TestRangesSplitAndJoinPagesInAnyOrder(t *testing.T) {
	const runs = 10 * pageRuns
	var ranges Ranges
	order := rand.New(rand.NewPCG(1, 2)).Perm(runs)
	for _, i := range order {
		ranges.add(ids.Ask(2*i + 1))
	}
	upper := slices.Collect(ranges.From(runs))
	if ranges.Len() != runs || len(upper) != runs/2 || slices.ContainsFunc(ranges.pages, func(page []Range) bool { return len(page) > pageRuns }) {
		t.Fatalf("the odd ids make %d runs on %d pages, and %d are in the upper half", ranges.Len(), len(ranges.pages), len(upper))
	}
	for _, i := range order {
		if id := ids.Ask(2*i + 2); !ranges.Has(id-1) || !ranges.add(id) {
			t.Fatalf("%d is there, or the id before it is not", id)
		}
	}
	if all := slices.Collect(ranges.From(0)); ranges.Len() != 1 || !slices.Equal(all, []Range{{1, 2 * runs}}) {
		t.Errorf("with the even ids there are %d runs: %v", ranges.Len(), all)
	}
}

func TestOrderedMayBeEmptiedDuringAWalk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var o Ordered[int, int]
		left := map[int]bool{}
		for key := 1; key <= 40; key++ {
			left[key] = true
		}
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(left))).Draw(t, "keys") {
			o.add(key, &key)
		}
		var walked []int
		for value := range o.All() {
			walked = append(walked, *value)
			if rapid.IntRange(0, 9).Draw(t, "keep") > 0 {
				o.delete(*value)
				delete(left, *value)
			}
		}
		var got []int
		for value := range o.All() {
			got = append(got, *value)
		}
		if len(walked) != 40 || !slices.IsSorted(walked) || o.Len() != len(left) || !slices.Equal(got, slices.Sorted(maps.Keys(left))) {
			t.Fatalf("walked %v, and left %v for %v", walked, got, left)
		}
	})
}
