//go:build lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// ringAsStep tells the ring which task it is.
const ringAsStep = `WEFT_TASK_INDEX=$SLURM_PROCID exec "$0"`

func TestSrunStartsMPI(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi) {
		c, bin, dir := cluster.Shared(t), t.TempDir(), t.TempDir()
		c.MustRun("slurm", "install", bin)
		run := func(name string, args ...string) cluster.Result {
			cmd := cluster.Program(t, filepath.Join(bin, name), args...)
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "WEFT_CONFIG="+c.Config, strings.Replace(m.path, "=", "="+bin+":", 1))
			return cluster.Run(t, cmd)
		}
		wantLines(t, run("srun", "-N2", "-n3", "--mpi=pmix", "sh", "-c", ringAsStep, m.ring), ringLines(3, 3)...)
		expect.Result(t, run("srun", "-n2", m.ring, "abort", "1"), 7, "task 1: Exited with exit code 7")

		// A program that is linked with MPI needs no option, and two steps at once do not meet.
		script := fmt.Sprintf("srun -n2 %s >a & srun -n2 %[1]s >b && wait $!", m.ring)
		files := map[string]string{"a": " of 2, sum 1,", "b": " of 2, sum 1,"}
		if m.name != "debian-mpich" { // whose mpirun is not the one in PATH
			script += fmt.Sprintf(" && OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 mpirun --bind-to none -n 2 %s >c", m.ring)
			files["c"] = " of 2, sum 1,"
		}
		r := run("sbatch", "--wait", "-n4", "-o", "out", "--wrap", script)
		said, _ := os.ReadFile(filepath.Join(dir, "out"))
		for name, want := range files {
			if got, _ := os.ReadFile(filepath.Join(dir, name)); r.Status != 0 || strings.Count(string(got), want) != 2 {
				t.Errorf("status %d, and %s has %q\n%s%s", r.Status, name, got, r.Stderr, said)
			}
		}
	})
}
