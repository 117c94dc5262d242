package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/launch"
)

func newIsolatingCluster(t *testing.T) *cluster {
	t.Helper()
	c := newSharedCluster(t, config.RunAsSubmitter)
	if out, err := exec.CommandContext(context.Background(), "unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("it needs the right to mount: %v: %s", err, out)
	}
	return c
}

// openDir makes a folder in parent that all accounts can use, with a file f that holds its path.
func openDir(t *testing.T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "weft-test-") //nolint:usetesting // where it lies is the point
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(errors.Join(os.Chmod(dir, 0o777), os.WriteFile(dir+"/f", []byte(dir+"\n"), 0o644))) //nolint:gosec // as it says
	return dir
}

func TestUsersWithNoAccountCannotReadOrSignalEachOther(t *testing.T) {
	t.Parallel()
	c := newIsolatingCluster(t)
	c.startManager()
	name := "weft-test-" + filepath.Base(filepath.Dir(c.cfg.Node.Dir))
	c.order(by("ann", shell(1, `umask 0; for dir in /tmp /dev/shm; do echo secret > $dir/$1 || exit; done; echo $$; exec sleep 600`, name)))
	pid := c.pid(1)
	const try = `pid=$1; shift; kill $pid 2>/dev/null && echo killed; for path; do cat "$path" 2>/dev/null; done; whoami; id -gn; getent passwd $USER | cut -d: -f5; echo $TMPDIR`
	places := []string{"/tmp/" + name, "/dev/shm/" + name, c.folder(1) + "/tmp/tmp/" + name}
	c.order(by("bob", shell(2, try, fmt.Sprint(pid), places[0], places[1], places[2], fmt.Sprintf("/proc/%d/root/tmp/%s", pid, name))))
	c.wantStdout(2, "weft-bob\nweft-bob\nweft-bob\n/tmp\n")
	for _, path := range places[:2] {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("the machine has %s", path)
		}
	}
	if data, err := os.ReadFile(places[2]); string(data) != "secret\n" {
		t.Errorf("its /tmp is not in its folder: %q, %v", data, err)
	}
}

func TestWhatAContainerNeedsOfTheMachinesTmpStaysReachable(t *testing.T) {
	t.Parallel()
	c := newIsolatingCluster(t)
	listed, inMemory, cwd, other, outside := openDir(t, "/tmp"), openDir(t, "/dev/shm"), openDir(t, "/tmp"), openDir(t, "/tmp"), openDir(t, "/var/tmp")
	must(errors.Join(os.Symlink(cwd, outside+"/in"), os.Symlink(outside, other+"/out"), os.WriteFile(other+"/program", nil, 0o755))) //nolint:gosec // a program
	c.cfg.Node.SharedDirs = []string{listed, inMemory, listed + "/f", "/tmp/weft-test-missing"}
	c.startManager()
	const read = `for dir; do cat "$dir/f" 2>/dev/null; done; echo new > new`
	for n, test := range []struct {
		cwd  string
		sees []string
	}{
		{"", []string{listed, inMemory}},
		{cwd, []string{listed, inMemory, cwd, cwd}},
		{outside + "/in", []string{listed, inMemory, cwd, cwd}},
		{other + "/out", []string{listed, inMemory, outside}},
	} {
		c.order(by("ann", start(n, launch.Spec{Command: []string{"sh", "-c", read, "sh", listed, inMemory, cwd, other, "."}, Cwd: test.cwd})))
		c.wantStdout(n, strings.Join(test.sees, "\n")+"\n")
	}
	if _, err := os.Stat(cwd + "/new"); err != nil {
		t.Error(err)
	}
	c.order(by("ann", start(5, launch.Spec{Command: []string{"sh", "-c", `cat "$0/f"; echo $TMPDIR`, other}, Cwd: "/tmp"})))
	c.wantStdout(5, other+"\n"+c.temp(5)+"\n")
	c.order(by("ann", start(6, launch.Spec{Command: []string{"cat", "f"}, Files: []launch.File{{Name: "f", Source: "file://" + other + "/f"}}})))
	c.wantStdout(6, other+"\n")
	c.order(by("ann", start(7, launch.Spec{Command: []string{other + "/program"}})))
	c.wantExit(7, 127, "node.shared_dirs")
	c.awaitNoFolders()
	if _, err := os.Stat(listed + "/f"); err != nil {
		t.Errorf("a listed folder was emptied with the containers': %v", err)
	}
}

func TestATmpdirThatALaunchSetsStaysReachable(t *testing.T) {
	t.Parallel()
	c := newIsolatingCluster(t)
	own, inMemory := openDir(t, "/tmp"), openDir(t, "/dev/shm")
	c.startManager()
	const try = `mktemp >/dev/null && for dir; do cat "$dir/f" 2>/dev/null; done; echo done`
	for n, test := range []struct{ tmpdir, want string }{
		{own, own + "\ndone\n"},
		{inMemory + "/", inMemory + "\ndone\n"},
		{"/tmp/", "done\n"},
		{"/dev/shm", "done\n"},
	} {
		c.order(by("ann", start(n, launch.Spec{Command: []string{"sh", "-c", try, "sh", own, inMemory}, Env: map[string]string{"TMPDIR": test.tmpdir}})))
		c.wantStdout(n, test.want)
	}
}

func TestAListedFolderIsNoWayPastAClosedOne(t *testing.T) {
	t.Parallel()
	c := newIsolatingCluster(t)
	closed := openDir(t, "/tmp")
	inner := openDir(t, closed)
	must(os.Chmod(closed, 0o700)) //nolint:gosec // a folder
	c.cfg.Node.SharedDirs = []string{inner}
	c.startManager()
	c.order(by("ann", shell(1, `cat "$1/f" 2>/dev/null || echo closed`, inner)))
	c.wantStdout(1, "closed\n")
}
