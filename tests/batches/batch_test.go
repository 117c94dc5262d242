package batches

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func wantStates(t *testing.T, c *cluster.Cluster, want string, args ...string) {
	t.Helper()
	if got := cluster.TaskStates(t, c, args...); got != want {
		t.Errorf("got the tasks %s; want %s", got, want)
	}
}

func TestBatchSplitsColumns(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	list := testfile.Put(t, dir, "sweep.csv", "\ufeffrate,the name\r\n007,\"a, \"\"b\"\"\"\r\n,\r\n{2},$(false)\r\n")
	expect.Printed(t, c.Run("run", "--each", list, "--colsep", ",", "--header", "--", "sh", "-c", `echo "{#} ${1} ${2}" | awk '{print}'`, "sh", "{rate}", "{2}"),
		`0 007 a, "b"`, "1 {2} $(false)")
	expect.Printed(t, c.Run("run", "--each", testfile.Put(t, dir, "tabs", "a b\t\tc\n"), "--colsep", `\t`, "--", "printf", "[%s]"), "[a b][][c]")
	expect.Printed(t, c.Run("run", "-n", "2", "--", "echo", "{#}{}{1}"), "0{}{1}", "1{}{1}")

	plain := testfile.Put(t, dir, "plain", "rate,seed\n1,2 \n")
	expect.Result(t, c.Run("run", "--each", plain, "--", "echo", "{2}"), 0, `task 1, "1,2 ", has a space`, "{2} is passed on as it is", "--colsep")
	expect.Result(t, c.Run("run", "--each", plain, "--colsep", ",", "--", "echo", "${rate}", "{seed}"), 0, "{seed} is passed on as it is", "--header")

	for want, args := range map[string][]string{
		"{rat} is not a column":  {"--each", list, "--colsep", ",", "--header", "echo", "{rat}"},
		"{seed} is not a column": {"--each", testfile.Put(t, dir, "no rows", "rate\n"), "--colsep", ",", "--header", "echo", "{seed}"},
		"line 2 has 1 columns":   {"--each", testfile.Put(t, dir, "ragged", "a,b\nc\n"), "--colsep", ",", "echo"},
		"one character":          {"--each", list, "--colsep", ",,", "echo"},
		"--header names":         {"--each", list, "--header", "echo"},
		"give one with --each":   {"--colsep", ",", "echo"},
		"cannot go with --gang":  {"--gang", "--max-running", "1", "echo"},
		"give none":              {"--rerun-failed", cluster.NewestApp(t, c), "echo"},
	} {
		expect.Result(t, c.Run(append([]string{"run"}, args...)...), 2, want)
	}
}

func TestBatchGivesEachTaskTheFileThatItsLineNames(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Users: []string{"ann"}})
	dir := t.TempDir()
	run := func(args ...string) cluster.Result {
		cmd := c.Command(append([]string{"run"}, args...)...)
		cmd.Dir = dir
		return cluster.Run(t, cmd)
	}
	if err := os.Mkdir(filepath.Join(dir, "a b"), 0o700); err != nil {
		t.Fatal(err)
	}
	testfile.Put(t, dir, "-{}'", "good 0")
	testfile.Put(t, dir, "a b/new\nliné", "bad 1")
	testfile.Put(t, dir, "c", "bad 2")
	list := testfile.Put(t, dir, "list", "-{}'\x00./a b/new\nliné\x00c\x00")
	expect.Printed(t, run("--config", c.UserConfig("ann"), "--each", list, "-0", "--file", "{}", "--env", "WANT=good", "--",
		"sh", "-c", `test $(find . -type f -exec echo x \; | wc -l) = 1 && grep -e "$WANT" -- "$1"`, "sh"), "good 0")

	// An admin's reruns have the stored inputs, until they are asked to read them again.
	testfile.Put(t, dir, "c", "good 2")
	expect.Printed(t, run("--rerun-failed", cluster.NewestApp(t, c), "--env", "WANT=1\\|good"), "bad 1")
	expect.Printed(t, run("--rerun-failed", cluster.NewestApp(t, c), "--file", "{}"), "good 2")

	expect.Result(t, run("--each", list, "--null", "--", "cat", "--"), 1, "add --file {}")
	for want, args := range map[string][]string{
		"outside a task's folder": {"--each", testfile.Put(t, dir, "absolute", list)},
		"cannot be uploaded":      {"--each", testfile.Put(t, dir, "missing", "d")},
		"list only files":         {"--each", testfile.Put(t, dir, "folder", "a b")},
		"needs a list of paths":   {"-n", "2"},
		"would take the place":    {"--each", list, "--null", "--file", "c"},
		"cannot go with --gang":   {"--each", list, "--null", "--gang"},
		"can have 10000 tasks":    {"--each", testfile.Put(t, dir, "long", strings.Repeat("c\n", 10_001))},
		"or --null":               {"--each", list},
		"leave out --null":        {"--each", testfile.Put(t, dir, "lines", "c\n"), "--null"},
	} {
		expect.Result(t, run(append(args, "--file", "{}", "true")...), 2, want)
	}
}

