package batches

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// lab is a user's folder, in which each task notes that it has run.
type lab struct {
	*cluster.Cluster
	t   *testing.T
	dir string
}

func newLab(t *testing.T) lab {
	t.Helper()
	t.Parallel()
	return lab{cluster.Shared(t), t, t.TempDir()}
}

func (l lab) run(args ...string) cluster.Result {
	return cluster.RunIn(l.t, l.Cluster, l.dir, nil, args...)
}

// stage submits a script. A task fails while the folder has a file such as fail-NAME-INDEX, and waits while it has hold-NAME-INDEX.
func (l lab) stage(name, script string, flags ...string) string {
	l.t.Helper()
	const start = `echo ${STAGE}{#} >>"$LAB/ran"; while [ -e "$LAB/hold-$STAGE-{#}" ]; do sleep 0.05; done; [ ! -e "$LAB/fail-$STAGE-{#}" ]; `
	got := l.run(slices.Concat([]string{"--detach", "--name", name, "--memory", "64M", "--vcores", "0.1", "--env", "STAGE=" + name, "--env", "LAB=" + l.dir},
		flags, []string{"--", "sh", "-ec", start + script, "sh"})...)
	if got.Status != 0 {
		l.t.Fatalf("stage %s: %+v", name, got)
	}
	return strings.TrimSpace(got.Stdout)
}

func (l lab) touch(names ...string) {
	for _, name := range names {
		testfile.Put(l.t, l.dir, name, "")
	}
}

func (l lab) remove(names ...string) {
	for _, name := range names {
		expect.NoError(l.t, os.Remove(l.dir+"/"+name))
	}
}

// wantRan waits for all of the user's applications, and checks which tasks have run since it was last called.
func (l lab) wantRan(want string) {
	l.t.Helper()
	for _, app := range l.apps() {
		l.Run("app", "wait", app.ID.String())
	}
	ran, _ := os.ReadFile(l.dir + "/ran")
	if got := strings.Join(expect.SortedLines(string(ran)), " "); got != want {
		l.t.Fatalf("these ran: %q, and not %q", got, want)
	}
	l.touch("ran")
}

func (l lab) apps() []client.AppSummary {
	return cluster.ReportOf[[]client.AppSummary](l.t, l.Cluster, "app", "list", "--mine")
}

func (l lab) wantOut(args []string, phrases ...string) {
	l.t.Helper()
	got := l.MustRun(args...)
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			l.t.Errorf("weft %q lacks %q:\n%s", args, phrase, got)
		}
	}
}

func number(id string) string { return id[strings.LastIndex(id, "_")+1:] }

