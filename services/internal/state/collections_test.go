package state

import (
	"maps"
	"math"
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
		for i := 1; i < len(ranges); i++ {
			if ranges[i-1].Last >= ranges[i].First-1 {
				t.Fatalf("runs touch in %v", ranges)
			}
		}
	})
}

func TestOrderedMayBeEmptiedDuringAWalk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var o Ordered[int, int]
		left := map[int]bool{}
		for key := 1; key <= 40; key++ {
			o.add(key, &key)
			left[key] = true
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
