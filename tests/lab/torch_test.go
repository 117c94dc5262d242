//go:build lab

package lab

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// wantLines compares the output of a run that has succeeded, whatever the order of its lines.
func wantLines(t *testing.T, r cluster.Result, want ...string) {
	t.Helper()
	got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(r.Stdout), "\n"))
	if r.Status != 0 || !slices.Equal(got, want) {
		t.Errorf("got status %d and %q, want %q\n%s", r.Status, got, want, r.Stderr)
	}
}

func TestTwoPyTorchGangsShareAMachine(t *testing.T) {
	python := filepath.Join(installed(t, "python"), "bin", "python")
	c := cluster.Shared(t)
	var runs []cluster.Started
	for _, number := range []string{"100", "200"} {
		runs = append(runs, cluster.Background(t, c.Command("run", "--gang", "-n", "2", "--file", "testdata/allreduce.py", "--", python, "allreduce.py", number)))
	}
	for i, run := range runs {
		wantLines(t, run.Result(), fmt.Sprint("rank 0 of 2: ", 200*i+201), fmt.Sprint("rank 1 of 2: ", 200*i+201))
	}
}
