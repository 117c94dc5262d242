// Package cgroup finds the cgroups that this process is in, and what they allow it. It only reads.
package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Place is a cgroup in one hierarchy.
type Place struct {
	Mount string // the highest cgroup that can be seen
	Dir   string
}

// Places are the cgroups of a process.
type Places struct {
	Unified Place            // zero if v2 is not mounted
	V1      map[string]Place // by controller
}

// Own returns the cgroups of this process. There are none on a system without /proc.
func Own() Places { return Of(os.Getpid()) }

// Of returns the cgroups of any process, and none for one that is gone.
func Of(pid int) Places {
	return parse(read("/proc/"+strconv.Itoa(pid)+"/cgroup"), read("/proc/self/mountinfo"))
}

func parse(memberships, mounts string) Places {
	paths := map[string]string{} // by controller, which is "" for v2
	for line := range strings.SplitSeq(memberships, "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	places := Places{V1: map[string]Place{}}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		// In a container, what is mounted is often the container's own cgroup and not the root.
		locate := func(controller string) (Place, bool) {
			below, err := filepath.Rel(unescape(mount[3]), paths[controller])
			return Place{unescape(mount[4]), filepath.Join(unescape(mount[4]), below)}, err == nil && filepath.IsLocal(below)
		}
		switch system[0] {
		case "cgroup2":
			if place, ok := locate(""); ok {
				places.Unified = place
			}
		case "cgroup":
			for controller := range strings.SplitSeq(system[2], ",") {
				if place, ok := locate(controller); ok {
					places.V1[controller] = place
				}
			}
		}
	}
	return places
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// Memory returns the tightest limit on memory in bytes, if there is one.
func (p Places) Memory() (bytes float64, limited bool) {
	return least(
		p.Unified.limits(func(dir string) string { return read(dir+"/memory.max") + " 1" }),
		p.V1["memory"].limits(func(dir string) string { return read(dir+"/memory.limit_in_bytes") + " 1" }))
}

// Cores returns the tightest cap on processor time in cores, if there is one.
func (p Places) Cores() (cores float64, limited bool) {
	return least(
		p.Unified.limits(func(dir string) string { return read(dir + "/cpu.max") }),
		p.V1["cpu"].limits(func(dir string) string { return read(dir+"/cpu.cfs_quota_us") + " " + read(dir+"/cpu.cfs_period_us") }))
}

// limits returns those of the cgroup and of all above it, each read as a numerator and a denominator.
func (p Place) limits(fraction func(dir string) string) (limits []float64) {
	for dir := p.Dir; dir != ""; dir = filepath.Dir(dir) {
		if words := strings.Fields(fraction(dir)); len(words) == 2 {
			amount, _ := strconv.ParseFloat(words[0], 64) // no limit is "max" or -1
			if per, _ := strconv.ParseFloat(words[1], 64); amount > 0 && per > 0 {
				limits = append(limits, amount/per)
			}
		}
		if dir == p.Mount {
			break
		}
	}
	return limits
}

func least(v2, v1 []float64) (float64, bool) {
	if all := slices.Concat(v2, v1); len(all) > 0 {
		return slices.Min(all), true
	}
	return 0, false
}

func read(path string) string {
	data, _ := os.ReadFile(path) // what is not there sets no limit
	return string(data)
}
