package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimits(t *testing.T) {
	const (
		v2 = "42 36 0:38 / ROOT rw shared:1 - cgroup2 cgroup2 rw\n"
		v1 = "37 36 0:33 /docker/x ROOT/cpu rw - cgroup cgroup rw,cpu,cpuacct\n40 36 0:36 /docker/x ROOT/memory rw - cgroup cgroup rw,memory\n"
	)
	for name, tc := range map[string]struct {
		memberships, mounts string
		files               map[string]string
		memory, cores       float64
	}{
		"no cgroups":        {},
		"v2 without limits": {"0::/\n", v2, map[string]string{"memory.max": "max\n", "cpu.max": "max 100000\n"}, 0, 0},
		"v2 under a tighter parent": {"0::/a/b\n", v2, map[string]string{
			"a/memory.max": "1000\n", "a/b/memory.max": "2000\n", "a/cpu.max": "max 100000\n", "a/b/cpu.max": "150000 100000\n",
		}, 1000, 1.5},
		"v1 in a container": {"4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n", v1, map[string]string{
			"memory/memory.limit_in_bytes": "4096\n", "cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, 4096, 0.5},
		"v1 with another's cgroup mounted": {"4:memory:/docker/y\n2:cpu,cpuacct:/docker/x\n", v1, map[string]string{
			"memory/memory.limit_in_bytes": "4096\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, 0, 0},
	} {
		root := filepath.Join(t.TempDir(), "a root")
		for file, text := range tc.files {
			path := filepath.Join(root, file)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		places := parse(tc.memberships, strings.ReplaceAll(tc.mounts, "ROOT", strings.ReplaceAll(root, " ", `\040`)))
		memory, _ := places.Memory()
		if cores, _ := places.Cores(); memory != tc.memory || cores != tc.cores {
			t.Errorf("%s: %v bytes and %v cores, want %v and %v", name, memory, cores, tc.memory, tc.cores)
		}
	}
}