func TestThreeStagesOverASheetAreRerunWithACorrectedOne(t *testing.T) {
	l := newLab(t)
	testfile.Put(t, l.dir, "samples.csv", "sample,reads\nliver,10\nlung,bad\nskin,30\n")
	l.touch("hold-align-0")
	align := l.stage("align", `[ {reads} != bad ]; echo {reads} >{sample}.bam`, "--each", "samples.csv", "--colsep", ",", "--header", "--output", "*.bam")
	call := l.stage("call", `echo $# {#} {reads} $(cat in/{sample}.bam) >vcf`, "--after-each", number(align), "--input-from", align, "--output", "vcf")
	merge := l.stage("merge", `cat in/*/vcf | tr '\n' ';' >all`, "--input-from", call, "--output", "all")

	sorted := testfile.Put(t, l.dir, "sorted.csv", "sample,ref\nliver,a\nskin,b\nlung,c\n")
	expect.Result(t, l.run("--each", sorted, "--colsep", ",", "--header", "--after-each", align, "true"), 2, "task 1 (skin) would follow its task 1 (lung)")

	l.wantOut([]string{"app", "tasks", call}, "waits for task 0 of "+align)
	l.wantOut([]string{"app", "show", call}, "each task of "+align)
	l.wantOut([]string{"app", "list", "--mine"}, "waits for "+call+" to succeed")
	l.remove("hold-align-0")
	l.wantRan("align0 align1 align2 call0 call2")
	expect.Result(t, l.Run("app", "attach", call), 1, "task 1 (lung,bad) was skipped", "task 1 of "+align, "2 of 3 tasks succeeded, 1 skipped", "--rerun-failed "+align)
	expect.Result(t, l.Run("app", "wait", merge), 1, "task 1 of "+align)
	expect.Result(t, l.Run("app", "attach", merge), 1, "task 1 of "+align)
	for _, id := range []string{call, merge} {
		l.wantOut([]string{"app", "tasks", "--failed", id}, "task 1 of "+align)
	}
	expect.Result(t, l.run("--rerun-failed", merge), 1, "task 1 (lung,bad) of "+align, "weft run --rerun-failed "+align)

	for want, sheet := range map[string]string{
		"none for task 1 (lung,bad)": "sample,reads\nliver,10\nskin,30\n",
		"rows have moved":            "sample,reads\nliver,10\nskin,30\nlungs,20\n",
		"keep the header":            "liver,10\nlung,20\nskin,30\n",
	} {
		expect.Result(t, l.run("--rerun-failed", align, "--each", testfile.Put(t, l.dir, "wrong.csv", sheet)), 2, want)
	}

	// It has been sorted, and saved by a spreadsheet. Skin had succeeded, with the wrong reads.
	testfile.Put(t, l.dir, "fixed.csv", "\ufeffReads;note;sample\r\n40;;heart\r\n10;fine;\"liver\"\r\n20;;lung\r\n31;;skin\r\n")
	got := l.run("--rerun-failed", align, "--each", "fixed.csv", "--colsep", ";", "--memory", "128M", "--detach")
	expect.Result(t, got, 0, "2 with a changed row, 1 new", `task 2 changes from "skin,30" to "skin,31"`, `no columns ["note"]`)
	again := strings.Fields(got.Stdout)
	if len(again) != 3 {
		t.Fatalf("got %+v", got)
	}
	l.wantRan("align1 align2 align3 call1 call2 call3 merge0")
	l.MustRun("app", "wait", again[2])
	l.wantOut([]string{"history", "show", "--json", again[0]}, `"memory_mib": 128`)
	l.wantOut([]string{"history", "show", "--json", again[1]}, `"memory_mib": 64`)

	l.MustRun("app", "fetch", "--latest", call, l.dir+"/out/{sample}")
	expect.Tree(t, l.dir+"/out", "heart/vcf=0 3 40 40 liver/vcf=0 0 10 10 lung/vcf=0 1 20 20 skin/vcf=0 2 31 31")
	l.MustRun("app", "fetch", again[2], l.dir+"/merged")
	expect.Tree(t, l.dir+"/merged", "0/all=0 0 10 10;0 1 20 20;0 2 31 31;0 3 40 40;")
	expect.Result(t, l.Run("app", "fetch", call, l.dir+"/old"), 0, "add --latest")
	wantStates(t, l.Cluster, "0 SUCCEEDED 1, 1 SUCCEEDED 1, 2 SUCCEEDED 1, 3 SUCCEEDED 1", "--latest", call)

	expect.Result(t, l.run("--rerun-failed", align, "--each", "fixed.csv", "--colsep", ";"), 0, "nothing to run")
	l.wantRan("")
}

func TestADiamondIsRerunWhereverItFailed(t *testing.T) {
	l := newLab(t)
	l.touch("fail-a-0", "fail-b-1", "fail-c-2")
	a := l.stage("a", "", "-n", "4")
	b := l.stage("b", "", "--after-each", a)
	c := l.stage("c", "", "--after-each", a)
	d := l.stage("d", "", "--after-each", b, "--after-each", c)
	l.stage("gather", "echo gathered", "--after", d)
	l.stage("report", "", "--after-any", d)
	l.wantRan("a0 a1 a2 a3 b1 b2 b3 c1 c2 c3 d3 report0")

	// What waits for a failure in another branch, or further up, is left until that is rerun.
	l.remove("fail-b-1")
	expect.Result(t, l.run("--rerun-failed", b), 1, "cannot run 1 task", "cannot run its tasks", "weft run --rerun-failed "+a)
	l.wantRan("b1 d1 report0")

	l.remove("fail-a-0")
	expect.Result(t, l.run("--rerun-failed", a), 1, "task 2 failed")
	l.wantRan("a0 b0 c0 c2 d0 report0")

	l.remove("fail-c-2")
	got := l.run("--rerun-failed", a, "--label")
	expect.Result(t, got, 0, "has no task to run again")
	expect.Printed(t, got, "0: gathered")
	l.wantRan("c2 d2 gather0 report0")
}

