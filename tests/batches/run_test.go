package batches

import (
	"fmt"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestRunEachPassesLinesThroughUntouched(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	lines := []string{
		"two  words", ` "double" 'single' `, "$(touch " + dir + "/ran)", "`false`; * $HOME \\n", "naïve 日本語", "latin\xe9", "-n", "{}", "\t",
	}
	list := testfile.Put(t, dir, "list", "\ufeff"+strings.Join(lines, "\r\n\r\n"))
	for format, command := range map[string][]string{
		"[%s]":         {"printf", `[%s]\n`},
		"[%s][a%[1]s]": {"printf", `[%s][%s]\n`, "{}", "a{}"},
	} {
		var want []string
		for _, line := range lines {
			want = append(want, fmt.Sprintf(format, line))
		}
		slices.Sort(want)
		if got := expect.SortedLines(c.MustRun(append([]string{"run", "--each", list, "--"}, command...)...)); !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("a shell saw a line")
	}

	expect.Result(t, c.Run("run", "--each", list, "--", "true"), 0, `task 8 looks empty but is "\t"`)

	empty := c.Command("run", "--each", "-", "--", "false")
	empty.Stdin = strings.NewReader("\r\n\n")
	expect.Result(t, cluster.Run(t, empty), 0, "no tasks")
}

func TestRunGivesTasksWhatWasAskedAndNoMore(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	script := testfile.Put(t, dir, "my task", "#!/bin/sh\nprintf '<%s>' \"$@\" \"$GIVEN\" \"$COPIED\" \"${SECRET-unset}\" \"$(ls)\"\n")
	run := func(args ...string) string {
		cmd := c.Command(append([]string{"run"}, args...)...)
		cmd.Env = append(cmd.Env, "COPIED=caf\xe9", "SECRET=s")
		result := cluster.Run(t, cmd)
		expect.Result(t, result, 0)
		return result.Stdout
	}
	got := run("--file", script, "--env", "GIVEN=a,b=\nc", "--env", "COPIED", "--", "./my task", "a b", "", "$HOME", `"q"`, "it's", "*", "x;y")
	if want := "<a b><><$HOME><\"q\"><it's><*><x;y><a,b=\nc><caf\xe9><unset><my task>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := run("--env-all", "--cwd", dir, "--", script), "<><caf\xe9><s><my task>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunPrintsEachTasksOutputInOnePiece(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	const each = 700_000 // more than a chunk
	result := c.Run("run", "-n", "4", "--", "sh", "-c", fmt.Sprintf("head -c %d /dev/zero | tr '\\0' $WEFT_TASK_INDEX; echo warning$WEFT_TASK_INDEX >&2", each))
	expect.Result(t, result, 0, "warning0\n", "warning3\n", "4 of 4 tasks succeeded")
	for task := range 4 {
		if len(result.Stdout) != 4*each || !strings.Contains(result.Stdout, strings.Repeat(strconv.Itoa(task), each)) {
			t.Fatalf("the output of task %d is not whole, in %d bytes", task, len(result.Stdout))
		}
	}
}

func TestRunRetriesAndNamesFailures(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	dir := t.TempDir()
	list := testfile.Put(t, dir, "list", "good\nflaky\nbad\x1b[2J\n")
	result := c.Run("run", "--each", list, "--retries", "2", "--cwd", dir, "--", "sh", "-c", `
		echo >>tries$WEFT_TASK_INDEX; try=$(($(wc -l <tries$WEFT_TASK_INDEX))); echo $WEFT_TASK_INDEX try $try
		case $0 in good) ;; flaky) [ $try = 2 ] ;; *) exit 7 ;; esac`)
	expect.Result(t, result, 1, `task 2 ("bad\x1b[2J") failed with exit status 7 on node0 after 3 tries`, "2 of 3 tasks succeeded, 1 failed")
	if got := expect.SortedLines(result.Stdout); !slices.Equal(got, []string{"0 try 1", "1 try 2", "2 try 3"}) {
		t.Errorf("got %q", got)
	}
	expect.Result(t, c.Run("run", "--", "no-such-program"), 1, "exit status 127", "no-such-program")
	expect.Result(t, c.Run("run", "--memory", "20G", "--", "true"), 1, "cannot be placed", "memory", "16 GiB", "1 did not finish")
	expect.Result(t, c.Run("run", "--resource", "gpu=1", "--", "true"), 1, "no node has ever had", "gpu")
}

func TestRunGoesOnWhenItsMasterFails(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	// Task 280 holds the run open until the test lets it go, by when the master has committed a checkpoint.
	run := cluster.Background(t, c.Command("run", "-n", "300", "--cwd", dir, "--", "sh", "-c", `
		echo $WEFT_TASK_INDEX | tee -a ran
		if [ $WEFT_TASK_INDEX = 280 ]; then touch held; until [ -e go ]; do sleep 0.05; done; fi`))
	testfile.Await(t, dir, "held")
	id := cluster.NewestApp(t, c)
	c.MustRun("app", "fail-attempt", id)
	testfile.Put(t, dir, "go", "")
	result := run.Result()
	expect.Result(t, result, 0, "300 of 300")
	ran, _ := os.ReadFile(filepath.Join(dir, "ran"))
	if got := expect.SortedLines(string(ran)); len(got) != 300 || len(slices.Compact(got)) != 300 || !slices.Equal(got, expect.SortedLines(result.Stdout)) {
		t.Errorf("tasks did not each run and print once: %q", got)
	}
	if app := cluster.ReportOf[client.App](t, c, "app", "show", id); len(app.Attempts) != 2 {
		t.Errorf("got %+v", app)
	}
}

func TestRunIsKilledByCtrlCAndOutlivesAHangUp(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		dir := t.TempDir()
		run := cluster.Background(t, c.Command("run", "--cwd", dir, "--", "sh", "-c", "touch started; exec sleep 600"))
		testfile.Await(t, dir, "started")
		run.AwaitStderr(t, "submitted application_") // until it knows that, a hang-up withdraws the submission
		if signal == syscall.SIGHUP && ossignal.Ignored(signal) {
			t.Skip("the tests run under nohup")
		}
		_ = run.Process.Signal(signal)
		result := run.Result()
		app := cluster.ReportOf[client.App](t, c, "app", "show", cluster.NewestApp(t, c))
		if want := []status.App{status.AppKilled, status.AppRunning}[i]; app.State != want || result.Status == 0 {
			t.Errorf("after %v: %+v, and %+v", signal, app, result)
		}
	}
}

func TestCtrlCKillsAnApplicationWhoseSubmissionIsUnanswered(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	file := testfile.Put(t, t.TempDir(), "app.yaml", "master: {command: [sleep, '600']}\n")
	core := c.Core()
	stored := func() uint64 {
		stream, err := core.Stream(t.Context(), "WEFT_COMMANDS")
		if err != nil {
			t.Fatal(err)
		}
		return stream.CachedInfo().State.LastSeq
	}
	for i, args := range [][]string{
		{"submit", "--unmanaged", file, "--", "sleep", "600"},
		{"submit", file},
		{"run", "--", "sleep", "600"},
	} {
		c.Signal(cluster.Scheduler, syscall.SIGSTOP)
		before := stored()
		run := cluster.Background(t, c.Command(args...))
		cluster.Eventually(t, "the stored submission", func() bool { return stored() > before })
		_ = run.Process.Signal(syscall.SIGINT)
		cluster.Eventually(t, "a word on the interrupt", func() bool { return run.SoFar().Stderr != "" })
		c.Signal(cluster.Scheduler, syscall.SIGCONT)
		expect.Result(t, run.Result(), 1, "KILLED")
		if apps := cluster.ReportOf[[]client.AppSummary](t, c, "app", "list"); len(apps) != i+1 || apps[i].State != status.AppKilled {
			t.Errorf("after weft %q: %+v", args, apps)
		}
	}
}

func TestRunSaysWhyNothingStarts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "1G"})
	cluster.AwaitRunning(t, c, c.Detach("--memory", "256M", "--", "sleep", "600"), 1)
	run := cluster.Background(t, c.Command("run", "--", "true"))
	cluster.Eventually(t, "the reason", func() bool { return strings.Contains(run.SoFar().Stderr, "waiting for room for its tasks") })
	_ = run.Process.Signal(syscall.SIGINT)
	expect.Result(t, run.Result(), 1, "most free 768 MiB, asked 1 GiB", "KILLED")
}

func TestRunLocalUsesThisFolderAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, tmp := t.TempDir(), t.TempDir()
	testfile.Put(t, dir, "here", "found ")
	local := func(script string) *exec.Cmd {
		cmd := cluster.Command(t, "run", "--local", "-n", "3", "--", "sh", "-c", script)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "TMPDIR="+tmp, "MINE=mine")
		return cmd
	}
	result := cluster.Run(t, local(`echo $(cat here) $MINE $WEFT_TASK_INDEX`))
	if got := expect.SortedLines(result.Stdout); result.Status != 0 || !slices.Equal(got, []string{"found mine 0", "found mine 1", "found mine 2"}) {
		t.Errorf("got %+v", result)
	}

	run := cluster.Background(t, local("touch started; exec sleep 600"))
	testfile.Await(t, dir, "started")
	_ = run.Process.Signal(syscall.SIGINT)
	expect.Result(t, run.Result(), 1, "KILLED")
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestArgumentsAndOutputOutlastARetryAndRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: cluster.ShortLease})
	dir := t.TempDir()
	script := testfile.Put(t, dir, "my task", `#!/bin/sh
printf '<%s>' "$@" "$GIVEN"
cd "${0%/*}"
[ -e go ] && exit
until [ -e go ]; do sleep 0.05; done
exit 1`)
	id := c.Detach("--retries", "1", "--env", "GIVEN=a\nb", "--", script, "a b", "", "$HOME", `"q"`, "it's", "*", "x;y")
	const once = "<a b><><$HOME><\"q\"><it's><*><x;y><a\nb>"
	cluster.Eventually(t, "live output", func() bool { return strings.Contains(c.Run("logs", id).Stdout, once) })

	c.MustRun("app", "fail-attempt", id)
	c.Restart(cluster.Scheduler, "node0")
	testfile.Put(t, dir, "go", "")
	c.MustRun("app", "wait", id)
	if got := c.MustRun("logs", id); strings.Count(got, once) != 2 {
		t.Errorf("got %q, want %q twice", got, once)
	}
}
