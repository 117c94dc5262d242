package cluster

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long anything is waited for. It is spent only by a test that fails.
const Patience = time.Minute

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int // -1 if a signal ended it
}

// Command returns a weft command that knows of no cluster, and has an empty home folder.
// If it is still running when the test ends or patience does, it is stopped.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return Program(t, Weft(t), args...)
}

// Program is [Command] for any program.
func Program(t testing.TB, path string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.SysProcAttr = environment(t), DiesWithParent()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// environment hides the clusters, and the NATS and AWS settings, of whoever runs the tests.
func environment(t testing.TB) []string {
	t.Helper()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		family, _, _ := strings.Cut(entry, "_")
		return slices.Contains([]string{"WEFT", "NATS", "XDG", "AWS"}, family)
	})
	home := t.TempDir()
	env = append(env, "HOME="+home, "XDG_CONFIG_HOME="+home+"/.config") // the nats CLI takes no notice of HOME
	env = append(env, "AWS_EC2_METADATA_DISABLED=true")                 // a process that lacks keys must not ask the machine for its own
	env = append(env, tuning...)
	// Tasks read and write tests' own files, and must be gone when a test ends.
	return append(env, "WEFT_NODE_RUN_AS=self", "WEFT_NODE_ON_STOP=kill", "WEFT_NODE_DISK_LIMIT=off", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	if strings.Contains(stderr.String(), raceReport) {
		t.Errorf("%s had a data race:\n%s", cmd, stderr.String())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Command returns a weft command that uses the cluster as its admin.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	c.t.Helper()
	cmd := Program(c.t, c.weft(), args...)
	cmd.Env = append(cmd.Env, "WEFT_CONFIG="+c.Config)
	return cmd
}

// RunAs runs weft as one of [Options.Users].
func (c *Cluster) RunAs(user string, args ...string) Result {
	c.t.Helper()
	return c.Run(append([]string{"--config", c.UserConfig(user)}, args...)...)
}

// Run runs weft as the admin.
func (c *Cluster) Run(args ...string) Result {
	c.t.Helper()
	return Run(c.t, c.Command(args...))
}

// MustRun runs weft as the admin, and returns its standard output. The test ends if it fails.
func (c *Cluster) MustRun(args ...string) string {
	c.t.Helper()
	result := c.Run(args...)
	if result.Status != 0 {
		c.t.Fatalf("weft %q: status %d\n%s%s", args, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Eventually waits until ok is true. The test ends if that takes too long, or if it fails meanwhile.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	poll(t, what, ok, 250*time.Millisecond)
}

// Repeat is [Eventually] for a step that itself brings the end nearer, and so is never taken less often.
func Repeat(t testing.TB, what string, step func() bool) {
	t.Helper()
	poll(t, what, step, 0)
}

func poll(t testing.TB, what string, ok func() bool, longestPause time.Duration) {
	t.Helper()
	failed := t.Failed()
	for began := time.Now(); ; {
		asked := time.Now()
		if ok() {
			return
		}
		if time.Since(began) > Patience || t.Failed() != failed {
			t.Fatalf("gave up waiting for %s", what)
		}
		// A costly check, such as one that runs weft, must not take a core from what it waits for.
		time.Sleep(max(10*time.Millisecond, min(8*time.Since(asked), time.Since(began)/2, longestPause)))
	}
}
