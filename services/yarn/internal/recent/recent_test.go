package recent

import (
	"context"
	"errors"
	"testing"

	"github.com/weftrm/weft/shared/ids"
)

func TestEachUserHasItsOwnLatestValues(t *testing.T) {
	var cache Cache[int]
	var loads int
	get := func(user ids.User, app int32, stale bool) int {
		value, _ := cache.Get(t.Context(), user, ids.App{Number: app}, func(int) bool { return stale }, func() (int, error) { loads++; return loads, nil })
		return value
	}
	anns, bos := get("ann", 0, false), get("bo", 0, false)
	for app := range int32(perUser) {
		get("bo", app+1, false)
	}
	if anns == bos || get("ann", 0, false) != anns || get("bo", 0, false) == bos || get("ann", 0, true) == anns {
		t.Error("a value was shared, lost to another user, or kept too long")
	}
}

func TestALoadHoldsUpOnlyItsOwnUser(t *testing.T) {
	var cache Cache[error]
	over, cancel := context.WithCancel(t.Context())
	cancel()
	fresh, quick := func(error) bool { return false }, func() (error, error) { return nil, nil }
	others, own := cache.Get(t.Context(), "ann", ids.App{}, fresh, func() (error, error) {
		_, others := cache.Get(t.Context(), "bo", ids.App{}, fresh, quick)
		_, own := cache.Get(over, "ann", ids.App{Number: 1}, fresh, quick)
		return others, own
	})
	if others != nil || !errors.Is(own, context.Canceled) {
		t.Errorf("another user got %v, and the same one %v", others, own)
	}
}
