//go:build lab

package lab

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/tutorial"
)

// wantLines compares the output of a run that has succeeded, whatever the order of its lines.
func wantLines(t *testing.T, r cluster.Result, want ...string) {
	t.Helper()
	got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(r.Stdout), "\n"))
	if r.Status != 0 || !slices.Equal(got, want) {
		t.Errorf("got status %d and %q, want %q\n%s", r.Status, got, want, r.Stderr)
	}
}

// The tutorial's gang runs beside another, so that two which chose the same port would get wrong sums.
func TestTheTutorialRunsMPIAndPyTorchBesideAnotherGang(t *testing.T) {
	bin := filepath.Join(installed(t, "python"), "bin")
	reader := tutorial.Open(t, "mpi.md", tutorial.Options{
		Path: []string{filepath.Join(installed(t, "openmpi"), "bin"), bin},
		Env:  []string{"OMPI_CC=cc"}, // conda-forge's names a compiler of its own
	})
	reader.Until("--gang")
	other := cluster.Background(t, reader.Cluster.Command("run", "--gang", "-n", "2", "--vcores", "0.25", "--file", "testdata/allreduce.py",
		"--", filepath.Join(bin, "python"), "allreduce.py", "200"))
	reader.Finish()
	wantLines(t, other.Result(), "rank 0 of 2: 401", "rank 1 of 2: 401")
}