func TestARerunThatWasCutShortIsFinishedByRepeatingIt(t *testing.T) {
	l := newLab(t)
	list := testfile.Put(t, l.dir, "list", "x\ny\n")
	a := l.stage("a", `echo "$1" >f`, "--each", list, "--output", "f")
	b := l.stage("b", `echo "$1" $(cat in/f) >f`, "--each", list, "--after-each", a, "--input-from", a, "--output", "f")
	c := l.stage("c", `cat in/*/f`, "--input-from", b)
	l.wantRan("a0 a1 b0 b1 c0")

	// It stops at the first id that it cannot print.
	l.touch("hold-a-1")
	command := []string{"--rerun-failed", a, "--each", testfile.Put(t, l.dir, "fixed", "x\nz\n"), "--detach"}
	readOnly, err := os.Open(list)
	expect.NoError(t, err)
	defer readOnly.Close()
	cut := l.Command(append([]string{"run"}, command...)...)
	cut.Stdout = readOnly
	if err := cut.Run(); err == nil || len(l.apps()) != 4 {
		t.Fatalf("it ended with %v, and left %+v", err, l.apps())
	}
	rest, repeat := l.run(command...), l.run(command...)
	if len(strings.Fields(rest.Stdout)) != 3 || repeat.Stdout != rest.Stdout || len(l.apps()) != 6 {
		t.Fatalf("got %+v, and then %+v", rest, repeat)
	}
	watch := l.Command("run", "--rerun-failed", a, "--output-dir", "out/{}")
	watch.Dir = l.dir
	watching := cluster.Background(t, watch)
	watching.AwaitStderr(t, "(c) is a rerun that is under way")
	l.remove("hold-a-1")
	expect.Result(t, watching.Result(), 0)
	expect.Tree(t, l.dir+"/out", "z/f=z")
	l.wantRan("a1 b1 c0")
	expect.Printed(t, l.Run("app", "attach", strings.Fields(rest.Stdout)[2]), "x x", "z z")
	expect.Printed(t, l.Run("app", "attach", c), "x x", "y y")
}

func TestARerunDoesNotWaitForTheOtherSamplesAndCtrlCKillsAllOfIt(t *testing.T) {
	l := newLab(t)
	l.touch("fail-a-0", "hold-b-1")
	a := l.stage("a", "", "-n", "2")
	b := l.stage("b", "", "--after-each", a)
	l.stage("c", "", "--after", b)
	l.Run("app", "wait", a)

	l.touch("hold-a-0")
	run := cluster.Background(t, l.Command("run", "--rerun-failed", a))
	run.AwaitStderr(t, "(c) again")
	cluster.Eventually(t, "the rerun's task", func() bool { return strings.Count(testfile.Text(t, l.dir, "ran"), "a0") == 2 })
	_ = run.Process.Signal(syscall.SIGINT)
	if got := run.Result(); got.Status != 1 || strings.Count(got.Stderr, "KILLED") != 3 {
		t.Fatalf("got %+v", got)
	}

	l.remove("fail-a-0", "hold-a-0")
	again := strings.Fields(l.MustRun("run", "--rerun-failed", a, "--detach"))
	cluster.Eventually(t, "the sample's second stage", func() bool { return strings.Contains(testfile.Text(t, l.dir, "ran"), "b0") })
	l.remove("hold-b-1")
	l.wantRan("a0 a0 a0 a1 b0 b1 c0")
	l.MustRun("app", "wait", again[2])
}

func TestAStageThatWasGivenUpIsNotRerunAndOneWithItsOwnListKeepsIt(t *testing.T) {
	l := newLab(t)
	a := l.stage("a", "", "--each", testfile.Put(t, l.dir, "list", "x\ny\n"))
	l.stage("own", "echo {}", "--each", testfile.Put(t, l.dir, "other", "p\nq\n"), "--after-each", a)
	mistake := l.stage("mistake", "", "--after", a, "--begin", "+1d")
	l.MustRun("app", "kill", mistake)
	l.wantRan("a0 a1 own0 own1")
	l.MustRun("files", "rm", mistake)

	expect.Result(t, l.run("--rerun-failed", a, "--each", testfile.Put(t, l.dir, "longer", "x\ny\nz\n")), 2, "(own) has a list of its own, with no row for the new task 2")
	got := l.run("--rerun-failed", a, "--each", testfile.Put(t, l.dir, "fixed", "x\nz\n"))
	expect.Result(t, got, 0, "(own) has a list of its own, which stays")
	expect.Printed(t, got, "q")
	l.wantRan("a1 own1")
}

func TestALoneBatchTakesACorrectedList(t *testing.T) {
	l := newLab(t)
	for name, content := range map[string]string{"one": "1\n", "two": "2\n", "three": "3\n", "list": "one\ntwo\n", "fixed": "one\nthree\n"} {
		testfile.Put(t, l.dir, name, content)
	}
	id := l.stage("a", "cat {}", "--each", "list", "--file", "{}")
	l.wantRan("a0 a1")
	expect.Printed(t, l.run("--rerun-failed", id, "--each", "fixed", "--label"), "1: 3")
	expect.Printed(t, l.run("--rerun-failed", id, "--each", "list", "--label"), "1: 2")
	expect.Result(t, l.run("--rerun-failed", id, "--each", "list", "--colsep", ","), 2, "in the form that the run had")
}

