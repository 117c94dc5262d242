package nodemanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/shared/launch"
)

// everyWay also runs a test with accounts and mounts.
func everyWay(t *testing.T, test func(*testing.T, *cluster)) {
	bothWays(t, test)
	t.Run("apart", func(t *testing.T) {
		t.Parallel()
		test(t, newIsolatingCluster(t))
	})
}

func (c *cluster) stdout(n int) string {
	c.t.Helper()
	stdout, _ := c.streams(n)
	return strings.TrimSpace(stdout)
}

const printCgroup = `grep -o -m1 'weft-box-.*' /proc/self/cgroup`

// cgroupPath skips the test on a node that cannot reuse cgroups.
func (c *cluster) cgroupPath(name string) string {
	c.t.Helper()
	own := cgroup.Own()
	path := filepath.Join(own.V1["memory"].Dir, name)
	if name == "" || own.V1["memory"].Dir == "" {
		c.t.Skip("it needs cgroups v1")
	}
	return path
}

func (c *cluster) awaitGone(path string) {
	c.t.Helper()
	c.await(path+" to go", func() bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func TestASuccessorHasTheFolderOfOneThatLeftNoTrace(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, c *cluster) {
		c.startManager()
		const script = `echo $WEFT_CONTAINER_ID $OWN; echo $PWD $TMPDIR >&2`
		first := shell(1, script)
		first.Start.Launch.Env = map[string]string{"OWN": "first"}
		c.line(first, shell(2, script))
		_, folders := c.streams(1)
		c.wantStdout(1, containerID(1).String()+" first\n")
		c.wantStdout(2, containerID(2).String()+"\n")
		if _, again := c.streams(2); again != folders {
			t.Errorf("the first had %q, and the second %q", folders, again)
		}
		c.awaitNoFolders()
		if temp := strings.Fields(folders)[1]; temp != "/tmp" {
			c.awaitGone(filepath.Dir(temp))
		}
	})
}

func TestASuccessorFindsNothingOfItsPredecessor(t *testing.T) {
	t.Parallel()
	const look = `for dir in . $TMPDIR; do ls -A $dir; ls -ld $dir | cut -c1-11; done; ls -A ..; find . -mtime +1; lsattr -d .; [ $TMPDIR != /tmp ] || ls -A /dev/shm`
	everyWay(t, func(t *testing.T, c *cluster) {
		c.startManager()
		c.order(grouped(shell(0, look)))
		clean := c.stdout(0)
		for i, trace := range []string{
			`touch f`, `mkdir .d`, `chmod 755 .`, `chmod 0 .`, `touch -t 200001010000 .`, `chattr +d .`, `rmdir $PWD`, `touch ../f`,
			`rmdir $PWD && ln -s /etc $PWD`, `touch $TMPDIR/f`, `chmod 755 $TMPDIR`, `[ $TMPDIR = /tmp ] || rm ${TMPDIR%/*}`,
			`[ $TMPDIR != /tmp ] || touch /dev/shm/f`,
		} {
			c.line(shell(3*i+1, ""), shell(3*i+2, trace), shell(3*i+3, look))
			if got := c.stdout(3*i + 3); got != clean {
				t.Errorf("after %s, a successor sees %q, want %q", trace, got, clean)
			}
		}
		c.awaitNoFolders()
	})
}

func TestASuccessorWithOtherNeedsGetsAFolderOfItsOwn(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, c *cluster) {
		c.startManager()
		cwd := openDir(t, "/tmp")
		withFile := start(2, launch.Spec{Command: []string{"ls", "-A"}, Files: []launch.File{c.upload("in", nil)}})
		withResults := start(5, launch.Spec{Command: []string{"sh", "-c", "pwd; touch out"}, Outputs: []string{"out"}})
		c.line(shell(1, ""), withFile, shell(3, "ls -A"), start(4, launch.Spec{Command: []string{"cat", "f"}, Cwd: cwd}), withResults, shell(6, "ls -A"))
		for n, want := range map[int]string{2: "in\n", 3: "", 4: cwd + "\n", 5: c.folder(5) + "/work\n", 6: ""} {
			c.wantExit(n, 0, "")
			c.wantStdout(n, want)
		}
		c.awaitNoFolders()
	})
}

func TestNoProcessIsLeftForASuccessor(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *cluster) {
		runs := newTally(t)
		c.startManager()
		c.line(shell(1, ""), shell(2, `sleep 600 >/dev/null 2>&1 & echo $! >$1`, string(runs)), shell(3, `ps -o stat= -p $(cat $1) | grep -v Z; true`, string(runs)))
		c.wantExit(2, 0, "outlived its first process")
		c.wantStdout(3, "")
	})
}

