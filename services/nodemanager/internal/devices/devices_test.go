package devices

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/shared/ids"
)

const unset, noSMI = "unset", "no nvidia-smi"

var proc = fstest.MapFS{
	"devices": {Data: []byte("Character devices:\n195 nvidia\n234 nvidia-caps-imex-channels\n237 nvidia-caps\n\nBlock devices:\n  7 loop\n")},
	"driver/nvidia-caps/mig-minors": {Data: []byte("config 1\nmonitor 2\ngpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\n" +
		"gpu1/gi2/access 156\ngpu1/gi2/ci0/access 157\ngpu1/gi3/access 165\ngpu10/gi1/access 1362\n")},
}

// offer takes cards as testdata/nvidia-smi does.
func offer(t *testing.T, cards, visible string, declared *int64) (pool *Pool, warnings error) {
	t.Helper()
	dir, err := filepath.Abs("testdata")
	if err != nil || cards == noSMI {
		dir = t.TempDir()
	}
	t.Setenv("PATH", dir)
	t.Setenv("CARDS", cards)
	if t.Setenv(Variable, visible); visible == unset {
		os.Unsetenv(Variable)
	}
	machine := Detect(t.Context(), proc)
	pool, err = machine.Offer(declared)
	return pool, errors.Join(append(machine.Problems, err)...)
}

func TestWhichGPUsAreOffered(t *testing.T) {
	const gpu0, gpu1, gpu2 = "GPU-aa00-1", "GPU-aa10-1", "GPU-aa20-1"
	one, three := new(int64(1)), new(int64(3))
	for _, tc := range []struct {
		cards, visible string
		declared       *int64
		want, warning  string
	}{
		{noSMI, unset, nil, "", ""},
		{noSMI, "0", nil, "", ""},
		{noSMI, unset, three, "0,1,2", ""},
		{noSMI, "", one, "", ""},
		{noSMI, "MIG-bb01-1", one, "MIG-bb01-1", ""},
		{noSMI, "5,3,-1,2", three, "5,3", ""},
		{"", unset, nil, "", "No devices found"},
		{"0 1 2", unset, nil, gpu0 + "," + gpu1 + "," + gpu2, ""},
		{"0 1 2", unset, one, gpu0, ""},
		{"0 1 2", unset, new(int64(0)), "", ""},
		{"0 1 2", "2, GPU-aa0,2", three, gpu2 + "," + gpu0, ""},
		{"0 1 2", "", one, "", ""},
		{"0 1 2", "0,-1,2", nil, gpu0, ""},
		{"0 1 2", "0,7,2", nil, gpu0, `"7"`},
		{"0 1 2", "1,GPU-aa,2", nil, gpu1, `"GPU-aa"`},
		{"0 1 2", "MIG-bb01-1", one, "", "MIG-bb01-1"},
		{"0 lost 2", unset, nil, gpu0 + "," + gpu2, "0000:11:00.0"},
		{"0 lost 2", "1,2", three, gpu2, "0000:11:00.0"},
		{"mute 1", unset, nil, gpu1, "GPU 0 is left out"},
		{"lost", unset, one, "", "Unknown Error"},
		{"mig1 0", unset, nil, "MIG-bb00-1,MIG-bb01-1," + gpu1, ""},
		{"mig1 0", "MIG-bb01-1", one, "MIG-bb01-1", ""},
		{"mig1 0", "MIG-GPU-aa00-1/1/0", nil, "MIG-bb01-1", ""},
		{"mig1 0", "0", nil, "MIG-bb00-1,MIG-bb01-1", ""},
		{"bare1 0", unset, nil, gpu1, "no MIG device"},
	} {
		pool, err := offer(t, tc.cards, tc.visible, tc.declared)
		if got := List(pool.IDs()); got != tc.want || (err == nil) != (tc.warning == "") || err != nil && !strings.Contains(err.Error(), tc.warning) {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestWhichFilesAreDenied(t *testing.T) {
	card := func(minor uint32) confine.Device { return confine.Device{Major: 195, Minor: minor} }
	mig := func(minor uint32) confine.Device { return confine.Device{Major: 237, Minor: minor} }
	type files = []confine.Device
	pool, _ := offer(t, "mig1 3 lost 0", "0,1", nil)
	for own, want := range map[ID]struct{ allowed, denied files }{
		"":           {files{card(255), card(254), mig(2)}, files{card(0), card(1), card(2), card(3), mig(147), mig(157)}},
		"GPU-aa10-1": {files{card(3), card(255)}, files{card(0), card(1), card(2), mig(147), mig(157)}},
		"MIG-bb00-1": {files{card(1), mig(156), mig(157)}, files{card(0), card(2), card(3), mig(147), mig(148), mig(165)}},
	} {
		denied := pool.Denied([]ID{own})
		for _, file := range slices.Concat(want.allowed, want.denied) {
			if got := slices.Contains(denied, file); got != slices.Contains(want.denied, file) {
				t.Errorf("with %q, that %v is denied is %v", own, file, got)
			}
		}
	}
	if pool, _ := offer(t, noSMI, unset, nil); pool.Denied(nil) != nil || pool.Sample() != nil || pool.Unguarded() != nil {
		t.Error("a machine with no GPU has something to guard")
	}
	for _, cards := range []string{noSMI, "N/A", "mig5"} {
		if pool, _ := offer(t, cards, unset, new(int64(1))); len(pool.IDs()) != 1 || pool.Denied(nil) != nil || pool.Unguarded() == nil {
			t.Errorf("%s: it must offer a GPU whose files it does not know, deny nothing, and say so", cards)
		}
	}
}

func container(n ids.ContainerNumber) ids.Container { return ids.Container{Number: n} }

func TestGPUsOnRecordStayLent(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, tc := range []struct{ cards, record, next string }{
		{"1 0 2", `[0,1]`, "GPU-aa20-1"}, // as the first release wrote it
		{"mig1 0", `[0]`, "GPU-aa10-1"},
		{"mig1 0", `["MIG-bb00-1"]`, "MIG-bb01-1"},
		{noSMI, `[0]`, "1"},
		{noSMI, `["GPU-aa10-1"]`, ""}, // nobody knows which that is
	} {
		var held []ID
		if err := json.Unmarshal([]byte(tc.record), &held); err != nil {
			t.Fatal(err)
		}
		pool, _ := offer(t, tc.cards, unset, new(int64(3)))
		pool.Restore(container(1), held)
		if got, _ := pool.Acquire(stopped, container(2), 1); List(got) != tc.next {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestNoGPUIsLentTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool([]GPU{{ID: "0"}, {ID: "2"}, {ID: "5"}})
		take := func(n ids.ContainerNumber, count int, want string) {
			if gpus, err := pool.Acquire(t.Context(), container(n), count); err != nil || List(gpus) != want {
				t.Errorf("container %d got %v, %v; want %s", n, gpus, err, want)
			}
		}
		pool.Restore(container(1), []ID{"2"})
		take(2, 2, "0,5")
		take(3, 0, "")
		if _, err := pool.Acquire(t.Context(), container(4), 4); err == nil {
			t.Error("it lent more than it has")
		}
		stopped, stop := context.WithCancel(t.Context())
		stop()
		if _, err := pool.Acquire(stopped, container(5), 1); !errors.Is(err, context.Canceled) {
			t.Errorf("with none free: %v", err)
		}
		go take(6, 2, "0,2")
		pool.Release(container(1))
		synctest.Wait()
		pool.Release(container(2))
		synctest.Wait()
		take(7, 1, "5")
	})
}
