package output

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestIdleCapturesAreCheapAndEndWithTheirWritersOpen(t *testing.T) {
	const tasks = 200
	usage := func() (threads int, bytes int64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return pprof.Lookup("threadcreate").Count(), int64(stats.HeapAlloc + stats.StackInuse)
	}
	dir := t.TempDir()
	path := func(task int) string { return filepath.Join(dir, strconv.Itoa(task)) }
	threadsBefore, bytesBefore := usage()
	var captures []*Capture
	for task := range tasks {
		c, err := NewCapture(t.Context(), Files{Stdout: path(task), Stderr: path(task) + ".err", Limit: minLimit}, 0)
		if err != nil {
			t.Fatal(err)
		}
		c.Start()
		defer c.Stdout.Close()
		defer c.Stderr.Close()
		captures = append(captures, c)
		_, _ = c.Stdout.WriteString("first ")
		for data := []byte(nil); len(data) == 0; data, _ = os.ReadFile(path(task)) {
			runtime.Gosched()
		}
	}
	threads, bytes := usage()
	if threads -= threadsBefore; threads > tasks/2 {
		t.Errorf("%d tasks took %d threads", tasks, threads)
	}
	if each := (bytes - bytesBefore) / tasks; each > bufferBytes/2 {
		t.Errorf("an idle task takes %d bytes", each)
	}
	for task, c := range captures {
		_, _ = c.Stdout.WriteString("last")
		_, err := c.End()
		if data, _ := os.ReadFile(path(task)); err != nil || string(data) != "first last" {
			t.Errorf("task %d: got %q, %v", task, data, err)
		}
	}
}
