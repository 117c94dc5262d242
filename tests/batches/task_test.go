package batches

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestPlaceholdersWorkInFlags(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	dir := testfile.MadeBy(t, `mkdir -p '{#}/x' '{#}/y'; echo 1 > 'a*'; echo 2 > '[b]{1,2}'; printf '%s\n' 'a*' './[b]{1,2}' > list; printf 'n,dir\n7,x\n8,y\n' > table`)
	run := func(args ...string) cluster.Result { return cluster.RunIn(t, c, dir, []string{"MINE={}"}, args...) }

	// The line is still added to the command, and a* does not match another.out.
	expect.Result(t, run("--each", "list", "--file", "{}", "--output", "{}.out", "--output-dir", "kept", "--",
		"sh", "-c", `cp "$1" "$1.out"; touch another.out`, "sh"), 0)
	expect.Tree(t, dir+"/kept", "0/a*.out=1 1/[b]{1,2}.out=2")
	expect.Printed(t, run("--each", "list", "--env", "S={#}:{}", "--env", "MINE", "--", "printenv", "S", "MINE"), "0:a*", "1:./[b]{1,2}", "{}", "{}")

	// The submitter's folder is not looked into, and results come from a task's own.
	table := []string{"--each", dir + "/table", "--colsep", ",", "--header", "--cwd", "{dir}", "--env", "N={n}", "--output", "{n}.txt"}
	for name, flags := range map[string][]string{"lone": nil, "gang": {"--gang"}} {
		expect.Result(t, cluster.RunIn(t, c, dir+"/{#}", nil, slices.Concat(table, flags, []string{
			"--output-dir", dir + "/" + name, "--",
			"sh", "-c", `echo "$PWD" $# > "$WEFT_CONTAINER_DIR/$N.txt"`, "sh",
		})...), 0)
		expect.Tree(t, dir+"/"+name, "0/7.txt="+dir+"/{#}/x 0 1/8.txt="+dir+"/{#}/y 0")
	}

	// What a pattern without wildcards names must be there, in every try and rerun.
	expect.Result(t, run("--each", "list", "--retries", "1", "--env", "S={}", "--output", "{}.out", "--output", "*.log", "--output-dir", "some", "--",
		"sh", "-c", `echo {#} > x.log; [ {#} = 0 -a -z "$FIXED" ] || echo ok > "$S.out"`), 1, "task 0 (a*) failed with exit status -111", "after 2 tries", `did not leave "a*.out"`)
	expect.Tree(t, dir+"/some", "0/x.log=0 1/[b]{1,2}.out=ok 1/x.log=1")
	expect.Result(t, run("--rerun-failed", "5", "--env", "FIXED=1", "--output-dir", "rest"), 0)
	expect.Tree(t, dir+"/rest", "0/a*.out=ok 0/x.log=0")

	for want, flags := range map[string][]string{
		"--file is the same for every task":    {"--each", "list", "--file", "{}.bai"},
		"--archive is the same for every task": {"--archive", "file:///set{#}.zip"},
		"--memory is the same for every task":  {"--each", "list", "--memory", "{}"},
		"--env N: {m} is not a column":         {"--each", "table", "--colsep", ",", "--header", "--env", "N={m}"},
		"lies outside a task's folder":         {"--each", testfile.Put(t, dir, "absolute", "/a\n"), "--output", "{}.gz"},
		"there is no list":                     {"--output", "{}.gz"},
	} {
		expect.Result(t, run(append(flags, "true")...), 2, want)
	}
}

