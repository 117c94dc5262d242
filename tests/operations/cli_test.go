package operations

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

const unknownApp = "application_1_0099"

func TestCLIReportsOnAnApplicationThroughItsLife(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Memory: "4G", VCores: "2.5"})
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "list"), map[string]any{"#": 0.0})

	dir, name := t.TempDir(), "a\tb\n\x1b[2J"
	id := strings.TrimSpace(c.MustRun("run", "--detach", "--name", name, "-n", "3", "--memory", "1.5G", "--cwd", dir, "--",
		"sh", "-c", "echo before; until [ -e go ]; do sleep 0.05; done; echo after; echo aside >&2"))
	follow := cluster.Background(t, c.Command("logs", "-f", id))
	cluster.Eventually(t, "live output", func() bool { return follow.SoFar().Stdout == "before\nbefore\n" })
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{
		"id": id, "name": name, "type": "batch", "queue": "root.default", "state": "RUNNING", "final_status": "UNDEFINED",
		"running": 2.0, "attempts.#": 1.0, "attempts.0.state": "RUNNING", "open_asks.0.pending": 1.0,
	})
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "list"), map[string]any{"#": 1.0, "0.id": id, "0.running": 2.0, "0.attempts.#": nil})
	expect.JSON(t, cluster.ReportOf[any](t, c, "node", "list"), map[string]any{
		"0.name": "node0", "0.state": "RUNNING", "0.capacity.memory_mib": 4096.0, "0.capacity.vcores": 2.5,
		"0.used.memory_mib": 3072.0, "0.used.vcores": 2.0,
	})
	for _, args := range [][]string{{"app", "list"}, {"app", "show", id}, {"history", "show", id}} {
		if text := c.MustRun(args...); !strings.Contains(text, `"a\tb\n\x1b[2J"`) || strings.ContainsAny(text, "\t\x1b") {
			t.Errorf("weft %q printed %q", args, text)
		}
	}

	testfile.Put(t, dir, "go", "")
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "wait", id), map[string]any{"state": "FINISHED", "final_status": "SUCCEEDED", "running": 0.0})
	for _, logs := range []cluster.Result{c.Run("logs", id), follow.Result()} {
		if logs.Status != 0 || strings.Join(expect.SortedLines(logs.Stdout), " ") != "after after after before before before" || logs.Stderr != "aside\naside\naside\n" {
			t.Errorf("got %+v", logs)
		}
	}
	report := cluster.ReportOf[map[string]any](t, c, "history", "show", id)
	expect.JSON(t, report, map[string]any{
		"application.id": id, "application.final_status": "SUCCEEDED", "attempts.#": 1.0, "containers.#": 3.0,
		"containers.2.master": false, "containers.2.exit_status": 0.0,
		"containers.2.node": "node0", "containers.2.priority": 0.0, "containers.2.resources.memory_mib": 1536.0,
	})
	task := report["containers"].([]any)[2].(map[string]any)["id"].(string)
	if got := c.MustRun("logs", task); got != "before\nafter\n" {
		t.Errorf("the output of %s is %q", task, got)
	}
	expect.Result(t, c.Run("app", "fail-attempt", id), 1, "has ended")
	for _, args := range [][]string{{"app", "show"}, {"app", "wait"}, {"app", "kill"}, {"app", "why"}, {"logs"}, {"logs", "-f"}, {"history", "show"}} {
		expect.Result(t, c.Run(append(args, unknownApp)...), 1, unknownApp)
	}
	unknown := task[:len(task)-6] + "999999"
	expect.Result(t, c.Run("logs", "-f", unknown), 1, unknown)
}