func TestBatchIsListedAndRerunByItsOwnerAndAdmins(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Users: []string{"ann", "bob"}})
	dir := t.TempDir()
	script := testfile.Put(t, dir, "job", "#!/bin/sh\necho $WEFT_TASK_INDEX $1 $2 $KEPT; [ $2 -le $LEVEL ] || exit 9\n")
	list := testfile.Put(t, dir, "list", "name;level\na;0\nb;1\nc;0\nd;2\n")
	result := c.RunAs("ann", "run", "--each", list, "--colsep", ";", "--header", "--file", script, "--retries", "1", "--name", "sweep",
		"--env", "LEVEL=0", "--env", "KEPT=k", "--", "./job", "{#}{name}", "{level}")
	first := cluster.NewestApp(t, c)
	expect.Result(t, result, 1, "weft run --rerun-failed "+first)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	wantStates(t, c, "0 SUCCEEDED 1, 1 FAILED 2, 2 SUCCEEDED 1, 3 FAILED 2", first)
	task := cluster.ReportOf[[]cluster.BatchTask](t, c, "app", "tasks", "--failed", first)[1]
	if task.Line != "d;2" || task.Node != c.Nodes[0] || *task.ExitStatus != 9 || c.MustRun("logs", task.Container) != "3 3d 2 k\n" {
		t.Errorf("got %+v", task)
	}
	for _, args := range [][]string{{"app", "tasks", first}, {"app", "attach", first}, {"run", "--rerun-failed", first}} {
		if got := c.RunAs("bob", args...); got.Status != 1 || got.Stdout != "" {
			t.Errorf("another user's %q gives %+v", args, got)
		}
	}

	result = c.RunAs("ann", "run", "--rerun-failed", first, "--env", "LEVEL=1", "--memory", "300M")
	expect.Result(t, result, 1, "2 failed, and 0 did not finish", "task 3 (d;2) failed", "after 2 tries")
	expect.Printed(t, result, "1 1b 1 k", "3 3d 2 k")
	result = c.Run("run", "--rerun-failed", cluster.NewestApp(t, c), "--env", "LEVEL=2")
	expect.Result(t, result, 0, "1 of 1 tasks")
	expect.Printed(t, result, "3 3d 2 k")
	third := cluster.NewestApp(t, c)
	if shown := c.MustRun("history", "show", "--json", third); !strings.Contains(shown, `"memory_mib": 300`) || !strings.Contains(shown, `"sweep"`) {
		t.Errorf("the rerun of a rerun lost its settings: %s", shown)
	}
	expect.Result(t, c.Run("run", "--rerun-failed", third), 0, "nothing to run")
}

func TestBatchFailsFastAndItsRerunFinishesTheRest(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	expect.Result(t, c.Run("run", "-n", "4", "--max-running", "2", "--fail-fast", "--retries", "1", "--", "sh", "-c",
		`[ "$FIXED" ] && exec echo {#}; [ {#} = 1 ] || exec sleep 600; exit 1`), 1, "task 1 failed, and --fail-fast", "1 failed, 3 did not finish")
	id := cluster.NewestApp(t, c)
	wantStates(t, c, "0 UNFINISHED 1, 1 FAILED 2, 2 UNFINISHED 0, 3 UNFINISHED 0", "--failed", id)
	result := c.Run("run", "--rerun-failed", id, "--env", "FIXED=1")
	expect.Result(t, result, 0, "1 failed, and 3 did not finish")
	expect.Printed(t, result, "0", "1", "2", "3")
}

