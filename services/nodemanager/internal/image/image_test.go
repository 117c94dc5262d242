package image

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/cli/cli/config"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/shared/resource"
)

func TestACoreWeighsTheSameUnderEitherRuntime(t *testing.T) {
	if line(1024) != 39 || curve(1024) != 100 {
		t.Fatalf("the usual shares become %d and %d", line(1024), curve(1024))
	}
	for name, runtime := range map[string]conversion{"curve": curve, "line": line} {
		shares := func(cores resource.Cores) int64 {
			return Engine{CgroupsV2: true}.resources(confine.Limits{Cores: cores}).CPUShares
		}
		learnConversion(shares(resource.Core), runtime(shares(resource.Core)))
		for weight := int64(1); weight <= 10_000; weight++ {
			if got := runtime(shares(resource.Cores(10*weight + 1))); got != weight {
				t.Fatalf("by the %s, %d hundredths of a core weigh %d", name, weight, got)
			}
		}
	}
	if got := (Engine{}).resources(confine.Limits{Cores: 2 * resource.Core}).CPUShares; got != 2048 {
		t.Errorf("in cgroups v1, two cores have %d shares", got)
	}
}

func TestWhichSliceAContainerGoesIn(t *testing.T) {
	const ofAUser = "/user.slice/user-7.slice/user@7.service/weft.slice"
	for _, tc := range []struct {
		own      string
		rootless bool
		want     string
	}{
		{"/weft.slice/weft-containers-a.scope/weft-node", false, "/cg/weft.slice"},
		{ofAUser + "/a.scope", false, "/cg/user.slice/user-7.slice"},
		{ofAUser + "/a.scope", true, "/cg" + ofAUser},
		{"", false, ""},
	} {
		if got := (Engine{Rootless: tc.rootless}).slice(cgroup.Places{Unified: cgroup.Place{Mount: "/cg", Dir: "/cg" + tc.own}}); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAnImageGetsOnlyItsOwnGPUs(t *testing.T) {
	task := Task{Env: map[string]string{"NVIDIA_VISIBLE_DEVICES": "all"}}
	resources := Engine{}.resources(confine.Limits{})
	if env := task.config(nil).Env; !slices.Equal(env, []string{"CUDA_VISIBLE_DEVICES=", "NVIDIA_VISIBLE_DEVICES=void"}) || task.hostConfig(resources).DeviceRequests != nil {
		t.Errorf("with none it has %q", env)
	}
	task.GPUs = []devices.ID{"GPU-b", "GPU-a"}
	env, requests := task.config(nil).Env, task.hostConfig(resources).DeviceRequests
	if !slices.Equal(env, []string{"CUDA_VISIBLE_DEVICES=0,1", "NVIDIA_VISIBLE_DEVICES=GPU-b,GPU-a"}) || !slices.Equal(requests[0].DeviceIDs, []string{"GPU-b", "GPU-a"}) {
		t.Errorf("with two it has %q and %+v", env, requests)
	}
}

func TestTheEngineIsThatOfDockersContext(t *testing.T) {
	dir := t.TempDir()
	config.SetDir(dir)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	meta := filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("rootless"))))
	err := errors.Join(os.MkdirAll(meta, 0o700), os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"currentContext": "rootless"}`), 0o600),
		os.WriteFile(filepath.Join(meta, "meta.json"), []byte(`{"Name": "rootless", "Endpoints": {"docker": {"Host": "unix:///a.sock"}}}`), 0o600))
	if host, hostErr := contextHost(); err != nil || hostErr != nil || host != "unix:///a.sock" {
		t.Errorf("got %q, %v, %v", host, hostErr, err)
	}
	t.Setenv("DOCKER_CONTEXT", "missing")
	if _, err := contextHost(); err == nil {
		t.Error("a missing context is taken for the default one")
	}
	t.Setenv("DOCKER_HOST", "unix:///b.sock")
	if host, err := contextHost(); host != "" || err != nil {
		t.Errorf("DOCKER_HOST lost to %q, %v", host, err)
	}
}

func TestOutputIsWholeOrInDoubt(t *testing.T) {
	for frames, doubted := range map[int]bool{maxChunks / 2: false, 2 * maxChunks: true} {
		synctest.Test(t, func(t *testing.T) {
			fromEngine, engine := io.Pipe()
			fromRelay, stdout := io.Pipe()
			exited, sent := make(chan struct{}), make(chan struct{}, frames)
			r := startRelay(fromEngine, stdout, io.Discard, false, exited)
			var want []byte
			go func() {
				defer engine.Close()
				for n := range frames {
					text := fmt.Appendln(nil, n)
					want = append(want, text...)
					_, _ = engine.Write(append(binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0}, uint32(len(text))), text...))
					sent <- struct{}{}
				}
			}()
			if synctest.Wait(); len(sent) > 3 {
				t.Errorf("%d frames were taken from a task that should wait", len(sent))
			}
			close(exited)
			exit := time.Now()
			time.Sleep(time.Minute)
			var err error
			go func() {
				err = r.wait(exit)
				stdout.Close()
			}()
			if got, _ := io.ReadAll(fromRelay); !bytes.Equal(got, want) || (err != nil) != doubted {
				t.Errorf("of %d frames, %d bytes of %d arrived, with %v", frames, len(got), len(want), err)
			}
		})
	}
}