func TestCLIKillsAndFollowsHistory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	id := strings.TrimSpace(c.MustRun("run", "--detach", "--", "sleep", "600"))
	follow := func(args ...string) func() (records []history.Record) {
		run := cluster.Background(t, c.Command(append([]string{"history", "follow", "--json"}, args...)...))
		return func() (records []history.Record) {
			cluster.Eventually(t, "the last record", func() bool { return strings.Contains(run.SoFar().Stdout, "application_finish") })
			for line := range strings.Lines(run.SoFar().Stdout) {
				records = append(records, history.Record{})
				if err := json.Unmarshal([]byte(line), &records[len(records)-1]); err != nil {
					t.Fatal(err)
				}
			}
			return records
		}
	}
	live := follow("--from-start")
	cluster.Eventually(t, "the task", func() bool { return cluster.ReportOf[client.App](t, c, "app", "show", id).Running == 1 })
	if app := cluster.ReportOf[client.App](t, c, "app", "kill", id); app.State != status.AppKilled || app.Running != 0 {
		t.Errorf("kill returned at %+v", app)
	}
	expect.Result(t, c.Run("app", "wait", id), 1, "KILLED")

	all := live()
	if len(all) != 6 || all[0].ApplicationStart == nil {
		t.Fatalf("want a start and a finish for each of three things; got %v", all)
	}
	if rest := follow("--after", all[2].Cursor)(); fmt.Sprint(rest) != fmt.Sprint(all[3:]) {
		t.Errorf("resumed with %v, want %v", rest, all[3:])
	}
}

func TestCLISubmit(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	dir := t.TempDir()
	testfile.Put(t, dir, "quit", "#!/bin/sh\necho \"$1 $WORD\"; exit 3\n")
	file := testfile.Put(t, dir, "app.yaml", "tags: [x]\nmax_attempts: 1\nmaster: {command: [./quit, 1.10], env: {WORD: no}, files: [quit]}\n")
	id := strings.TrimSpace(c.MustRun("submit", file))
	expect.Result(t, c.Run("app", "wait", id), 1, "FAILED")
	expect.JSON(t, cluster.ReportOf[any](t, c, "app", "show", id), map[string]any{"name": "app", "tags.0": "x", "attempts.#": 1.0})
	if got := c.MustRun("logs", id); got != "1.10 no\n" {
		t.Errorf("the master printed %q", got)
	}

	result := c.Run("submit", "--unmanaged", file, "--", "sh", "-c", "echo $NATS_CREDS")
	expect.Result(t, result, 1, "FAILED", "without calling finish")
	if printed := strings.Fields(result.Stdout); len(printed) != 2 {
		t.Errorf("want an id and a path; got %q", printed)
	} else if _, err := os.Stat(printed[1]); err == nil {
		t.Error("the master's credentials are still there")
	}
	expect.Result(t, c.Run("submit", "--unmanaged", file, "--", "no-such-program"), 1, "FAILED", "no-such-program")

	// Only its file takes this launch past the limit, so it is the cluster that refuses it.
	full := testfile.Put(t, dir, "full.yaml", "master: {files: [quit], command: ["+strings.Repeat("x", 256<<10-20)+"]}\n")
	expect.Result(t, c.Run("submit", full), 2, "full.yaml", "master.launch", "the limit is 262144")
}

