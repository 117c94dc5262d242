package recovery

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// smallDisk is a folder with a file system of its own.
type smallDisk string

// mountDisk puts 256 MiB under a folder, and keeps what that holds. stop must end whatever uses it.
func mountDisk(t *testing.T, dir string, stop func()) smallDisk {
	t.Helper()
	expect.NoError(t, os.MkdirAll(dir, 0o700))
	held, err := os.OpenRoot(dir)
	expect.NoError(t, err)
	defer held.Close()
	if err := syscall.Mount("weft-test", dir, "tmpfs", 0, "size=256m,mode=0700"); err != nil {
		t.Skipf("a small disk needs the right to mount: %v", err)
	}
	t.Cleanup(func() {
		stop()
		expect.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	expect.NoError(t, os.CopyFS(dir, held.FS()))
	return smallDisk(dir)
}

// fill leaves this many bytes free.
func (d smallDisk) fill(t *testing.T, free int64) {
	t.Helper()
	file, err := os.Create(filepath.Join(string(d), "filler"))
	expect.NoError(t, err)
	defer file.Close()
	var size int64
	for step := int64(64 << 20); step >= 4096; {
		if err := syscall.Fallocate(int(file.Fd()), 0, size, step); errors.Is(err, syscall.ENOSPC) {
			step /= 2
		} else if !errors.Is(err, syscall.EINTR) {
			expect.NoError(t, err)
			size += step
		}
	}
	expect.NoError(t, file.Truncate(size-free))
}

func (d smallDisk) free(t *testing.T) {
	t.Helper()
	expect.NoError(t, os.Remove(filepath.Join(string(d), "filler")))
}

// startOnSmallDisks gives a small disk to each server, and to history's index. That is the first.
func startOnSmallDisks(t *testing.T, o cluster.Options) (*cluster.Cluster, []smallDisk) {
	t.Helper()
	var disks []smallDisk
	o.Binary = cluster.Weft(t)
	o.BeforeStart = func(c *cluster.Cluster) {
		folders := []string{"index", "nats"}
		if o.Servers > 1 {
			folders = []string{"index", "nats/0", "nats/1", "nats/2"}
		}
		for _, folder := range folders {
			disks = append(disks, mountDisk(t, filepath.Join(c.Dir, folder), c.Close))
		}
	}
	c := cluster.Start(t, o)
	return c, disks
}

func TestAClusterSaysThatItsDiskIsFullAndRecovers(t *testing.T) {
	cluster.Slow(t, "it fills disks of 256 MiB, and waits for NATS to notice")
	t.Parallel()
	for name, o := range map[string]cluster.Options{
		"dev":           {Dev: true, VCores: "2.5"},
		"one server":    {VCores: "2.5"},
		"three servers": {VCores: "2.5", Servers: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const tasks, cause = 12, "the cluster's disk is full"
			c, disks := startOnSmallDisks(t, o)
			before := strings.TrimSpace(c.MustRun("run", "--detach", "--", "echo", "before"))
			c.MustRun("app", "wait", before)
			dir := t.TempDir()
			run := cluster.Background(t, c.Command("run", "-n", strconv.Itoa(tasks), "--", "sh", "-c",
				`cd "$0"; echo >>starts; until [ -e go ]; do sleep 0.05; done; seq 5000`, dir))
			cluster.Eventually(t, "a task", func() bool { _, err := os.Stat(filepath.Join(dir, "starts")); return err == nil })
			for _, disk := range disks {
				disk.fill(t, 0)
			}
			testfile.Put(t, dir, "go", "")
			run.AwaitStderr(t, cause)
			file := testfile.Put(t, dir, "app.yaml", "name: abandoned\nmaster: {command: ['true']}\n")
			abandoned := cluster.Background(t, c.Command("submit", file))
			abandoned.AwaitStderr(t, cause)
			expect.NoError(t, abandoned.Process.Kill())
			abandoned.Result()

			for _, disk := range disks {
				disk.free(t)
			}
			got := run.Result()
			expect.Result(t, got, 0, fmt.Sprintf("%d of %[1]d tasks succeeded", tasks))
			starts, err := os.ReadFile(filepath.Join(dir, "starts"))
			if lines := strings.Count(got.Stdout, "\n"); lines != tasks*5000 || len(starts) != tasks || err != nil {
				t.Errorf("%d lines came from %d starts: %v", lines, len(starts), err)
			}
			if logs := c.MustRun("logs", before); !strings.Contains(logs, "before") {
				t.Errorf("the output from before is %q", logs)
			}
			if apps := cluster.ReportOf[[]client.AppSummary](t, c, "app", "list"); len(apps) != 2 {
				t.Errorf("the applications are %+v", apps)
			}

			if o.Servers > 1 { // there a mirror can take half a minute to notice a restart
				return
			}
			auditor, core := c.Auditor(), c.Core()
			cluster.Eventually(t, "the auditors' mirror", func() bool {
				mirror, err := auditor.Stream(t.Context(), "WEFT_HISTORY")
				return err == nil && mirror.CachedInfo().State.Msgs == cluster.Held(t, core, "WEFT_HISTORY").Msgs
			})
			if !o.Dev {
				return
			}

			// The index alone.
			c.MustRun("history", "list")
			disks[0].fill(t, 0)
			last := strings.TrimSpace(c.MustRun("run", "--detach", "--", "true"))
			list := cluster.Background(t, c.Command("history", "list"))
			list.AwaitStderr(t, "the disk of history's index is full")
			disks[0].free(t)
			if got := list.Result(); got.Status != 0 || !strings.Contains(got.Stdout, last) || !strings.Contains(got.Stdout, before) {
				t.Errorf("history is %+v", got)
			}
		})
	}
}

func TestStoresFitASmallDiskAndKeepTheirSizes(t *testing.T) {
	cluster.Slow(t, "it fills a disk of 256 MiB")
	t.Parallel()
	c, disks := startOnSmallDisks(t, cluster.Options{Copies: 2})
	c.MustRun("run", "--", "true")
	limits := func() map[string]int64 {
		all := map[string]int64{}
		list := c.Core().ListStreams(t.Context())
		for info := range list.Info() {
			all[info.Config.Name] = info.Config.MaxBytes
		}
		expect.NoError(t, list.Err())
		return all
	}
	first := limits()
	if first["WEFT_EVENTS"] != 16<<20 || first["WEFT_HISTORY"] != 32<<20 {
		t.Errorf("the limits are %v", first)
	}

	all := []string{cluster.NATS}
	for _, service := range cluster.Services {
		all = append(all, c.Copies(service)...)
	}
	c.Stop(all[1:]...)
	c.Stop(cluster.NATS)
	disks[1].fill(t, 1<<20)
	c.Restart(all...)
	c.WaitReady()
	disks[1].free(t)
	big := testfile.Put(t, t.TempDir(), "big", strings.Repeat("x", 8<<20)) // more than was free at the start
	c.MustRun("run", "--file", big, "--", "true")
	if again := limits(); fmt.Sprint(again) != fmt.Sprint(first) {
		t.Errorf("the limits were %v, and are %v", first, again)
	}
	expect.Result(t, c.Run("serve", "historywriter", "--config", c.ServiceConfig(), "--storage-history", "1G"), 2, "cannot hold 1024 MiB for WEFT_HISTORY")
}
