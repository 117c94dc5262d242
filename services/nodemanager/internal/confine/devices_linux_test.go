package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/shared/ids"
)

// bareV2 sets no limits, so that it needs no controllers.
type bareV2 struct{ *v2 }

func (bareV2) limit(Limits) error { return nil }

func TestAGroupCannotOpenWhatItIsDenied(t *testing.T) {
	t.Run("the machine's cgroups", func(t *testing.T) { testDeny(t, cgroups(t)) })
	t.Run("v2", func(t *testing.T) {
		base := cgroup.Own().Unified.Dir
		if base == "" || unix.Access(base, unix.W_OK) != nil {
			t.Skip("no cgroup of v2 can be made here")
		}
		testDeny(t, &Manager{refresh: func() {}, groups: map[*Group]bool{}, newBackend: func(id ids.Container) (backend, error) {
			f := &v2{cgroupDir: cgroupDir(fmt.Sprintf("%s/%s%d-%s", base, groupPrefix, os.Getpid(), id))}
			return bareV2{f}, os.Mkdir(string(f.cgroupDir), 0o700)
		}})
	})
	if err := Watch("a test").GuardDevices(Device{1, 5}); err == nil {
		t.Error("the watcher claims to deny devices")
	}
}

func testDeny(t *testing.T, manager *Manager) {
	dir := t.TempDir()
	// The numbers of /dev/null, /dev/zero and /dev/full, which every kernel has.
	for name, minor := range map[string]uint32{"null": 3, "zero": 5, "full": 7} {
		if err := unix.Mknod(filepath.Join(dir, name), unix.S_IFCHR|0o600, int(unix.Mkdev(1, minor))); err != nil {
			t.Skip("making a device file needs root: ", err)
		}
	}
	if _, err := os.ReadFile(filepath.Join(dir, "null")); err != nil {
		t.Skip("device files do not work in the temporary folder: ", err)
	}
	if err := manager.GuardDevices(Device{1, 5}); errors.Is(err, syscall.EPERM) {
		t.Skip("root here may not deny devices: ", err)
	} else if err != nil {
		t.Fatal(err)
	}
	many := []Device{{1, 7}}
	for minor := range uint32(1500) {
		many = append(many, Device{511, minor})
	}
	for want, denied := range map[string][]Device{"full null zero": nil, "null": {{1, 5}, {2, 3}, {1, 7}}, "null zero": many} {
		lastID.Number++
		group, err := manager.New(lastID, Limits{})
		must(err)
		must(group.Deny(denied))
		k := &task{Group: group, t: t, dir: dir}
		k.pid, err = group.Start(func(attr *syscall.SysProcAttr) (int, error) {
			script := `echo $(for f in full null zero; do (true <$f) 2>errors && echo $f; done) >opened`
			return syscall.ForkExec("/bin/sh", []string{"sh", "-c", script}, &syscall.ProcAttr{Dir: dir, Sys: attr, Files: []uintptr{0, 1, 2}})
		})
		must(err)
		k.wait()
		if got := k.await("opened"); got != want {
			t.Errorf("it opened %q, not %q", got, want)
		}
		k.end()
		wantGone(t, k.Ref())
	}
}
