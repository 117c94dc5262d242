package stall

import (
	"strconv"
	"testing"
	"time"
)

func TestFullDisksBlockUnlessMostServersHaveRoom(t *testing.T) {
	now := time.Now()
	// A letter for each server: it has room, is full, or was full and is away.
	for servers, want := range map[string]int{"r": 0, "f": 1, "a": 0, "rrf": 0, "rff": 2, "rfa": 1, "rra": 0} {
		all := disks{}
		for i, letter := range servers {
			all[strconv.Itoa(i)] = map[rune]disk{'r': {"", now}, 'f': {"here", now}, 'a': {"here", now.Add(-time.Minute)}}[letter]
		}
		if got := all.blocking(now); len(got) != want {
			t.Errorf("%s: got %q, want %d", servers, got, want)
		}
	}
}
