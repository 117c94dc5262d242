package cluster

import (
	"bytes"
	"os"
	"strconv"

	ps "github.com/shirou/gopsutil/v4/process"
)

// childrenOf reads /proc itself. gopsutil lists the folder of every process, which takes a tenth of a short test's time.
func childrenOf(pid int) (children []*ps.Process) {
	entries, _ := os.ReadDir("/proc") // it has what was read before any error
	for _, entry := range entries {
		id, err := strconv.ParseInt(entry.Name(), 10, 32)
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // one that has ended has none
		// The state and the parent come after the name, which may itself hold a bracket.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) < 2 || string(fields[1]) != strconv.Itoa(pid) {
			continue
		}
		if child, err := ps.NewProcess(int32(id)); err == nil {
			children = append(children, child)
		}
	}
	return children
}
