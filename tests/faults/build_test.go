package faults

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// edit changes a source file for one build, so that the product needs no hook for tests.
type edit struct{ file, old, new string }

// programs are builds whose wall clocks the test can move, a process at a time.
type programs struct {
	t              *testing.T
	weft, master   string
	clocks, folder string
}

// build makes the edits, whose files are relative to the repository.
func build(t *testing.T, edits ...edit) *programs {
	t.Helper()
	p := &programs{t: t, clocks: t.TempDir(), folder: t.TempDir()}
	p.weft, p.master = filepath.Join(p.folder, "weft"), filepath.Join(p.folder, "master")
	replace := map[string]string{}
	for _, e := range edits { // before the skip, so that `make test` tells of an edit that no longer fits
		p.apply(replace, filepath.Join(cluster.Root(), e.file), e)
	}
	if *length == 0 || testing.Short() {
		t.Skip("it rebuilds everything with a clock that can jump; run `make faults`")
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	timePackage := filepath.Join(strings.TrimSpace(string(goroot)), "src", "time")
	const now = "\tsec, nsec, mono := runtimeNow()\n"
	replace[filepath.Join(timePackage, "shift.go")] = filepath.Join(cluster.Root(), "tests", "faults", "testdata", "clock.go")
	p.apply(replace, filepath.Join(timePackage, "time.go"), edit{old: now, new: now + "\tsec += shift.Load()\n"})
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(p.folder, "overlay.json"), overlay, 0o600))

	cmd := exec.Command("go", "build", "-overlay", filepath.Join(p.folder, "overlay.json"),
		"-ldflags", "-w -X 'time.shiftFolder="+p.clocks+"'", "-o", p.folder, "./services/weft", "./tests/faults/master")
	cmd.Dir, cmd.Env = cluster.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return p
}

func (p *programs) apply(replace map[string]string, path string, e edit) {
	p.t.Helper()
	text, err := os.ReadFile(path)
	must(p.t, err)
	if n := strings.Count(string(text), e.old); n != 1 {
		p.t.Fatalf("%s has %q %d times, and this test needs to replace it once", path, e.old, n)
	}
	replace[path] = filepath.Join(p.t.TempDir(), filepath.Base(path))
	must(p.t, os.WriteFile(replace[path], []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600))
}

// setClock puts a process's wall clock that far from the machine's. Its monotonic clock is untouched.
func (p *programs) setClock(pid int, offset time.Duration) {
	p.t.Helper()
	file, err := os.OpenFile(filepath.Join(p.clocks, strconv.Itoa(pid)), os.O_WRONLY|os.O_CREATE, 0o600)
	must(p.t, err)
	defer file.Close()
	must(p.t, binary.Write(file, binary.NativeEndian, int64(offset/time.Second)))
}
