package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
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
	t.Parallel()
	const limit = 10 << 20
	c := cluster.Start(t, cluster.Options{Settings: "storage: {logs: 16M}\n", NodeFlags: map[string][]string{"node0": {"--log-limit", "10M"}}})
	quiet := detach(c, "--", "echo", "before the flood")
	c.MustRun("app", "wait", quiet)
	cue := filepath.Join(t.TempDir(), "cue")
	flood := detach(c, "--", "sh", "-c", `echo early >&2; head -c 1000000000 /dev/zero; printf '\nflooded\n'; touch "$0.flooded"
		until [ -e "$0" ]; do sleep 0.05; done; echo the last line; exit 1`, cue)
	cluster.Eventually(t, "the flood to pass", func() bool {
		if used := bytesUnder(filepath.Join(c.Dir, "nodes", "node0", "containers")); used > limit {
			t.Fatalf("the node holds %d bytes", used)
		}
		_, err := os.Stat(cue + ".flooded")
		return err == nil
	})
	cluster.Eventually(t, "live output", func() bool { return strings.HasSuffix(c.Run("logs", flood).Stdout, "flooded\n") })
	putFile(t, filepath.Dir(cue), "cue", "")
	wantResult(t, c.Run("app", "wait", flood), 1)

	got := c.Run("logs", flood)
	if !strings.HasSuffix(got.Stdout, "\nflooded\nthe last line\n") || len(got.Stdout) < limit*45/100 || len(got.Stdout) > limit*60/100 {
		t.Errorf("got %d bytes, which end in %q", len(got.Stdout), got.Stdout[max(len(got.Stdout)-30, 0):])
	}
	got.Stdout = ""
	wantResult(t, got, 1, "early\n", "bytes of its standard output are cut here", "node.log_limit")
	if kept := c.MustRun("logs", quiet); kept != "before the flood\n" {
		t.Errorf("the earlier application's output is %q", kept)
	}
}

func TestOutputOutlivesItsNodeAndSaysWhatMayBeLost(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{NodeExpiry: 2 * time.Second})
	app := detach(c, "--", "sh", "-c", "echo so far; exec sleep 1000")
	cluster.Eventually(t, "live output", func() bool { return c.Run("logs", app).Stdout == "so far\n" })
	c.Signal("node0", syscall.SIGSTOP)
	c.MustRun("app", "kill", app)

	got := c.Run("logs", app)
	if wantResult(t, got, 1, "lost with its node"); got.Stdout != "so far\n" {
		t.Errorf("its output is %q", got.Stdout)
	}
	c.Signal("node0", syscall.SIGCONT)
	c.WaitReady()
}

func TestOutputPastRetentionIsReportedAsSuch(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Settings: "storage: {logs_age: 1s}\n"})
	app, js := detach(c, "--", "echo", "brief"), c.Core()
	c.MustRun("app", "wait", app)
	cluster.Eventually(t, "it to expire", func() bool { state := held(t, js, "WEFT_LOGS"); return state.LastSeq > 0 && state.Msgs == 0 })
	wantResult(t, c.Run("logs", app), 1, "no longer kept")
}
