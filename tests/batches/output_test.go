package batches

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestResultsGoToFoldersNamedByColumn(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := testfile.MadeBy(t, `printf 'sample,group,note\nliver,a,\n"left lung",b,..\nskin,a,x\n' >sheet; mkdir linked elsewhere; ln -s ../elsewhere linked/b`)
	run := func(args ...string) cluster.Result { return cluster.RunIn(t, c, dir, nil, args...) }
	into := func(folder string) cluster.Result {
		return run("--each", "sheet", "--colsep", ",", "--header", "--output", "f", "--output-dir", folder, "--",
			"sh", "-c", `[ {#} != 1 -o -n "$FIXED" ] && echo {#} >f`)
	}
	expect.Result(t, into("out/{group}/{sample}"), 1, "2 files are in out,")
	first := cluster.NewestApp(t, c)
	expect.Result(t, run("--rerun-failed", first, "--env", "FIXED=1", "--output-dir", "out/{group}/{sample}"), 0)
	expect.Tree(t, dir+"/out", "a/liver/f=0 a/skin/f=2 b/left lung/f=1")
	rerun := cluster.NewestApp(t, c)
	c.MustRun("app", "fetch", first, dir+"/later/{#}-{sample}")
	c.MustRun("app", "fetch", rerun, dir+"/later/{#}-{sample}")
	expect.Tree(t, dir+"/later", "0-liver/f=0 1-left lung/f=1 2-skin/f=2")

	for folder, want := range map[string]string{
		"new/{group}":             "task 0 (liver,a,) and task 2 (skin,a,x) would share the folder",
		"new/{note}":              "has no value for {note}",
		"new/{smaple}":            "{smaple} is not a column",
		"linked/{group}/{sample}": "linked/b is in the way",
	} {
		expect.Result(t, into(folder), 2, want)
		expect.Result(t, c.Run("app", "fetch", first, dir+"/"+folder), 2, want)
	}
	expect.Result(t, into("out/{group}/{sample}"), 2, "out/a/liver is there already")
	if _, err := os.Lstat(dir + "/new"); err == nil || cluster.NewestApp(t, c) != rerun {
		t.Error("a run that was refused left a folder or an application")
	}
	expect.Tree(t, dir+"/elsewhere", "")
}

func TestOutputIsLabelledAndChosenByTask(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	result := c.Run("run", "-n", "3", "--retries", "1", "--label", "--", "sh", "-c", `printf 'a{#}\nb{#}'; echo oops{#} >&2; [ {#} != 1 ]`)
	expect.Result(t, result, 1, "0: oops0\n", "1: oops1\n")
	once := []string{"0: a0", "0: b0", "1: a1", "1: b1", "2: a2", "2: b2"}
	expect.Printed(t, result, once...)
	id := cluster.NewestApp(t, c)
	expect.Printed(t, c.Run("app", "attach", "--label", id), once...)
	expect.Printed(t, c.Run("logs", id, "--label"), slices.Insert(once, 3, "1: a1", "1: b1")...)
	for flags, want := range map[string]string{
		"--task 1": "a1\nb1a1\nb1", "--task 2 --task 0 -f": "a0\nb0a2\nb2", "--failed": "a1\nb1", "--failed -f --label": "1: a1\n1: b1\n",
	} {
		if got := c.MustRun(append([]string{"logs", id}, strings.Fields(flags)...)...); got != want {
			t.Errorf("%s gives %q, not %q", flags, got, want)
		}
	}
	if got := c.MustRun("logs", id, "--task", "2", "--label", "--json"); !strings.Contains(got, `"task":2`) {
		t.Errorf("got %s", got)
	}
	expect.Result(t, c.Run("logs", id, "--task", "3"), 1, "has no task 3")
	expect.Result(t, c.Run("logs", id, "--task", "1", "--failed"), 2)
	expect.Printed(t, c.Run("run", "--rerun-failed", id, "--label"), "1: a1", "1: b1")
	expect.Printed(t, c.Run("logs", cluster.NewestApp(t, c), "--failed", "--label"), "1: a1", "1: b1")
}

func TestLogsFollowOneTaskThroughItsTries(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := t.TempDir()
	id := c.Detach("-n", "2", "--vcores", "0.1", "--retries", "1", "--cwd", dir, "--", "sh", "-c",
		`[ {#} = 0 ] && echo other && exec sleep 600; [ -e go ] && exec echo second; echo first; until [ -e go ]; do sleep 0.05; done; exit 1`)
	follow := cluster.Background(t, c.Command("logs", "-f", "--task", "1", "--label", id))
	cluster.Eventually(t, "the first try's output", func() bool { return follow.SoFar().Stdout == "1: first\n" })
	testfile.Put(t, dir, "go", "")
	if got := follow.Result(); got.Status != 0 || got.Stdout != "1: first\n1: second\n" {
		t.Errorf("got %+v", got)
	}
}

func TestARunNamesTheProgramThatWasLeftHere(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := testfile.MadeBy(t, `printf '#!/bin/sh\nno-such-program\n' >job.sh; chmod +x job.sh`)
	run := func(args ...string) cluster.Result { return cluster.RunIn(t, c, dir, nil, args...) }
	expect.Result(t, run("./job.sh"), 1, "./job.sh is on this machine", "`--file job.sh`", "`--cwd .`")
	expect.Result(t, run("job.sh", "{#}"), 1, "run it as ./job.sh")
	expect.Result(t, run("sh", "job.sh"), 1, "such as job.sh", "--file", "--cwd")
	expect.Result(t, run("--detach", "./job.sh"), 0, "will not find it", "--file")
	for _, args := range [][]string{{"./other.sh"}, {"--file", "job.sh", "./job.sh"}, {"--cwd", ".", "./job.sh"}} {
		if got := run(args...); got.Status != 1 || strings.Contains(got.Stderr, "--cwd") {
			t.Errorf("%q gives %+v", args, got)
		}
	}
}
