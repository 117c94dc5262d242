//go:build !linux

package cluster

import ps "github.com/shirou/gopsutil/v4/process"

func childrenOf(pid int) []*ps.Process {
	children, _ := (&ps.Process{Pid: int32(pid)}).Children() // one that has just exited has none
	return children
}
