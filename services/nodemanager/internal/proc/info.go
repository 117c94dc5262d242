package proc

import "time"

// Info is the state of a process at one instant.
type Info struct {
	PID, Parent, Session int
	StartTime            int64 // sets it apart from a later one with its id
	Zombie               bool
	Program              int64         // changes with each exec, and is 0 during one
	Size, Resident       int64         // in bytes
	CPU                  time.Duration // with that of the children that it has reaped
}

func running(pid int) bool {
	info, ok := Read(pid)
	return ok && !info.Zombie
}
