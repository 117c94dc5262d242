package devices

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/weftrm/weft/shared/ids"
)

func TestDetect(t *testing.T) {
	const three = `printf '0, GPU-aa11\n1, GPU-bb22\n2, GPU-cc33\n'`
	for _, tc := range []struct {
		script, visible, want string
		fails                 bool
	}{
		{"", "unset", "", false},
		{three, "unset", "0,1,2", false},
		{three, "2, GPU-aa", "0,2", false},
		{three, "", "", false},
		{three, "-1", "", false},
		{"echo no driver; exit 9", "unset", "", true},
		{"echo No devices were found", "unset", "", true},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if t.Setenv(Variable, tc.visible); tc.visible == "unset" {
			os.Unsetenv(Variable)
		}
		if tc.script != "" {
			if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\n"+tc.script), 0o700); err != nil { //nolint:gosec // it is a program
				t.Fatal(err)
			}
		}
		if gpus, err := Detect(t.Context()); List(gpus) != tc.want || (err != nil) != tc.fails {
			t.Errorf("%+v: got %v, %v", tc, gpus, err)
		}
	}
}

func TestNoGPUIsLentTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		id := func(n ids.ContainerNumber) ids.Container { return ids.Container{Number: n} }
		pool := NewPool([]int{0, 2, 5})
		take := func(n ids.ContainerNumber, count int, want string) {
			if gpus, err := pool.Take(t.Context(), id(n), count); err != nil || List(gpus) != want {
				t.Errorf("container %d got %v, %v; want %s", n, gpus, err, want)
			}
		}
		pool.Restore(id(1), []int{2})
		take(2, 2, "0,5")
		take(3, 0, "")
		if _, err := pool.Take(t.Context(), id(4), 4); err == nil {
			t.Error("it lent more than it has")
		}
		stopped, stop := context.WithCancel(t.Context())
		stop()
		if _, err := pool.Take(stopped, id(5), 1); !errors.Is(err, context.Canceled) {
			t.Errorf("with none free: %v", err)
		}
		go take(6, 2, "0,2")
		pool.Release(id(1))
		synctest.Wait()
		pool.Release(id(2))
		synctest.Wait()
		take(7, 1, "5")
	})
}
