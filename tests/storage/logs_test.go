package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func bytesUnder(dir string) (sum int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() { // files come and go
			sum += info.Size()
		}
		return nil
	})
	return sum
}

func TestAFloodOfOutputIsCutAndHarmsNoOther(t *testing.T) {
	cluster.Slow(t, "a task writes a gigabyte")
	t.Parallel()
	const limit = 10 << 20
	c := cluster.Start(t, cluster.Options{Settings: "storage: {logs: 16M}\n", NodeFlags: map[string][]string{"node0": {"--log-limit", "10M"}}})
	quiet := c.Detach("--", "sh", "-c", "echo before the flood >&2")
	c.MustRun("app", "wait", quiet)
	cue := filepath.Join(t.TempDir(), "cue")
	flood := c.Detach("--", "sh", "-c", `exec 3>&1 >&2; echo early >&3; echo the first line; head -c 1000000000 /dev/zero; printf '\nflooded\n'; touch "$0.flooded"
		until [ -e "$0" ]; do sleep 0.05; done; echo the last line; exit 1`, cue)
	cluster.Eventually(t, "the flood to pass", func() bool {
		if used := bytesUnder(filepath.Join(c.Dir, "nodes", "node0", "containers")); used > limit {
			t.Fatalf("the node holds %d bytes", used)
		}
		_, err := os.Stat(cue + ".flooded")
		return err == nil
	})
	cluster.Eventually(t, "live output", func() bool { return strings.Contains(c.Run("logs", flood).Stderr, "flooded\n") })
	testfile.Put(t, filepath.Dir(cue), "cue", "")
	expect.Result(t, c.Run("app", "wait", flood), 1)

	for _, command := range [][]string{{"logs", flood}, {"app", "attach", flood}} {
		got := c.Run(command...)
		log := strings.ReplaceAll(got.Stderr, "\x00", "")
		if size := len(got.Stderr); got.Stdout != "early\n" || !strings.HasPrefix(log, "the first line\n") || size < limit*45/100 || size > limit*60/100 {
			t.Errorf("%s gave %q, and a log of %d bytes: %.500q", command, got.Stdout, size, log)
		}
		got.Stderr = log
		expect.Result(t, got, 1, "bytes of its standard error are cut here]\n\nflooded\nthe last line\n")
		if strings.Contains(log, "output is missing") != (command[0] == "logs") { // to a run, only standard output counts
			t.Errorf("%s said %q", command, log)
		}
	}
	if kept := c.Run("logs", quiet).Stderr; kept != "before the flood\n" {
		t.Errorf("the earlier application's output is %q", kept)
	}
}

func TestOutputOutlivesItsNodeAndSaysWhatMayBeLost(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{NodeExpiry: 2 * time.Second})
	app := c.Detach("--", "sh", "-c", "echo so far; exec sleep 1000")
	cluster.Eventually(t, "live output", func() bool { return c.Run("logs", app).Stdout == "so far\n" })
	c.Signal("node0", syscall.SIGSTOP)
	c.MustRun("app", "kill", app)

	got := c.Run("logs", app)
	if expect.Result(t, got, 1, "lost with its node"); got.Stdout != "so far\n" {
		t.Errorf("its output is %q", got.Stdout)
	}
	c.Signal("node0", syscall.SIGCONT)
	c.WaitReady()
}

func TestOutputPastRetentionIsReportedAsSuch(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {logs_age: 1s}\n"})
	app := c.Detach("--", "sh", "-c", "echo data; echo brief >&2")
	c.MustRun("app", "wait", app)
	cluster.Eventually(t, "the log to expire", func() bool { return cluster.ReportOf[client.Storage](t, c, "files", "list").Users[0].Logs == 0 })
	got := c.Run("app", "attach", app)
	if expect.Result(t, got, 0, "6 bytes of its standard error are cut here"); got.Stdout != "data\n" {
		t.Errorf("its standard output is %q", got.Stdout)
	}
	expect.Result(t, c.Run("logs", app), 1, "no longer kept")
}
