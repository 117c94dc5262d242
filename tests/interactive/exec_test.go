package interactive

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// surroundings prints all that a process has from its container.
const surroundings = `id; pwd; cat /proc/self/cgroup; readlink /proc/self/ns/mnt; cat "$TMPDIR/mark"; env | sort`

func wantSameSurroundings(t *testing.T, c *cluster.Cluster) (app, seen string) {
	t.Helper()
	app = c.Detach("--env", "MINE=a b", "--", "sh", "-c", `echo mine >"$TMPDIR/mark"; (`+surroundings+`) >seen; mv seen first; exec sleep 600`)
	seen = c.MustRun("exec", app, "--", "sh", "-c", "until [ -e first ]; do sleep 0.02; done; cat first")
	wantBytes(t, c.Run("exec", app, "--", "sh", "-c", surroundings), 0, seen)
	return app, seen
}

func TestExecHasTheContainersSurroundings(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app, _ := wantSameSurroundings(t, c)
	data := string(testfile.Random(5 << 20))
	r := withInput(t, c, data, "exec", app, "--", "sh", "-c", "cat; echo oops >&2; exit 7")
	wantBytes(t, r, 7, data)
	if r.Stderr != "oops\n" {
		t.Errorf("its standard error is %q", r.Stderr)
	}
	wantBytes(t, withInput(t, c, data, "exec", app, "--", "head", "-c", "3"), 0, data[:3])
	expect.Result(t, c.Run("exec", app, "--", "no-such-program"), 127, "no-such-program")
	expect.Result(t, c.Run("exec", app, "--", "sh", "-c", "kill -9 $$"), 137, "signal 9")

	unreadable, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0) // as nohup leaves it
	expect.NoError(t, err)
	defer unreadable.Close()
	cmd := c.Command("exec", app, "--", "sh", "-c", "cat; echo done")
	cmd.Stdin = unreadable
	wantBytes(t, cluster.Run(t, cmd), 0, "done\n")
}

func TestExecIsUnderTheContainersAccountAndMounts(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	dir, err := os.MkdirTemp("/tmp", "weft-test-") //nolint:usetesting // others cannot pass through that one
	expect.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c := cluster.Start(t, cluster.Options{Users: []string{"ann"}, NodeFlags: map[string][]string{"node0": {"--run-as", "submitter", "--dir", dir}}})
	admin := c.Config
	c.Config = c.UserConfig("ann")
	app, seen := wantSameSurroundings(t, c)
	c.Config = admin
	if strings.HasPrefix(seen, "uid=0") {
		t.Errorf("it ran as root: %s", seen)
	}
	script := `printf '#!/bin/sh\necho own\n' >"$TMPDIR/p"; chmod +x "$TMPDIR/p"; echo "$TMPDIR/p"`
	program := strings.TrimSpace(c.RunAs("ann", "exec", app, "--", "sh", "-c", script).Stdout)
	wantBytes(t, c.RunAs("ann", "exec", app, "--", program), 0, "own\n")
}

func TestExecCountsAgainstTheContainersMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := idle(c, "--memory", "32M")
	if r := c.Run("exec", app, "--", "sh", "-c", "dd if=/dev/zero bs=100M count=1 | sleep 600"); r.Status == 0 {
		t.Errorf("it succeeded: %+v", r)
	}
	if end := onlyEnd(t, c, app); end.ExitStatus != -104 {
		t.Errorf("it %v", end)
	}
}

func TestOnlyTheOwnerReachesInAndHistoryRecordsIt(t *testing.T) {
	t.Parallel()
	c, other := cluster.Shared(t), cluster.Shared(t)
	app := idle(c)
	container := firstContainer(t, c, app)
	for _, config := range []string{other.Config, c.Dir + "/client.yaml"} {
		expect.Result(t, c.Run("--config", config, "exec", app, "--", "true"), 1, "nobody else")
		stranger := cluster.ClientOf(t, config)
		_, execErr := stranger.Exec(t.Context(), container, []string{"true"}, client.Process{})
		_, attachErr := stranger.AttachProcess(t.Context(), container, client.Process{})
		_, portErr := stranger.DialPort(t.Context(), container, 80)
		for _, err := range []error{execErr, attachErr, portErr} {
			if !errors.Is(err, apierr.Forbidden) {
				t.Errorf("%s got %v", stranger.User(), err)
			}
		}
	}
	c.MustRun("exec", container.String(), "--", "echo", "secret")
	c.MustRun("exec", app, "--", "echo")
	c.Run("exec", app, "--", "touch", "go") // which may be cut short by what it does
	if end := onlyEnd(t, c, app); end.Execs != 3 || end.ExecPrograms != "echo,touch" || end.ExitStatus != 0 {
		t.Errorf("it %v", end)
	}
	if shown := c.MustRun("history", "show", app); !strings.Contains(shown, "3 execs: echo,touch") {
		t.Errorf("history shows\n%s", shown)
	}
	expect.Result(t, c.Run("exec", app, "--", "true"), 1, "has ended")
}

