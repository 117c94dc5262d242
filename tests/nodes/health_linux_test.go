package nodes

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

func TestAFullDiskTakesANodeOutUntilItIsWellBelowTheLimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m,mode=755"); err != nil {
		t.Skipf("it fills a small disk of its own, and may not mount one: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	s := stage.New(t, cluster.Options{NodeFlags: map[string][]string{"node0": {"--dir", dir, "--disk-limit", "90", "--health-interval", "100ms"}}})
	// fill leaves the disk half a point above that.
	fill := func(percent int) {
		file, err := os.OpenFile(filepath.Join(dir, "ballast"), os.O_CREATE|os.O_WRONLY, 0o600)
		s.Must(err)
		defer file.Close()
		info, err := file.Stat()
		s.Must(err)
		var disk syscall.Statfs_t
		s.Must(syscall.Statfs(dir, &disk))
		size := info.Size() + disk.Bsize*(int64(disk.Blocks)*int64(10*percent+5)/1000-int64(disk.Blocks-disk.Bfree))
		s.Must(syscall.Fallocate(int(file.Fd()), 0, 0, size))
		s.Must(file.Truncate(size))
	}
	a := askerWithTask(s)

	fill(95)
	wantChange(s, a, status.NodeUnhealthy, "the disk of "+dir+" is 95% full")
	askTask(s, a, 2)
	a.WantWait(status.WaitNoNodes, "unhealthy")

	fill(87)
	cluster.Eventually(t, "the new measure", func() bool {
		return strings.Contains(s.AwaitNode("node0", status.NodeUnhealthy).Reason, "87% full")
	})
	s.WantRuns(0, "2-0")

	fill(80)
	wantChange(s, a, status.NodeRunning, "")
	finishBoth(s, a)
}
