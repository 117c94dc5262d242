package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/system/cgroup"
)

func (b *v2) asParent() (backend, string, error) { //nolint:unparam // it is a parentBackend, like v1
	return b, strings.TrimPrefix(string(b.cgroupDir), cgroup.Own().Unified.Mount), nil
}

// asParent makes the group anew at one path in every hierarchy, since Docker takes only one. Where this process's
// own paths differ it is that of cpu, as a weight counts only among siblings.
func (b *v1) asParent() (backend, string, error) {
	b.close()
	own := cgroup.Own()
	path := strings.TrimPrefix(string(b.cpu), own.V1["cpu"].Mount)
	places := map[string]cgroup.Place{}
	for _, controller := range []string{"memory", "cpu", "cpuacct", "pids"} {
		places[controller] = cgroup.Place{Dir: filepath.Join(own.V1[controller].Mount, filepath.Dir(path))}
		if err := os.MkdirAll(places[controller].Dir, 0o755); err != nil { //nolint:gosec // like the groups
			return nil, "", err
		}
	}
	made, err := newV1(places, filepath.Base(path))
	if err != nil {
		return nil, "", err
	}
	parent, _ := made.(*v1)
	_ = parent.memory.set("memory.use_hierarchy", 1) // since Linux 5.11 it cannot be off
	// Docker makes the path in the other hierarchies too, and leaves it there.
	own.V1["v2"] = own.Unified
	for _, place := range own.V1 {
		if dir := filepath.Join(place.Mount, path); place.Mount != "" && !slices.Contains(parent.dirs, dir) {
			parent.dirs = append(parent.dirs, dir)
		}
	}
	return parent, path, nil
}

// oomKills adds up those of the cgroups beneath, since v1 counts a kill only where the process was.
func (o openFiles) oomKills(g cgroupDir) int64 {
	kills := o.number(g, "memory.oom_control", "oom_kill")
	for _, child := range o.children(g) {
		kills += openFiles(nil).oomKills(child)
	}
	return kills
}