func TestALoneBatchKeepsItsCorrectionsWhicheverRunIsNamed(t *testing.T) {
	l := newLab(t)
	l.touch("fail-a-0")
	id := l.stage("a", "echo {} >f", "--each", testfile.Put(t, l.dir, "list", "wrong\ny\n"), "--output", "f")
	l.wantRan("a0 a1")
	expect.Result(t, l.run("--rerun-failed", id, "--each", testfile.Put(t, l.dir, "fixed", "x\nz\nnew\n")), 1, "2 of 3 tasks succeeded")
	l.remove("fail-a-0")
	expect.Result(t, l.run("--rerun-failed", id, "--memory", "128M"), 0, "1 of 1 tasks succeeded")
	l.MustRun("app", "fetch", "--latest", id, l.dir+"/out")
	expect.Tree(t, l.dir+"/out", "0/f=x 1/f=z 2/f=new")
}

func TestARerunThatWasDroppedCanBeMadeAgain(t *testing.T) {
	l := newLab(t)
	l.touch("fail-a-0")
	a := l.stage("a", "")
	l.stage("b", "", "--after", a)
	l.wantRan("a0")
	l.remove("fail-a-0")
	dropped := strings.Fields(l.MustRun("run", "--rerun-failed", a, "--detach", "--begin", "+1d"))
	for _, id := range slices.Backward(dropped) {
		l.MustRun("app", "kill", id)
		l.MustRun("files", "rm", id)
	}
	l.MustRun("run", "--rerun-failed", a, "--detach")
	l.wantRan("a0 b0")
	first, err := ids.ParseApp(a)
	expect.NoError(t, err)
	if dependents, err := cluster.ClientOf(t, l.Config).Dependents(t.Context(), first); err != nil || len(dependents) != 2 {
		t.Errorf("got %+v, %v; want the second stage and the new rerun, and not %s", dependents, err, dropped[0])
	}
}

func TestStagesThatMakeNoSenseAreRefusedByName(t *testing.T) {
	l := newLab(t)
	a := l.stage("a", "", "-n", "2")
	unknown := strings.TrimSuffix(a, number(a)) + "999999"
	for want, flags := range map[string][]string{
		"--after cannot go with --local":      {"--local", "--after", a},
		"--input-from cannot go with --local": {"--local", "--input-from", a},
		"--after-each cannot go with --gang":  {"--gang", "--after-each", a},
		"give an application's id":            {"--after", ""},
		"both --after and --after-any":        {"--after", a, "--after-any", number(a)},
		a:                                     {"--after-each", a, "-n", "3"},
	} {
		expect.Result(t, l.run(append(flags, "true")...), 2, want)
	}
	for _, flag := range []string{"--after", "--after-any", "--after-each", "--input-from"} {
		if got := l.run(flag, unknown, "true"); got.Status == 0 || !strings.Contains(got.Stderr, unknown) {
			t.Errorf("%s gives %+v", flag, got)
		}
	}
	l.wantRan("a0 a1")
	expect.Result(t, l.run("--rerun-failed", a, "--after", a), 2, "cycle")
	expect.Result(t, l.run("--rerun-failed", a, "--each", "-"), 2, "no list to correct")
}

func TestAnApplicationFileWaitsForOthers(t *testing.T) {
	l := newLab(t)
	l.touch("hold-a-0", "fail-a-0")
	a, b := l.stage("a", ""), l.stage("b", "")
	file := testfile.Put(t, l.dir, "app.yaml", "after_any: ["+number(b)+"]\nmaster: {command: ['true']}\n")
	id := strings.TrimSpace(l.MustRun("submit", "--after", a, file))
	l.wantOut([]string{"app", "show", id}, a+" to succeed, and "+b+" to end")
	wait := cluster.Background(t, l.Command("app", "wait", id))
	wait.AwaitStderr(t, "waits for "+a)
	l.remove("hold-a-0")
	expect.Result(t, wait.Result(), 1, "FAILED", "task 0 of "+a)
	expect.Result(t, l.run("--rerun-failed", a), 1, id+" depends on "+a, "submit it again yourself")
	expect.Result(t, l.Run("submit", testfile.Put(t, l.dir, "bad.yaml", "name: x\nafter: [align]\n")), 2, "line 2: after:")
}
