package recovery

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// Every version must open the clusters in testdata/stored, so none of them is ever made again. A new
// format level adds a backup and a folder of `weft dev`, whose keys guard nothing else:
//
//	go test ./tests/recovery -run TestStoredClusters -store format-2
var storeAs = flag.String("store", "", "add clusters with this `name` to testdata/stored")

// stored is what a cluster showed when it was stored. A later version may add keys to its reports.
type stored struct {
	Reports map[string]any    `json:"reports"` // by command line
	Logs    map[string]string `json:"logs"`    // by container
	History []any             `json:"history"` // every record
	Live    []string          `json:"live"`    // batches of two tasks, which print their file and end once it is opened
	Batch   string            `json:"batch"`   // see [storeBatch]
}

const (
	storedQueues = `queues:
  - {name: prod, weight: 3, min: 40%, queues: [{name: etl, policy: fifo}, {name: adhoc, max: 50%}]}
  - {name: default}
`
	// Nothing ages for a century, and the stores fit on any disk.
	storedSettings = "storage: {journal: 128M, history: 64M, logs: 64M, files: 64M, history_age: 876000h, logs_age: 876000h, files_age: 876000h}"

	storedFile = "from a stored file\n"
	storedTask = `cat data; case $PATH in *:/being-stored) exec sleep 600;; esac`
)

// storedForm is a way in which a cluster is kept.
type storedForm struct {
	suffix, reports string // the ends of its two files' names
	options         cluster.Options
	save            func(t *testing.T, c *cluster.Cluster) (file string)
	open            func(t *testing.T, c *cluster.Cluster, file string) // in place of a running `weft dev`
}

var storedForms = []storedForm{
	{suffix: ".backup", reports: ".json", save: saveBackup, open: openBackup},
	{suffix: "-dev.tar.gz", reports: "-dev.json", options: cluster.Options{Dev: true}, save: saveFolder, open: stage.OpenFolder},
}

func TestStoredClusters(t *testing.T) {
	t.Parallel()
	for _, form := range storedForms {
		if *storeAs != "" {
			store(t, form, filepath.Join(stage.StoredFolder, *storeAs))
		}
		files, _ := filepath.Glob(stage.StoredFolder + "/*" + form.suffix) // the pattern is well formed
		if len(files) == 0 {
			t.Fatalf("there is no stored cluster in a %s file", form.suffix)
		}
		for _, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				var want stored
				if err := json.Unmarshal(testfile.Bytes(t, strings.TrimSuffix(file, form.suffix)+form.reports), &want); err != nil {
					t.Fatal(err)
				}
				c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2, Settings: storedSettings})
				form.open(t, c, file)
				want.check(t, c)
			})
		}
	}
}

func saveBackup(t *testing.T, c *cluster.Cluster) string {
	file, _ := cluster.BackUp(t, c, "--no-keys")
	return file
}

func openBackup(t *testing.T, c *cluster.Cluster, file string) {
	c.MustRun("creds", "add", "user", storedOwner, "--dir", c.Dir)
	cluster.LoseStores(t, c)
	c.MustRun("restore", file, "--dir", c.Dir)
	c.Restart(cluster.Dev)
	c.WaitReady()
}

func saveFolder(t *testing.T, c *cluster.Cluster) string {
	c.Stop(cluster.Dev)
	// This is the one file that says where the folder was.
	testfile.Put(t, c.Dir, "nats/paths.conf", strings.ReplaceAll(testfile.Text(t, c.Dir, "nats/paths.conf"), c.Dir, "/elsewhere"))
	file := filepath.Join(t.TempDir(), "folder.tar.gz")
	expect.Result(t, cluster.Run(t, cluster.Program(t, "tar", "--numeric-owner", "--owner=0", "--group=0", "-czf", file, "-C", c.Dir, ".")), 0)
	return file
}

func (want stored) check(t *testing.T, c *cluster.Cluster) {
	for command, report := range want.Reports {
		expect.PartOf(t, command, report, cluster.ReportOf[any](t, c, strings.Fields(command)...))
	}
	for container, text := range want.Logs {
		if got := c.Run("logs", container); got.Stdout+got.Stderr != text || got.Status != 0 {
			t.Errorf("the output of %s is %+v, want %q", container, got, text)
		}
	}
	expect.PartOf(t, "history", want.History, firstRecords(t, c, len(want.History)))
	for _, id := range want.Live {
		c.MustRun("app", "wait", id)
		if got := c.Run("logs", id, "-f").Stdout; strings.Count(got, storedFile) != 4 {
			t.Errorf("the two tasks of %s ran before and after the cluster was stored, and printed %q", id, got)
		}
	}
	checkStoredBatch(t, c, want.Batch)
	if got := c.MustRun("run", "--queue", "etl", "--", "echo", "new work"); got != "new work\n" {
		t.Errorf("new work printed %q", got)
	}
}

