package masters

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestExampleWordcount(t *testing.T) {
	cluster.Slow(t, "its script compiles the example")
	t.Parallel()
	input, tmp := filepath.Join(t.TempDir(), `it's "a": #folder`), t.TempDir()
	if err := os.Mkdir(input, 0o700); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq("a b c d e f g") {
		testfile.Put(t, input, name, "The warp, the weft;\nthe Weft. Naïve "+name+"\n")
	}
	cmd := cluster.Program(t, testfile.Example("wordcount/run.sh"), cluster.Weft(t), input)
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"} { // Go's caches and settings
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	result := cluster.Run(t, cmd)
	expect.Result(t, result, 0)
	counts, story, _ := strings.Cut(result.Stdout, "\n\n")
	if got, want := strings.Join(strings.Fields(counts), " "), "21 the 14 weft 7 naïve 7 warp 1 a 1 b 1 c 1 d 1 e 1 f"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Count(story, " 1 GiB, ") != 8 || strings.Count(story, " 2 GiB, ") != 2 || !strings.Contains(story, "in root.default, and succeeded") {
		t.Errorf("want 8 maps and 2 reduces in:\n%s", story)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestExampleShellMaster(t *testing.T) {
	t.Parallel()
	path := "PATH=" + filepath.Dir(cluster.NATSCLI(t)) + ":" + os.Getenv("PATH")
	c := cluster.Start(t, cluster.Options{Dev: true, Env: []string{path}})
	file := testfile.Example("shell-master/shell-master.yaml")
	managed := c.MustRun("submit", file)
	cmd := c.Command("submit", "--unmanaged", file, "--", testfile.Example("shell-master/master.sh"), "2")
	cmd.Env = append(cmd.Env, path)
	unmanaged := cluster.Run(t, cmd)
	expect.Result(t, unmanaged, 0)
	for id, want := range map[string]string{
		managed:          "hello from task 0,hello from task 1,hello from task 2",
		unmanaged.Stdout: "hello from task 0,hello from task 1",
	} {
		c.MustRun("app", "wait", id)
		if logs := c.Run("logs", id); strings.Join(expect.SortedLines(logs.Stdout), ",") != want || logs.Stderr != "" {
			t.Errorf("%s printed %+v", id, logs)
		}
	}
}

func TestExampleMinimalMasterSurvivesItsDeath(t *testing.T) {
	t.Parallel()
	source, _ := os.ReadFile(testfile.Example("minimal/main.go"))
	page, _ := os.ReadFile(testfile.Example("../tutorials/master.md"))
	if len(source) == 0 || !strings.Contains(string(page), string(source)) {
		t.Error("docs/tutorials/master.md does not show the example as it is")
	}

	// The tasks' sh is the test's, and holds task 5 until the master has been replaced.
	dir := t.TempDir()
	testfile.Put(t, dir, "sh", "#!/bin/sh\ncd \"${0%/*}\"\n"+
		"if [ $WEFT_ASK_INDEX = 5 ]; then touch held; until [ -e go ]; do sleep 0.05; done; fi\nexec /bin/sh \"$@\"\n")
	master := cluster.Build(t, "docs/examples/minimal")
	c := cluster.Start(t, cluster.Options{Dev: true, VCores: "2", Env: []string{"PATH=" + dir + ":" + os.Getenv("PATH")}})
	file := testfile.Put(t, dir, "app.yaml", "master: {command: [./minimal], files: ['"+master+"']}")
	id := strings.TrimSpace(c.MustRun("submit", file))
	testfile.Await(t, dir, "held")
	c.MustRun("app", "fail-attempt", id)
	testfile.Put(t, dir, "go", "")
	if app := cluster.ReportOf[client.App](t, c, "app", "wait", id); len(app.Attempts) != 2 {
		t.Errorf("got %+v", app)
	}
	if got := strings.Join(expect.SortedLines(strings.ReplaceAll(c.Run("logs", id).Stdout, "task ", "")), ""); got != "0123456789" {
		t.Errorf("these tasks ran: %s", got)
	}
}
