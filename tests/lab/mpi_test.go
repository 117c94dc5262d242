//go:build lab

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// mpi is an installed MPI, and the ring program built with it.
type mpi struct {
	name, ring string
	path       string // for tasks
}

// debianMPIs are tested too where they are installed.
var debianMPIs = map[string]string{"debian-openmpi": "/usr/bin/mpicc.openmpi", "debian-mpich": "/usr/bin/mpicc.mpich"}

func forEachMPI(t *testing.T, test func(*testing.T, mpi)) {
	for _, name := range []string{"openmpi", "mpich", "debian-openmpi", "debian-mpich"} {
		t.Run(name, func(t *testing.T) {
			m := mpi{name: name, ring: filepath.Join(t.TempDir(), "ring"), path: "PATH=/usr/bin:/bin"}
			compiler, ofDebian := debianMPIs[name]
			if !ofDebian {
				bin := filepath.Join(installed(t, name), "bin")
				compiler, m.path = filepath.Join(bin, "mpicc"), "PATH="+bin+":/usr/bin:/bin"
			} else if _, err := os.Stat(compiler); err != nil {
				t.Skipf("it needs %s", compiler)
			}
			build := exec.Command(compiler, "-o", m.ring, "testdata/ring.c", "-Wl,-rpath,"+filepath.Dir(compiler)+"/../lib")
			build.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc") // conda-forge's name a compiler of its own
			if output, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", build, err, output)
			}
			test(t, m)
		})
	}
}

// ringLines is what the ring prints, with so many ranks on each machine.
func ringLines(size, beside int) (lines []string) {
	for rank := range size {
		lines = append(lines, fmt.Sprintf("task %d is rank %[1]d of %d, sum %d, %d here", rank, size, size*(size-1)/2, beside))
	}
	return lines
}

func wantFailure(t *testing.T, r cluster.Result, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if r.Status != 1 || !strings.Contains(r.Stderr, phrase) {
			t.Errorf("got status %d, and want 1 with %q:\n%s", r.Status, phrase, r.Stderr)
		}
	}
}

func TestMPIOnOneMachine(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi) {
		c := cluster.Shared(t)
		run := func(args ...string) cluster.Result {
			return c.Run(append([]string{"run", "--env", m.path, "--file", m.ring}, args...)...)
		}
		wantLines(t, run("--mpi", "-n", "3", "--", "./ring"), ringLines(3, 3)...)

		// Each rank has its own container's variables and folder, also when it is behind a script.
		const own = `test $OWN = $WEFT_TASK_INDEX && test . -ef "$WEFT_CONTAINER_DIR" && ./ring`
		wantLines(t, run("--mpi", "-n", "2", "--env", "OWN={#}", "--", "sh", "-c", own), ringLines(2, 2)...)

		const secondTry = `test $WEFT_TASK_INDEX = 1 && mkdir tried && exit 4; exec "$WEFT_CONTAINER_DIR/ring"`
		wantLines(t, run("--mpi", "-n", "2", "--retries", "1", "--cwd", t.TempDir(), "--", "sh", "-c", secondTry), ringLines(2, 2)...)

		wantFailure(t, run("--mpi", "-n", "2", "--", "./ring", "abort", "1"), "task 1 failed, so its whole gang failed", "task 1 failed with exit status 7")
		wantFailure(t, run("--mpi", "-n", "2", "--", "./ring", "leave", "1"), "task 1 failed, so its whole gang failed", "rank 1 exited without calling MPI_Finalize")

		// These nodes have no private folders, so the ranks use the machine's /dev/shm.
		segments := regexp.MustCompile(`(?m)^/dev/shm/.*`).FindAllString(run("--mpi", "-n", "2", "--", "./ring", "map", "1").Stderr, -1)
		if len(segments) == 0 || slices.ContainsFunc(segments, func(path string) bool { _, err := os.Stat(path); return err == nil }) {
			t.Errorf("a failed job should have used and removed each of %q", segments)
		}

		const absent = `test $WEFT_TASK_INDEX = 1 || ./ring`
		wantFailure(t, run("--mpi", "-n", "2", "--", "sh", "-c", absent), "task 1 failed, so its whole gang failed", "rank 1 exited without calling MPI_Init")

		if r := run("--gang", "-n", "2", "--", "./ring"); !strings.Contains(r.Stderr, "for one job of 2, use --mpi") {
			t.Errorf("--gang said nothing of --mpi:\n%s", r.Stderr)
		}
	})
}

// A script hides which MPI its program needs, and the two versions of Open MPI have one name for their library.
func TestAnotherMPIInThePathMakesNoJobsOfOneRank(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi) {
		for _, other := range []string{"openmpi", "mpich"} {
			if other == m.name {
				continue
			}
			path := "PATH=" + filepath.Join(installed(t, other), "bin") + ":/usr/bin:/bin"
			r := cluster.Shared(t).Run("run", "--mpi", "-n", "2", "--env", path, "--file", m.ring, "--", "sh", "-c", "./ring")
			if other == "mpich" && strings.HasSuffix(m.name, "openmpi") {
				wantFailure(t, r, "the-mpirun-of-Open-MPI-first-in-PATH")
			} else {
				wantLines(t, r, ringLines(2, 2)...)
			}
		}
	})
}
