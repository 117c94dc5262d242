// Package faults runs a cluster of separate processes under load, breaks its parts to a seeded
// schedule, and has package check judge what came of it. `make faults` and `make soak` run it.
package faults

import (
	"flag"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

var (
	length = flag.Duration("length", 0, "for how long to apply faults; without it, tests that need a special build are skipped")
	seed   = flag.Uint64("seed", 0, "the seed of the schedule (default: a random one)")
)

func TestMain(m *testing.M) { cluster.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