func TestFilesKeepTheirTimesAndInputsStayBehind(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	dir := testfile.MadeBy(t, `mkdir d; echo own > list; for f in own shared near d/packed; do echo $f > $f; done
		touch -d 2001-02-03T04:05:06.789012345Z own shared near d/packed d; tar --format=pax -cf set.tar d`)
	then := time.Date(2001, 2, 3, 4, 5, 6, 789012345, time.UTC)
	expect.Result(t, cluster.RunIn(t, c, dir, nil, "--each", "list", "--file", "{}", "--file", "shared", "--file", "file://"+dir+"/near", "--archive", "set.tar",
		"--output", "**", "--output", "shared", "--output-dir", "now", "--", "sh", "-ec",
		`for f in own near set/d set/d/packed; do touch -r $f ${f##*/}.time; done; touch -d 1970-01-01T00:00:00Z first; mkdir .cache; touch .cache/f`), 0)
	c.MustRun("app", "fetch", "1", dir+"/later")
	for _, results := range []string{dir + "/now", dir + "/later"} {
		expect.Tree(t, results, "0/d.time= 0/first= 0/near.time= 0/own.time= 0/packed.time= 0/shared=shared")
		for name, want := range map[string]time.Time{"d.time": then, "near.time": then, "own.time": then, "packed.time": then, "shared": then, "first": time.Unix(0, 0)} {
			if info, err := os.Stat(filepath.Join(results, "0", name)); err != nil {
				t.Error(err)
			} else if !info.ModTime().Equal(want) {
				t.Errorf("%s is of %v", name, info.ModTime())
			}
		}
	}

	// Another manager than the one that put the input there packs the results.
	c = cluster.Start(t, cluster.Options{})
	gate := filepath.Join(t.TempDir(), "go")
	app := c.Detach("--file", dir+"/shared", "--output", "*", "--", "sh", "-c", `echo made | tee made; until [ -e "$0" ]; do sleep 0.02; done`, gate)
	cluster.Eventually(t, "the task", func() bool { return c.Run("logs", app).Stdout != "" })
	c.Kill(c.Nodes[0])
	testfile.Put(t, filepath.Dir(gate), "go", "")
	c.Restart(c.Nodes[0])
	c.MustRun("app", "wait", app)
	c.MustRun("app", "fetch", app, dir+"/restarted")
	expect.Tree(t, dir+"/restarted", "0/made=made")
}

func TestATasksSurroundingsAreItsOwn(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	dir := testfile.MadeBy(t, "mkdir sub")
	outerTask := []string{
		"OLDPWD=/old", "TMPDIR=" + dir, "HOME=/outer", "WEFT_CONTAINER_DIR=/outer", "WEFT_VCORES=7.5", "OMP_NUM_THREADS=8", "WEFT_GANG_RANK=3",
		"WEFT_ATTEMPT_ID=outer", "NATS_CREDS=/outer", "LANG=fr_FR.UTF-8", "WEFT_MINE={}",
	}
	got := cluster.RunIn(t, c, dir, outerTask, "--env-all", "--cwd", "sub", "--vcores", "2.5", "--memory", "1.5G", "--timeout", "1d12h", "--", "env")
	env := map[string]string{}
	for line := range strings.Lines(got.Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	for name, want := range map[string]string{
		"PWD": dir + "/sub", "OLDPWD": "", "HOME": env["WEFT_CONTAINER_DIR"], "WEFT_VCORES": "2.5", "WEFT_MEMORY_MIB": "1536", "OMP_NUM_THREADS": "3",
		"WEFT_GANG_RANK": "", "WEFT_ATTEMPT_ID": "", "NATS_CREDS": "", "LANG": "fr_FR.UTF-8", "WEFT_MINE": "{}",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, not %q", name, env[name], want)
		}
	}
	if temp := env["TMPDIR"]; temp == "" || temp == dir || len(temp) > 32 {
		t.Errorf("TMPDIR is %q", temp)
	}
	cluster.Eventually(t, "TMPDIR to go", func() bool { _, err := os.Lstat(filepath.Dir(env["TMPDIR"])); return err != nil })

	got = cluster.RunIn(t, c, dir, []string{"OMP_NUM_THREADS=8"}, "--env-all", "--env", "TMPDIR=/scratch", "--env", "PWD=/x", "--timeout", "01:00:00", "--",
		"printenv", "OMP_NUM_THREADS", "TMPDIR")
	expect.Printed(t, got, "/scratch", "8")
	expect.Result(t, got, 0, "--env PWD has no effect")
}

func TestCommandsTakeAnApplicationsNumber(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	c.MustRun("run", "--", "echo", "hello")
	id := cluster.NewestApp(t, c)
	for _, command := range [][]string{{"logs"}, {"app", "show"}, {"app", "tasks"}, {"history", "show"}} {
		if got, want := c.MustRun(append(command, "0001")...), c.MustRun(append(command, id)...); got != want {
			t.Errorf("%q gives %q, not %q", command, got, want)
		}
	}
	follow := cluster.Background(t, c.Command("history", "follow", "--from-start", "--app", "1"))
	cluster.Eventually(t, "a record", func() bool { return strings.Contains(follow.SoFar().Stdout, id) })
	expect.Result(t, c.Run("app", "kill", "2"), 1, "there is no application")
	expect.Result(t, c.Run("app", "kill", "0"), 2, "not an application id")
}
