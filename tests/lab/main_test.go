//go:build lab

// Package lab tests Weft with the programs of a research group: MPI, PyTorch and Jupyter. Run it with `make test-lab`.
package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// installed returns the folder of openmpi, mpich or python, which has PyTorch and Jupyter. Its programs are in bin.
// The test is skipped without it.
func installed(t *testing.T, name string) string {
	t.Helper()
	folder := filepath.Join(os.Getenv("WEFT_LAB"), name)
	if _, err := os.Stat(filepath.Join(folder, "bin")); err != nil || !filepath.IsAbs(folder) {
		t.Skipf("it needs %s: set WEFT_LAB to the full path of a folder that tools/lab/install.sh has filled", name)
	}
	return folder
}
