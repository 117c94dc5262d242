package nodes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// withCards returns the variables of a machine with a stand-in for nvidia-smi, which says what cards are.
func withCards(cards string) []string {
	return []string{"CARDS=" + cards, "PATH=" + filepath.Join(cluster.Root(), "services/nodemanager/internal/devices/testdata") + ":" + os.Getenv("PATH")}
}

// openable prints the minor numbers of those of cardFiles that cgroups let it open. No driver is behind them, which is another error.
const openable = `echo $(for n in 28 29 30 31; do (true <$n) 2>&1 | grep -q 'not permitted' || echo $n; done)`

func cardFiles(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	cmd := exec.Command("sh", "-ec", `for n in 28 29 30 31; do mknod $n c 195 $n; done; mknod null c 1 3; cat null; `+openable)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != "28 29 30 31\n" {
		t.Skipf("device files cannot be made here, which needs root: %s", out)
	}
	return dir
}

func TestAContainerOpensOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	dir := cardFiles(t)
	c := cluster.Start(t, cluster.Options{Dev: true, Env: append(withCards("31 lost 29 28"), "CUDA_VISIBLE_DEVICES=2,1,0")})
	if log := c.Log(cluster.Dev); regexp.MustCompile(`needs cgroups|is not mounted|not permitted`).MatchString(log) {
		t.Skip("this machine's cgroups cannot deny devices:\n", log)
	}
	for count, want := range map[string]string{"0": "\n\n", "1": "GPU-aa20-1\n29\n", "2": "GPU-aa20-1,GPU-aa00-1\n29 31\n"} {
		if got := c.MustRun("run", "--cwd", dir, "--resource", "gpu="+count, "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; "+openable); got != want {
			t.Errorf("with %s GPUs it printed %q, not %q", count, got, want)
		}
	}
	local := cluster.Command(t, "run", "--local", "--", "sh", "-c", openable)
	local.Dir, local.Env = dir, append(local.Env, withCards("31 29")...)
	expect.Printed(t, cluster.Run(t, local), "28 29 30 31")
}

func TestAClusterSaysThatItChoosesTheGPUs(t *testing.T) {
	t.Parallel()
	dir := testfile.MadeBy(t, `mkdir driver stubs; touch driver/libcuda.so.1 stubs/libcuda.so
		echo 'master: {command: ["true"], env: {CUDA_VISIBLE_DEVICES: "1"}}' > app.yaml`)
	c := cluster.Start(t, cluster.Options{
		NodeFlags: map[string][]string{"node0": {"--limits", "watch"}},
		Env:       append(withCards("30 31"), "CUDA_VISIBLE_DEVICES=0,1", "LD_LIBRARY_PATH="+dir+"/stubs:"+dir+"/driver", "SECRET=1"),
	})
	if log := c.Log("node0"); !strings.Contains(log, "nothing stops a container from opening GPUs") || !strings.Contains(log, "needs cgroups") {
		t.Errorf("a node that cannot deny devices does not say so:\n%s", log)
	}
	const show = `echo "[$CUDA_VISIBLE_DEVICES] $LD_LIBRARY_PATH$SECRET"`
	got := c.Run("run", "--env", "CUDA_VISIBLE_DEVICES=1", "--", "sh", "-c", show)
	expect.Printed(t, got, "[] "+dir+"/driver")
	expect.Result(t, got, 0, "CUDA_VISIBLE_DEVICES is replaced", "--resource gpu=N")

	got = cluster.RunIn(t, c, dir, []string{"CUDA_VISIBLE_DEVICES=1", "LD_LIBRARY_PATH=/mine"}, "--env-all", "--resource", "gpu=1", "--", "sh", "-c", show)
	expect.Printed(t, got, "[GPU-aa00-1] /mine:"+dir+"/driver")
	expect.Result(t, got, 0, "CUDA_VISIBLE_DEVICES is replaced")
	expect.Result(t, c.Run("submit", dir+"/app.yaml"), 0, "CUDA_VISIBLE_DEVICES is replaced")
}

func TestALocalRunThatAsksForNoGPULeavesThemAlone(t *testing.T) {
	t.Parallel()
	weft := cluster.Weft(t)
	for _, tc := range []struct{ env, flags, want string }{
		{"", "", "unset"},
		{"CUDA_VISIBLE_DEVICES=1", "", "1"},
		{"CUDA_VISIBLE_DEVICES=1", "--env CUDA_VISIBLE_DEVICES={#}", "0"},
		{"CUDA_VISIBLE_DEVICES=1", "--resource gpu=1", "GPU-aa10-1"},
	} {
		cmd := cluster.Program(t, "env", strings.Fields("-u CUDA_VISIBLE_DEVICES "+tc.env)...)
		cmd.Args = append(append(cmd.Args, weft, "run", "--local"), strings.Fields(tc.flags)...)
		cmd.Args, cmd.Env = append(cmd.Args, "--", "sh", "-c", "echo ${CUDA_VISIBLE_DEVICES-unset}"), append(cmd.Env, withCards("30 31")...)
		got := cluster.Run(t, cmd)
		if expect.Printed(t, got, tc.want); strings.Contains(got.Stderr, "CUDA") {
			t.Errorf("%+v: it said %s", tc, got.Stderr)
		}
	}
}
