package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	root    string   // of the repository
	scratch string   // holds what this run builds from the repository's own code
	builds  sync.Map // of func() error, by the path of the program
)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weftrm/weft").Output()
	if err != nil {
		panic(fmt.Errorf("find the repository: %w", err))
	}
	root = strings.TrimSpace(string(dir))
	if scratch, err = os.MkdirTemp("", "weft-tests-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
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
	env, args := []string{"CGO_ENABLED=0"}, []string{"."}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		env, args = nil, []string{"-race", "."}
	}
	return build(t, filepath.Join(scratch, folder, filepath.Base(folder)), folder, env, args...)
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
		cmd := exec.Command("go", append([]string{"build", "-o", program}, args...)...)
		cmd.Dir, cmd.Env = filepath.Join(root, folder), append(os.Environ(), env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("build %s: %v", filepath.Base(program), err)
	}
	return program
}
