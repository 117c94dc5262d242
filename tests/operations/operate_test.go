package operations

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestDevGoesOnWhereItWasWhenMovedAndItsPortIsTaken(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	job := strings.TrimSpace(c.MustRun("run", "--detach", "--", "echo", "kept"))
	c.MustRun("app", "wait", job)
	expect.Exit(t, 1, "already running", "dev", "--dir", c.Dir)
	c.MustRun("node", "list") // the second one left the first one's client file alone
	c.Stop(cluster.Dev)
	if _, err := os.Stat(c.Config); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the client file of a stopped cluster: %v", err)
	}
	if log := c.Log(cluster.Dev); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
		t.Errorf("nothing went wrong, and the log has:\n%s", log)
	}

	moved := filepath.Join(t.TempDir(), "moved")
	taken, err := net.Listen("tcp", strings.TrimPrefix(c.URL, "nats://"))
	if err := errors.Join(err, os.Rename(c.Dir, moved)); err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	expect.Exit(t, 1, "choose another port", "dev", "--dir", moved, "--port", strconv.Itoa(taken.Addr().(*net.TCPAddr).Port))

	again := cluster.Command(t, "dev", "--dir", moved, "--nodes", "2")
	if err := again.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(again.Process.Signal(syscall.SIGINT), again.Wait()); err != nil {
			t.Errorf("after Ctrl-C: %v", err)
		}
	}()
	c.Config = filepath.Join(moved, "client.yaml")
	cluster.Eventually(t, "client.yaml", func() bool { _, err := os.Stat(c.Config); return err == nil })
	if nodes := c.MustRun("node", "list"); strings.Count(nodes, "RUNNING") != 2 {
		t.Errorf("the nodes are:\n%s", nodes)
	}
	if output := c.MustRun("logs", job); !strings.Contains(output, "kept") {
		t.Errorf("the earlier job's output is %q", output)
	}
	expect.Working(t, c)
	if _, err := os.Stat(c.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the old folder was used again: %v", err)
	}
}

func TestDevGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Lease: time.Second})
	master := c.Unmanaged()
	c.Restart(cluster.Dev)
	c.WaitReady()
	cluster.Eventually(t, "the master to reconnect", master.IsConnected)
	expect.Accepted(t, master.Caller, "register", "{}")
	expect.Working(t, c)
}

func TestOperatorsMistakesAreNamed(t *testing.T) {
	t.Parallel()
	// Nothing listens on this cluster's port: each of these fails before it would wait for NATS.
	dir := t.TempDir()
	config := filepath.Join(dir, "cluster.yaml")
	made := cluster.Run(t, cluster.Command(t, "init", "--dir", dir, "--port", strconv.Itoa(cluster.FreePort(t)), "--nodes", "a, b c"))
	if made.Status != 0 || !strings.Contains(made.Stdout, "weft serve nodemanager --config "+config+" --name 'b c'\n") {
		t.Fatalf("got %+v", made)
	}
	expect.Exit(t, 1, "would replace it", "init", "--dir", dir)
	expect.Exit(t, 2, "--dir", "init")
	expect.Exit(t, 2, "--users: a name is empty", "init", "--dir", t.TempDir(), "--users", "a,,b")
	expect.Exit(t, 2, "--port", "init", "--dir", t.TempDir(), "--port", "70000")
	expect.Exit(t, 1, "weft serve", "dev", "--dir", dir)
	expect.Exit(t, 2, "--nodes must be from 1", "dev", "--nodes", "0")
	expect.Exit(t, 2, "more than 0", "dev", "--vcores", "0")
	expect.Exit(t, 2, "scheduler", "serve", "sheduler", "--config", config)
	expect.Exit(t, 2, "--config", "serve", "scheduler")
	expect.Exit(t, 2, "unknown flag: --memory", "serve", "scheduler", "--config", config, "--memory", "1G")
	expect.Exit(t, 2, "--resource", "serve", "nodemanager", "--config", config, "--resource", "gpu")
	expect.Exit(t, 2, "weft init --nodes", "serve", "nodemanager", "--config", config, "--name", "c")
	expect.Exit(t, 2, "absent.yaml", "serve", "scheduler", "--config", filepath.Join(dir, "absent.yaml"))
}

func TestVersion(t *testing.T) {
	t.Parallel()
	var report struct{ Version string }
	got := cluster.Run(t, cluster.Command(t, "version", "--json"))
	if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || report.Version == "" {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got := cluster.Run(t, cluster.Command(t, "version")); !strings.HasPrefix(got.Stdout, "weft "+report.Version) {
		t.Errorf("got %+v", got)
	}
}
