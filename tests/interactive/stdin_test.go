package interactive

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestATaskReadsStandardInput(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	data, results := string(testfile.Random(5<<20)), t.TempDir()
	wantBytes(t, withInput(t, c, data, "run", "--stdin", "--output", "copy", "--output-dir", results, "--", "tee", "copy"), 0, data)
	if testfile.Text(t, filepath.Join(results, "0", "copy")) != data {
		t.Error("its result is not its input")
	}
	expect.Result(t, withInput(t, c, "", "run", "--stdin", "--", "sh", "-c", "echo why >&2; exit 3"), 1, "why\n", "exit status 3", " --stdin\n")
	expect.Result(t, c.Run("run", "--rerun-failed", cluster.NewestApp(t, c)), 2, "add --stdin")
	expect.Result(t, withInput(t, c, "", "run", "--stdin", "--", "no-such-program"), 1, "127")
	wantBytes(t, withInput(t, c, "ignored", "run", "--", "cat"), 0, "")
}

func TestItsOutputIsPrintedAsItComes(t *testing.T) {
	t.Parallel()
	run, input := fed(t, cluster.Shared(t), "run", "--stdin", "--", "cat")
	for _, word := range []string{"one", "two"} {
		_, err := input.WriteString(word)
		expect.NoError(t, err)
		awaitStdout(t, run, word)
	}
	expect.NoError(t, input.Close())
	wantBytes(t, run.Result(), 0, "onetwo")
}

func TestStdinRefusesWhatWouldNeedItTwice(t *testing.T) {
	t.Parallel()
	for phrase, flags := range map[string][]string{
		"--detach": {"--detach"}, "--retries": {"--retries", "1"}, "single task": {"-n", "2"}, "no gang": {"--gang"}, "--each -": {"--each", "-"},
	} {
		expect.Exit(t, 2, phrase, append(append([]string{"run", "--stdin"}, flags...), "--", "cat")...)
	}
}

func TestATaskWithInputIsNotRunAgain(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Queues: cluster.TwoHalves + "preemption_grace: 100ms"})
	start := func() (cluster.Started, string) {
		run, _ := fed(t, c, "run", "--stdin", "--queue", "a", "--vcores", "2", "--", "sh", "-c", "echo $PPID; cat")
		return run, awaitStdout(t, run, "\n")
	}
	run, _ := start()
	app := cluster.NewestApp(t, c)
	c.MustRun("run", "--queue", "b", "--", "true")
	expect.Result(t, run.Result(), 1, "-102")
	onlyEnd(t, c, app)

	run, keeper := start()
	app = cluster.NewestApp(t, c)
	c.MustRun("exec", app, "--", "true")
	expect.NoError(t, syscall.Kill(pidOf(t, keeper), syscall.SIGKILL))
	expect.Result(t, run.Result(), 1, "-100")
	if end := onlyEnd(t, c, app); end.Execs != 1 {
		t.Errorf("a container that was lost has %d execs in history, want 1", end.Execs)
	}
}