func TestBatchAttachResumesAndCtrlCLeavesItRunning(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	id := c.Detach("-n", "2", "--cwd", dir, "--", "sh", "-c", `echo {#}; until [ {#} = 0 -o -e go ]; do sleep 0.05; done`)
	attach := func() cluster.Started {
		run := cluster.Background(t, c.Command("app", "attach", id))
		cluster.Eventually(t, "the first task's output", func() bool { return run.SoFar().Stdout == "0\n" })
		return run
	}
	run := attach()
	_ = run.Process.Signal(syscall.SIGINT)
	expect.Result(t, run.Result(), 1, "left as it is")
	wantStates(t, c, "0 SUCCEEDED 1, 1 RUNNING 1", id)
	expect.Result(t, c.Run("run", "--rerun-failed", id), 1, "has not ended")

	run = attach()
	testfile.Put(t, dir, "go", "")
	result := run.Result()
	expect.Result(t, result, 0, "2 of 2 tasks succeeded")
	expect.Printed(t, result, "0", "1")
	expect.Result(t, c.Run("app", "tasks", stage.NewAsker(t, c).Attempt.App.String()), 1, "has no list of tasks")
	expect.Result(t, c.Run("run", "--after-each", "999999", "true"), 1, "weft: --after-each: there is no application ")
	expect.Result(t, c.Run("logs", "999999"), 1, "weft: there is no application ")
}

func TestBatchGangKnowsItsPeersAndOutlivesItsMaster(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	dir := t.TempDir()
	id := c.Detach("--gang", "-n", "3", "--cwd", dir, "--", "sh", "-c",
		`echo {#} $WEFT_GANG_RANK $WEFT_GANG_SIZE $WEFT_GANG_HOSTS; mkdir once{#} || exit; until [ -e go ]; do sleep 0.05; done`)
	for rank := range 3 {
		testfile.Await(t, dir, fmt.Sprint("once", rank))
	}
	c.MustRun("app", "fail-attempt", id)
	testfile.Put(t, dir, "go", "")
	result := c.Run("app", "attach", id)
	const hosts = "localhost,localhost,localhost"
	expect.Result(t, result, 0, "3 of 3")
	expect.Printed(t, result, "0 0 3 "+hosts, "1 1 3 "+hosts, "2 2 3 "+hosts)
	expect.Result(t, c.Run("run", "--gang", "-n", "100", "--", "true"), 1, "of the gang's 100")
}

func TestBatchGangFailsAsOne(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	result := c.Run("run", "--gang", "-n", "3", "--retries", "1", "--", "sh", "-c", `[ "$FIXED" ] && exec echo {#}; [ {#} = 1 ] || exec sleep 600; exit 4`)
	expect.Result(t, result, 1, "task 1 failed with exit status 4", "after 2 tries", "so its whole gang failed")
	id := cluster.NewestApp(t, c)
	wantStates(t, c, "0 STOPPED 2, 1 FAILED 2, 2 STOPPED 2", id)
	expect.Printed(t, c.Run("run", "--rerun-failed", id, "--env", "FIXED=1"), "0", "1", "2")
}

func TestBatchLosesNoRetryWithANode(t *testing.T) {
	t.Parallel()
	lose := func(c *cluster.Cluster, node string) { c.Kill(node) }
	drain := func(c *cluster.Cluster, node string) { c.MustRun("node", "drain", "--timeout", "100ms", node) }
	for name, test := range map[string]struct {
		flag      string
		take      func(c *cluster.Cluster, node string)
		peerFails bool // before the node is known to be lost
	}{
		"lost":               {"--fail-fast", lose, false},
		"drained":            {"--fail-fast", drain, false},
		"gang lost":          {"--gang", lose, false},
		"gang drained":       {"--gang", drain, false},
		"gang misses a peer": {"--gang", lose, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// To lose a node takes a process of its own.
			c := cluster.Start(t, cluster.Options{Dev: strings.HasSuffix(name, "drained"), Nodes: 3, VCores: "1.5", NodeExpiry: 3 * time.Second})
			dir := t.TempDir()
			id := c.Detach(test.flag, "-n", "2", "--cwd", dir, "--", "sh", "-c",
				`touch on-$WEFT_NODE; until [ -e go ]; do rm fail-$WEFT_NODE && exit 1; sleep 0.05; done 2>/dev/null`)
			tasks := func() []cluster.BatchTask { return cluster.ReportOf[[]cluster.BatchTask](t, c, "app", "tasks", id) }
			cluster.Eventually(t, "both tasks", func() bool { return cluster.TaskStates(t, c, id) == "0 RUNNING 1, 1 RUNNING 1" })
			first := tasks()
			testfile.Await(t, dir, "on-"+first[0].Node)
			testfile.Await(t, dir, "on-"+first[1].Node)
			test.take(c, first[0].Node)
			if test.peerFails {
				testfile.Put(t, dir, "fail-"+first[1].Node, "")
			}
			cluster.Eventually(t, "the task on another node", func() bool { return tasks()[0].Node != first[0].Node })
			testfile.Put(t, dir, "go", "")
			expect.Result(t, c.Run("app", "attach", id), 0, "2 of 2 tasks succeeded")
			wantStates(t, c, "0 SUCCEEDED 1, 1 SUCCEEDED 1", id)
		})
	}
}

