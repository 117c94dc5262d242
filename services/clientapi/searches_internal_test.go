package clientapi

import (
	"strconv"
	"testing"
)

func TestASearchInUseOutlastsOthers(t *testing.T) {
	var all taskSearches
	mine, left := all.take(searchTerms{text: "mine"}, 3), all.take(searchTerms{text: "left"}, 3)
	for i := range 3 * keptSearches {
		all.take(searchTerms{text: strconv.Itoa(i)}, 3)
		if all.take(mine.searchTerms, 3) != mine {
			t.Fatalf("it starts again after %d others", i+1)
		}
	}
	if all.take(left.searchTerms, 3) == left || len(all) != keptSearches {
		t.Errorf("%d are kept, and the one that nobody asked for again should have gone", len(all))
	}
}