func TestAQuietSlotStillTakesAFloodAndKeepsATimeout(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	timed := shell(4, "exec sleep 600")
	timed.Start.Launch.TimeoutMs = proto.Int64(100)
	c.line(shell(1, ""), shell(2, "head -c 3000000 /dev/zero"), shell(3, ""), timed)
	c.wantStdout(2, strings.Repeat("\x00", 3_000_000))
	c.wantExit(4, -110, "timeout")
}

func TestEachTaskInACgroupHasItsOwnUsageAndLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	const burn = `i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; `
	// Each task in turn has the chance to leave a cgroup that is fit, since any may be the one to bring a program into memory.
	for n := 0; ; n += 10 {
		c.line(shell(n+1, burn+`"$0" touch 100; `+printCgroup), shell(n+2, printCgroup), shell(n+3, printCgroup+`; "$0" touch 400`), shell(n+4, printCgroup))
		path := c.cgroupPath(c.stdout(n + 1))
		large, small := c.wantExit(n+1, 0, ""), c.wantExit(n+2, 0, "")
		if large.GetPeakMemoryBytes() < 100<<20 || small.GetPeakMemoryBytes() > 2*confine.MaxInherited || small.GetCpuMs() > large.GetCpuMs()/2 {
			t.Errorf("a large task used %v, and a small one after it %v", large, small)
		}
		c.wantExit(n+3, -104, "memory limit")
		c.wantExit(n+4, 0, "")
		if c.stdout(n+4) == c.stdout(n+3) {
			t.Error("a cgroup was used again after a kill for memory")
		}
		c.awaitGone(path)
		c.awaitGone(c.cgroupPath(c.stdout(n + 4)))
		if c.stdout(n+1) == c.stdout(n+3) {
			return
		}
		if n == 100 {
			t.Fatal("no cgroup was used again")
		}
	}
}

func TestMemoryThatATaskLeavesIsNotChargedToTheNext(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	for i, file := range []string{openDir(t, "/dev/shm") + "/left", t.TempDir() + "/cached"} {
		size := strconv.Itoa([]int{2 << 20, 50 << 20}[i])
		c.line(shell(2*i+1, `head -c $2 /dev/zero >$1; `+printCgroup, file, size), shell(2*i+2, printCgroup))
		if c.cgroupPath(c.stdout(2*i+1)) == c.cgroupPath(c.stdout(2*i+2)) {
			t.Errorf("a successor has the cgroup that %s is charged to", file)
		}
	}
}

// A slot is vacant while its last container's results are on their way.
func TestAVacantSlotGoesWhoeverDies(t *testing.T) {
	t.Parallel()
	for _, victims := range []string{"manager", "keeper", "manager and keeper"} {
		c := newCluster(t)
		crash := c.startManagerProcess()
		keeper, back := c.keeperOf(9), c.away("result-put")
		c.order(grouped(start(1, launch.Spec{Command: []string{"sh", "-c", "touch out; " + printCgroup}, Outputs: []string{"out"}})))
		c.awaitRequests("result-put", 1)
		var name string
		c.await("its cgroup's name", func() bool {
			name = strings.TrimSpace(string(c.output[streamKey(containerID(1).String(), false)]))
			return name != "" || len(cgroup.Own().V1) == 0 || os.Geteuid() != 0
		})
		path := c.cgroupPath(name)
		unrecorded := path + "0" // as of a container that was about to start
		must(os.Mkdir(unrecorded, 0o700))
		if victims == "manager and keeper" {
			must(syscall.Kill(keeper, syscall.SIGSTOP))
		}
		if victims != "keeper" {
			crash()
		}
		if victims != "manager" {
			must(syscall.Kill(keeper, syscall.SIGKILL))
			c.await(fmt.Sprint("the end of the keeper ", keeper), func() bool { return !alive(keeper) })
		}
		back()
		if victims != "keeper" {
			c.startManager()
		}
		c.wantExit(1, 0, "")
		c.awaitGone(path)
		if victims == "manager" { // its keeper has not died
			_ = os.Remove(unrecorded)
		}
		c.awaitGone(unrecorded)
		c.awaitNoFolders()
	}
}

func TestASuccessorRunsThoughTheKeeperOfItsSlotHasDied(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, c *cluster) {
		c.startManager()
		keeper := c.keeperOf(9)
		c.exit(9)
		back := c.away("log-put")
		c.line(shell(1, fmt.Sprint("head -c ", 2*littleOutput, " /dev/zero")), shell(2, "echo two")) // which keeps its room until that is stored
		c.awaitRecord(1, "exit")
		must(syscall.Kill(keeper, syscall.SIGKILL))
		c.await("the keeper to die", func() bool { return !alive(keeper) })
		c.order(shell(3, ""))
		c.exit(3) // so the manager knows of the death
		back()
		c.wantSuccessor(1, 2)
		c.wantExit(2, 0, "")
		c.wantStdout(2, "two\n")
		c.awaitNoFolders()
	})
}