func TestBatchGangLosesNoRetryToABrokenNode(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "node")
	c := cluster.Start(t, cluster.Options{Nodes: 3, NodeFlags: map[string][]string{"node1": {"--dir", dir, "--attribute", "k=v"}, "node2": {"--attribute", "k=v"}}})
	if err := os.Rename(filepath.Join(dir, "containers"), filepath.Join(dir, "away")); err != nil {
		t.Fatal(err)
	}
	expect.Result(t, c.Run("run", "--gang", "-n", "4", "--constraint", "k=v", "--", "true"), 0, "4 of 4 tasks succeeded")
	if shown := c.MustRun("history", "show", "--json", cluster.NewestApp(t, c)); !strings.Contains(shown, `"exit_status": -101`) {
		t.Errorf("no member met the broken node: %s", shown)
	}
}

func TestBatchGangLosesNoRetryToPreemption(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "4", Queues: cluster.TwoHalves + "preemption_grace: " + cluster.Grace.String()})
	dir := t.TempDir()
	id := c.Detach(append([]string{"--gang", "--queue", "a", "-n", "4", "--cwd", dir}, cluster.UntilGo...)...)
	cluster.Eventually(t, "the gang", func() bool { return strings.Count(cluster.TaskStates(t, c, id), "RUNNING") == 4 })
	c.MustRun("run", "--queue", "b", "--", "true")
	testfile.Put(t, dir, "go", "")
	expect.Result(t, c.Run("app", "attach", id), 0, "4 of 4 tasks succeeded, 1 preempted")
}

func TestBatchSweepRunsEachPointOnceThoughItsMasterDies(t *testing.T) {
	cluster.Slow(t, "it runs 2,000 tasks")
	t.Parallel()
	const points = 2000 // several asks and checkpoints on each side of the death
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	dir := t.TempDir()
	list, want := []string{"seed,rate"}, []string{}
	for i := range points {
		list, want = append(list, fmt.Sprintf(`%d,"%[1]d,5"`, i)), append(want, fmt.Sprintf("%d %[1]d,5", i))
	}
	id := c.Detach("--each", testfile.Put(t, dir, "sweep.csv", strings.Join(list, "\r\n")), "--colsep", ",", "--header", "--cwd", dir, "--",
		"sh", "-c", `mkdir $1 || exit; until [ $1 -lt 1000 -o -e go ]; do : >halfway; sleep 0.05; done; echo {#} $2; [ $1 != 7 ]`, "sh", "{seed}", "{rate}")
	testfile.Await(t, dir, "halfway")
	c.MustRun("app", "fail-attempt", id)
	testfile.Put(t, dir, "go", "")
	result := c.Run("app", "attach", id)
	expect.Result(t, result, 1, "FAILED: 1 of 2000 tasks failed")
	slices.Sort(want)
	expect.Printed(t, result, want...)
	wantStates(t, c, "7 FAILED 1", "--failed", id)
}

func TestBatchThatWasKilledIsRerun(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	id := c.Detach("-n", "3", "--max-running", "1", "--", "sh", "-c", `[ {#} = 0 -o "$FIXED" ] && exec echo {#}; exec sleep 600`)
	cluster.Eventually(t, "the second task", func() bool { return cluster.TaskStates(t, c, id) == "0 SUCCEEDED 1, 1 RUNNING 1, 2 WAITING 0" })
	c.MustRun("app", "kill", id)
	expect.Result(t, c.Run("app", "attach", id), 1, "2 did not finish", "weft run --rerun-failed "+id)
	expect.Printed(t, c.Run("run", "--rerun-failed", id, "--env", "FIXED=1"), "1", "2")
}

func TestBatchSaysWhenFarMoreWasAskedForThanUsed(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	expect.Result(t, c.Run("run", "--memory", "8G", "--vcores", "8", "--", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=104857600 count=1; sleep 1"),
		0, "asked for 8 GiB of memory", "--memory ", "asked for --vcores 8")
	if got := c.Run("run", "--", "true"); strings.Contains(got.Stderr, "asked for") {
		t.Errorf("a short run of the default size gets advice: %s", got.Stderr)
	}
}