func TestExecChoosesAmongTasks(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := idle(c, "-n", "2")
	for _, task := range []string{"0", "1"} {
		wantBytes(t, c.Run("exec", app, "--task", task, "--", "printenv", "WEFT_TASK_INDEX"), 0, task+"\n")
	}
	expect.Result(t, c.Run("exec", app, "--", "true"), 1, "2 tasks running", "--task")
	expect.Result(t, c.Run("exec", app, "--task", "2", "--", "true"), 1, "no task 2")
	expect.Result(t, c.Run("exec", app), 2, "a command after --")
}

func pidOf(t *testing.T, printed string) int {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(printed))
	expect.NoError(t, err)
	return pid
}

func alive(t *testing.T, pid string) bool {
	t.Helper()
	process, err := ps.NewProcess(int32(pidOf(t, pid)))
	if err != nil {
		return false
	}
	states, err := process.Status()
	return err == nil && states[0] != ps.Zombie
}

func TestAnInterruptedExecIsHungUp(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := idle(c)
	run, _ := fed(t, c, "exec", app, "--", "sh", "-c", "echo $$; cat; touch whole")
	pid := awaitStdout(t, run, "\n")
	expect.NoError(t, run.Process.Signal(syscall.SIGINT))
	expect.Result(t, run.Result(), 1, "interrupted")
	cluster.Eventually(t, "it to end", func() bool { return !alive(t, pid) })
	wantBytes(t, c.Run("exec", app, "--", "ls"), 0, "")
}

func TestWhatExecLeavesEndsWithItsContainer(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"auto", "watch"} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			// With room for one task, later ones follow in the slot of the one before.
			c := cluster.Start(t, cluster.Options{Dev: true, VCores: "1", Env: []string{"WEFT_NODE_LIMITS=" + limits}})
			dir := t.TempDir()
			app := c.Detach("-n", "40", "--env", "D="+dir, "--", "sh", "-c",
				`ls -A . "$TMPDIR/" | grep left && exit 1; case $WEFT_TASK_INDEX in 20|21) until [ -e "$D/$WEFT_TASK_INDEX" ]; do sleep 0.02; done; esac`)
			daemon := c.MustRun("exec", app, "--task", "20", "--", "sh", "-c", `touch left "$TMPDIR/left"; setsid sleep 600 >/dev/null 2>&1 & echo $!`)
			run, _ := fed(t, c, "exec", app, "--task", "20", "--", "sh", "-c", "echo $$; exec env -i sleep 600")
			running := awaitStdout(t, run, "\n")
			testfile.Put(t, dir, "20", "")
			c.MustRun("exec", app, "--task", "21", "--", "true")
			if alive(t, daemon) || alive(t, running) {
				t.Errorf("process %s or %s has outlived its container", daemon, running)
			}
			expect.Result(t, run.Result(), 143, "its container is ending: its first process has exited")
			testfile.Put(t, dir, "21", "")
			expect.Result(t, c.Run("app", "attach", app), 0, "40 of 40 tasks succeeded")
		})
	}
}

func TestAUserHasABoundedNumberOfStreamsOnANode(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := startEcho(t, c)
	container, user := firstContainer(t, c, app), cluster.ClientOf(t, c.Config)
	forward := cluster.Background(t, c.Command("forward", app))
	address := awaitStdout(t, forward, "\n")
	var streams []*client.Stream
	cluster.Repeat(t, "64 streams", func() bool {
		for len(streams) < 64 {
			stream, err := user.DialPort(t.Context(), container, 0)
			if errors.Is(err, apierr.Limit) { // the one by which forward has asked for the port may still count
				return false
			}
			expect.NoError(t, err)
			t.Cleanup(func() { stream.Close() })
			streams = append(streams, stream)
		}
		return true
	})
	if _, err := user.DialPort(t.Context(), container, 0); !errors.Is(err, apierr.Limit) {
		t.Errorf("one more gave %v", err)
	}

	answer := make(chan string, 1)
	go func() {
		got, err := exchange(address, []byte("good"))
		answer <- fmt.Sprintf("%s %v", got, err)
	}()
	forward.AwaitStderr(t, "a connection waits")
	expect.NoError(t, streams[0].Close())
	if got := <-answer; got != "goodbye <nil>" {
		t.Errorf("the connection that waited got %q", got)
	}
}

func TestBadStreamsAreRefused(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	container, user := firstContainer(t, c, idle(c)), cluster.ClientOf(t, c.Config)
	refusal := func(_ io.Closer, err error) error { return err }
	for phrase, err := range map[string]error{
		"exec.command":  refusal(user.Exec(t.Context(), container, nil, client.Process{})),
		"NUL":           refusal(user.Exec(t.Context(), container, []string{"a\x00"}, client.Process{})),
		"WEFT_":         refusal(user.Exec(t.Context(), container, []string{"a"}, client.Process{Env: map[string]string{"WEFT_NODE": "b"}})),
		"patience_ms":   refusal(user.Exec(t.Context(), container, []string{"a"}, client.Process{Patience: 1e8})),
		"not attached":  refusal(user.AttachProcess(t.Context(), container, client.Process{})),
		"port: must be": refusal(user.DialPort(t.Context(), container, 70000)),
		"no WEFT_PORT":  refusal(user.DialPort(t.Context(), container, 0)),
	} {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want a refusal with %q", err, phrase)
		}
	}
}
