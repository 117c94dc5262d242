package confine

import (
	"strings"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/shared/resource"
)

// Foreign is the cgroups that another program, such as Docker, has made and limited. The zero value, and one
// that has been removed, is empty and measures nothing.
type Foreign struct {
	memory  cgroupDir
	cpuacct cgroupDir // only in v1
}

// ForeignOf returns the cgroups of a process, if they have the name in their path. If not, the id is one of another pid namespace.
func ForeignOf(pid int, name string) Foreign {
	places := cgroup.Of(pid)
	f := ForeignAt(places.Unified.Dir)
	if memory, ok := places.V1["memory"]; ok {
		f = Foreign{cgroupDir(memory.Dir), cgroupDir(places.V1["cpuacct"].Dir)}
	}
	if !strings.Contains(string(f.memory), name) {
		return Foreign{}
	}
	return f
}

// ForeignAt returns the cgroup of v2 that has a folder.
func ForeignAt(dir string) Foreign { return Foreign{memory: cgroupDir(dir)} }

// Measure is told the limit on memory that the cgroups have.
func (f Foreign) Measure(limit resource.Memory) Usage {
	var meter interface {
		overLimit() bool
		usage() Usage
	} = &v2{cgroupDir: f.memory}
	if f.cpuacct != "" {
		meter = &v1{memory: f.memory, cpuacct: f.cpuacct, limits: Limits{Memory: limit}}
	}
	over := meter.overLimit()
	used := meter.usage()
	used.OverLimit = over
	return used
}

// Empty reports whether no process is in them.
func (f Foreign) Empty() bool { return len(f.memory.allProcesses()) == 0 }

// Weight is 0 in v1.
func (f Foreign) Weight() int64 { return f.memory.number("cpu.weight", "") }

// OOMKills counts the processes that were killed for memory in it or beneath it, in cgroups that are gone too. It is 0 in v1.
func (f Foreign) OOMKills() int64 { return f.memory.number("memory.events", "oom_kill") }

// KillTogether has a kill for memory take every process, if the cgroup is of v2 and this process has the right.
func (f Foreign) KillTogether() {
	if f.memory != "" && f.cpuacct == "" {
		_ = f.memory.set("memory.oom.group", 1) // or else the rest are killed at the next poll
	}
}