func TestCLIRefusesWrongUsageBeforeItNeedsACluster(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testfile.Put(t, dir, "typo.yaml", "name: x\nmaster:\n  comand: [a]\n")
	testfile.Put(t, dir, "absent.yaml", "master:\n  command: [a]\n  files: [absent]\n")
	testfile.Put(t, dir, "folder.yaml", "master: {command: [a], files: [.]}\n")
	testfile.Put(t, dir, "empty.yaml", "")
	testfile.Put(t, dir, "binary", "a\x00b\n")
	long := strings.Repeat("x", 257)
	testfile.Put(t, dir, "long.yaml", "name: "+long+"\nmaster: {command: [a]}\n")
	testfile.Put(t, dir, "huge.yaml", "master: {command: [a], resources: {memory: 2000000T}}\n")
	testfile.Put(t, dir, "tries.yaml", "max_attempts: 1001\nmaster: {command: [a]}\n")
	testfile.Put(t, dir, "life.yaml", "master: {command: [a]}\nmax_lifetime: -1s\n")
	testfile.Put(t, dir, "queues.yaml", "queues:\n  - name: a\n    wieght: 2\n")
	for line, phrase := range map[string]string{
		"submit life.yaml":                           "line 2",
		"queue check queues.yaml":                    `line 3: unknown key "wieght"`,
		"queue apply queues.yaml":                    "line 3",
		"queue check":                                "one queue file",
		"dev --queues queues.yaml":                   "line 3",
		"run --max-running 0 true":                   "1 or more",
		"run --max-running 1 -n 500001 true":         "500000",
		"run --priority -1 true":                     "--priority",
		"run --constraint ssd true":                  "KEY=VALUE",
		"run --constraint disk!=ssd true":            "only = compares",
		"run --constraint a=1,b=2 true":              "its own --constraint",
		"run --constraint a=1 --constraint a=2 true": "both",
		"run --partition " + long + " true":          "--partition: has 257 bytes",
		"run --local --partition gpu true":           "--local",
		"app move " + unknownApp:                     "a queue",
		"app priority " + unknownApp + " high":       "whole number",
		"run --name " + long + " true":               "--name: has 257 bytes",
		"run --resource 9pu=1 true":                  `--resource: "9pu" is not a name`,
		"run --resource gpu=1099511627777 true":      "--resource gpu: must be from 0 to 1099511627776",
		"run --memory 2000000T true":                 "--memory, in MiB: must be from",
		"run --vcores 2000000000 true":               "--vcores: must be from",
		"run --memory 0 true":                        "some memory",
		"submit long.yaml":                           "name: has 257 bytes",
		"submit --unmanaged long.yaml true":          "name: has 257 bytes",
		"submit huge.yaml":                           "master.resources.memory_mib",
		"submit tries.yaml":                          "max_attempts",
		"run":                                        "no command",
		"run -n 0 true":                              "1 or more",
		"run -n 99999999999 true":                    "10000000",
		"run -n 2 --each - true":                     "not both",
		"run --each absent true":                     "no such file",
		"run --each binary true":                     "line 1",
		"run --local --detach true":                  "weft dev",
		"run --memory lots true":                     "512M",
		"run --vcores 0 true":                        "some vcores",
		"run --resource gpu true":                    "gpu=1",
		"run --retries -1 true":                      "retries",
		"run --env NOT_SET_HERE true":                "not set",
		"run --file . true":                          "regular file",
		"submit typo.yaml":                           "line 3",
		"submit absent.yaml":                         "line 3",
		"submit folder.yaml":                         "master.archives",
		"submit empty.yaml":                          "master.command",
		"submit --unmanaged typo.yaml":               "command",
		"app show 7x":                                "application_",
		"logs container_7":                           "container id",
	} {
		cmd := cluster.Command(t, strings.Fields(line)...)
		cmd.Dir = dir
		expect.Result(t, cluster.Run(t, cmd), 2, phrase)
	}
}

func TestCLISaysWhenThereIsNoCluster(t *testing.T) {
	t.Parallel()
	expect.Result(t, cluster.Run(t, cluster.Command(t, "run", "true")), 1, "no cluster found", "weft dev")

	c := cluster.Start(t, cluster.Options{Dev: true})
	text, err := os.ReadFile(c.Config)
	if err != nil {
		t.Fatal(err)
	}
	kept := testfile.Put(t, filepath.Dir(c.Config), "kept.yaml", string(text))
	c.Stop(cluster.Dev)
	expect.Result(t, c.Run("--config", kept, "app", "list"), 1, c.URL, "is running")
}

func TestCLIHelpHasAnExampleEverywhere(t *testing.T) {
	t.Parallel()
	listed := regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`)
	visited := 0
	for queue := [][]string{nil}; len(queue) > 0; queue, visited = queue[1:], visited+1 {
		help := cluster.Run(t, cluster.Command(t, slices.Concat(queue[0], []string{"--help"})...)).Stdout
		if !strings.Contains(help, "Examples:") {
			t.Errorf("weft %q has no example", queue[0])
		}
		for _, match := range listed.FindAllStringSubmatch(help, -1) {
			if name := match[1]; name != "completion" { // cobra's own
				queue = append(queue, slices.Concat(queue[0], []string{name}))
			}
		}
	}
	if visited < 60 {
		t.Errorf("found only %d commands", visited)
	}
}
