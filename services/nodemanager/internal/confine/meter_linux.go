package confine

import (
	"github.com/weftrm/weft/services/internal/cgroup"
	"github.com/weftrm/weft/shared/resource"
)

// Measure reads the cgroups that another program, such as Docker, has made for a process and limited.
// It is zero once the process is gone.
func Measure(pid int, limit resource.Memory) Usage {
	places := cgroup.Of(pid)
	var f interface {
		overLimit() bool
		usage() Usage
	} = &v2{group: group(places.Unified.Dir)}
	if memory, ok := places.V1["memory"]; ok {
		f = &v1{memory: group(memory.Dir), cpuacct: group(places.V1["cpuacct"].Dir), limits: Limits{Memory: limit}}
	}
	over := f.overLimit()
	used := f.usage()
	used.OverLimit = over
	return used
}
