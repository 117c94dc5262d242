package recovery

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// Each stored cluster has one batch with uploads, results and output. The stored files hold what is
// given here, so none of it may change.
const (
	storedOwner = "ann"

	// Each task prints its own file, and keeps it. One has much more of both, and one fails until it is run again.
	storedBatchTask = `cat "$1"; printf 'err \377 %s\n' "$1" >&2; mkdir -p out/deep; cp "$1" out/deep/copy
case $1 in
*/large) cat table; for i in $(seq 300); do cat noise; done >out/noise;;
*/fails) [ "$FIXED" ] || exit 3; cat table noise;;
esac`
)

var storedLines = []string{"in/small", "in/large", "in/fails"}

func storedInput(line string) string { return "\x00\xff\r\nthe file " + line + "\n" }

// storedTable is three chunks long, and no two of its lines are the same.
func storedTable() string {
	var table strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&table, "%-999d\n", i)
	}
	return table.String()
}

// storedNoise is as long as one of gzip's blocks. Its random part is then too far from its next copy, so 300
// copies make a result of three chunks. Those blocks are alike, so the stored files stay small.
func storedNoise() string {
	noise := make([]byte, 65535)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise[:3500]) // it never fails
	return string(noise)
}

func storeBatch(t *testing.T, c *cluster.Cluster) string {
	c.MustRun("creds", "add", "user", storedOwner, "--dir", c.Dir)
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "in"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, line := range storedLines {
		testfile.Put(t, dir, line, storedInput(line))
	}
	testfile.Put(t, dir, "table", storedTable())
	testfile.Put(t, dir, "noise", storedNoise())
	run := c.Command("--config", c.UserConfig(storedOwner), "run", "--detach", "--name", "has files", "--each", "-", "--max-running", "1",
		"--file", "{}", "--file", "table", "--file", "noise", "--output", "out", "--", "sh", "-c", storedBatchTask, "sh", "{}")
	run.Dir, run.Stdin = dir, strings.NewReader(strings.Join(storedLines, "\n"))
	result := cluster.Run(t, run)
	expect.Result(t, result, 0)
	return strings.TrimSpace(result.Stdout)
}

func checkStoredBatch(t *testing.T, c *cluster.Cluster, id string) {
	owner := c.UserConfig(storedOwner)
	stdout := []string{storedInput("in/small"), storedInput("in/large") + storedTable(), storedInput("in/fails")}
	var stderr []string
	for i, task := range cluster.ReportOf[[]map[string]any](t, c, "--config", owner, "app", "tasks", id) {
		stderr = append(stderr, "err \xff "+storedLines[i]+"\n")
		logs := c.Run("--config", owner, "logs", fmt.Sprint(task["container_id"]))
		expect.Result(t, logs, 0)
		wantBytes(t, "the standard output of "+storedLines[i], logs.Stdout, stdout[i])
		wantBytes(t, "the standard error of "+storedLines[i], logs.Stderr, stderr[i])
	}
	attached := c.Run("--config", owner, "app", "attach", id)
	expect.Result(t, attached, 1, append(stderr, "2 of 3 tasks succeeded")...)
	wantBytes(t, "what attach prints", attached.Stdout, strings.Join(stdout, ""))

	results := map[string]string{"1/out/noise": strings.Repeat(storedNoise(), 300)}
	for i, line := range storedLines {
		results[strconv.Itoa(i)+"/out/deep/copy"] = storedInput(line)
	}
	fetched := t.TempDir()
	c.MustRun("--config", owner, "app", "fetch", id, fetched)
	wantOnlyFiles(t, fetched, results)

	// The owner's rerun names the stored uploads, and an admin's copies them.
	for _, config := range []string{owner, c.Config} {
		dir := t.TempDir()
		printed := c.MustRun("--config", config, "run", "--rerun-failed", id, "--env", "FIXED=1", "--output-dir", dir)
		wantBytes(t, "what a rerun prints", printed, storedInput("in/fails")+storedTable()+storedNoise())
		wantOnlyFiles(t, dir, map[string]string{"2/out/deep/copy": storedInput("in/fails")})
	}
}

// wantBytes shows only where two texts first differ.
func wantBytes(t *testing.T, what, got, want string) {
	t.Helper()
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if got != want {
		t.Errorf("%s has %d bytes, with %.40q at %d; want %d, with %.40q", what, len(got), got[at:], at, len(want), want[at:])
	}
}

// wantOnlyFiles checks every file beneath a folder.
func wantOnlyFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	for name, content := range want {
		wantBytes(t, name, testfile.Text(t, dir, name), content)
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, ok := want[name]; err == nil && !ok && !entry.IsDir() {
			t.Errorf("%s is one file too many", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
