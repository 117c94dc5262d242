package cluster

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"
)

var (
	root   string   // of the repository
	builds sync.Map // of func() error, by the path of the program
)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weftrm/weft").Output()
	if err != nil {
		panic(fmt.Errorf("find the repository: %w", err))
	}
	root = strings.TrimSpace(string(dir))
	m.Run()
	stopShared()
}

// Root returns the path of the repository.
func Root() string { return root }

// Weft returns the path of the weft binary.
func Weft(t testing.TB) string {
	t.Helper()
	return Build(t, "services/weft")
}

// Build builds the program in a folder of the repository, once in a run, and returns its path.
// It has the race detector if the tests do.
func Build(t testing.TB, folder string) string {
	t.Helper()
	kind, env, args := "plain", []string{"CGO_ENABLED=0"}, []string{"."}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		kind, env, args = "race", nil, []string{"-race", "."}
	}
	return build(t, filepath.Join(root, "bin", "tests", kind, folder, filepath.Base(folder)), folder, env, args...)
}

// NATSCLI returns the path of the stock nats command.
func NATSCLI(t testing.TB) string {
	t.Helper()
	return tool(t, "nats", "tools/nats", "github.com/nats-io/natscli/nats")
}

func natsServer(t testing.TB) string {
	t.Helper()
	return tool(t, "nats-server", ".", "github.com/nats-io/nats-server/v2")
}

// tool builds as the Makefile does, and into the same place, where the next run finds it up to date.
func tool(t testing.TB, name, module, pkg string) string {
	t.Helper()
	return build(t, filepath.Join(root, "bin", name), module, []string{"GOWORK=off", "CGO_ENABLED=0"}, pkg)
}

func build(t testing.TB, program, folder string, env []string, args ...string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(program, sync.OnceValue(func() error {
		return buildOnce(program, folder, env, args)
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("build %s: %v", filepath.Base(program), err)
	}
	return program
}

// buildOnce has the packages of one `go test` share a build. The first to get the lock builds, and leaves the run's name in it.
func buildOnce(program, folder string, env, args []string) error {
	if err := os.MkdirAll(filepath.Dir(program), 0o750); err != nil {
		return err
	}
	lock, err := os.OpenFile(program+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	run := runName()
	if last, err := io.ReadAll(lock); err != nil || string(last) == run {
		return err
	}
	// Another run may be using the program, so it is replaced in one step. The link lets go build find it up to date.
	next := program + ".next"
	defer os.Remove(next)
	_ = os.Link(program, next) // at first there is none
	cmd := exec.Command("go", append([]string{"build", "-o", next}, args...)...)
	cmd.Dir, cmd.Env = filepath.Join(root, folder), append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(next, program); err != nil {
		return err
	}
	return os.WriteFile(lock.Name(), []byte(run), 0o600)
}

// runName is the same for all the packages of one `go test`, and differs for any other run.
func runName() string {
	parent := &ps.Process{Pid: int32(os.Getppid())}
	name, _ := parent.Name()
	if started, err := parent.CreateTime(); err == nil && name == "go" {
		return fmt.Sprint(parent.Pid, " ", started)
	}
	return rand.Text()
}