func firstRecords(t *testing.T, c *cluster.Cluster, n int) []any {
	t.Helper()
	follow := c.Command("history", "follow", "--from-start", "--json")
	out, err := follow.StdoutPipe()
	if err != nil || follow.Start() != nil {
		t.Fatal("could not follow history", err)
	}
	defer func() { _, _ = follow.Cancel(), follow.Wait() }()
	records, decoder := make([]any, n), json.NewDecoder(out)
	for i := range records {
		if err := decoder.Decode(&records[i]); err != nil {
			t.Fatalf("record %d of %d: %v", i+1, n, err)
		}
	}
	return records
}

// store makes a cluster that has some of everything, on both sides of a snapshot.
func store(t *testing.T, form storedForm, path string) {
	o := form.options
	o.Nodes, o.Queues, o.Settings, o.Env = 2, storedQueues, storedSettings, []string{"PATH=" + os.Getenv("PATH") + ":/being-stored"}
	c := cluster.Start(t, o)
	data := testfile.Put(t, t.TempDir(), "data", storedFile)
	made := stored{Reports: map[string]any{}, Logs: map[string]string{}}
	ended := func(id string) {
		c.Run("app", "wait", id)
		made.Reports["app show "+id] = cluster.ReportOf[any](t, c, "app", "show", id)
		made.Reports["history show "+id] = cluster.ReportOf[any](t, c, "history", "show", id)
	}
	someWork := func(queue string) {
		ended(c.Detach("--queue", queue, "--name", "succeeds", "-n", "2", "--", "sh", "-c", `echo "out $WEFT_TASK_INDEX"; echo err >&2`))
		ended(c.Detach("--name", "fails", "--retries", "1", "--", "sh", "-c", "echo failing; exit 3"))
		live := c.Detach("--queue", queue, "--name", "runs", "-n", "2", "--file", data, "--", "sh", "-c", storedTask)
		cluster.Eventually(t, "output", func() bool { return strings.Count(c.MustRun("logs", live), storedFile) == 2 })
		c.MustRun("app", "fail-attempt", live)
		cluster.Eventually(t, "a second attempt", func() bool {
			attempts := cluster.ReportOf[client.App](t, c, "app", "show", live).Attempts
			return len(attempts) == 2 && attempts[1].State == "RUNNING"
		})
		made.Live = append(made.Live, live)
	}
	someWork("etl")
	filler := testfile.Put(t, t.TempDir(), "list", strings.Repeat(strings.Repeat("x", 8<<10)+"\n", 400))
	cluster.Eventually(t, "a snapshot", func() bool {
		ended(c.Detach("--name", "fills the journal", "--each", filler, "--constraint", "no=such", "--", "true"))
		_, report := cluster.BackUp(t, c)
		return report.Snapshot > 0
	})
	someWork("adhoc")
	killed := c.Detach("--name", "killed", "--", "sleep", "600")
	cluster.AwaitRunning(t, c, killed, 1)
	c.MustRun("app", "kill", killed)
	ended(killed)

	made.Batch = storeBatch(t, c)
	ended(made.Batch)
	made.Reports["app tasks "+made.Batch] = cluster.ReportOf[any](t, c, "app", "tasks", made.Batch)

	_, report := cluster.BackUp(t, c)
	made.History = firstRecords(t, c, report.Records)
	noteQueuesAndLogs(t, c, made)
	text, err := json.MarshalIndent(made, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{path + form.suffix: testfile.Bytes(t, form.save(t, c)), path + form.reports: append(text, '\n')} {
		if _, err := os.Stat(name); err == nil {
			t.Fatalf("%s exists, and must never change", name)
		}
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func noteQueuesAndLogs(t *testing.T, c *cluster.Cluster, made stored) {
	queues := cluster.ReportOf[[]map[string]any](t, c, "queue", "list")
	for i, queue := range queues { // the rest is use, which a restore changes
		queues[i] = map[string]any{"name": queue["name"], "leaf": queue["leaf"], "weight": queue["weight"], "min": queue["min"], "max": queue["max"]}
	}
	made.Reports["queue list"] = queues
	for _, record := range made.History {
		if finish, ok := record.(map[string]any)["container_finish"].(map[string]any); ok {
			id := fmt.Sprint(finish["id"])
			if strings.Contains(id, strings.TrimPrefix(made.Batch, "application")) { // its output is large, and no text
				continue
			}
			output := c.Run("logs", id)
			made.Logs[id] = output.Stdout + output.Stderr
		}
	}
}
