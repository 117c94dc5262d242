package confine

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel says that a cgroup is out of memory before it has chosen and counted its victim. So the count is read
// every oomInterval, for up to oomTimeout.
const (
	oomInterval = 100 * time.Microsecond
	oomTimeout  = 200 * time.Millisecond
)

// onOOM calls over, until that is true, whenever the cgroup runs out of memory. Cgroups v1 kill only one process, so
// the rest must be stopped in the few milliseconds that it takes to die, or a script goes on to its next step.
func (b *v1) onOOM(over func() bool) {
	control, err := unix.Open(string(b.memory)+"/memory.oom_control", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return // the next poll at the group finds the kill
	}
	defer unix.Close(control)
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return
	}
	events := os.NewFile(uintptr(fd), "eventfd")
	b.oomEvents = events
	if b.memory.set("cgroup.event_control", fmt.Sprint(fd, control)) != nil {
		return
	}
	go func() {
		for count := make([]byte, 8); ; {
			if _, err := events.Read(count); err != nil {
				return
			}
			for end := time.Now().Add(oomTimeout); !over() && time.Now().Before(end); {
				time.Sleep(oomInterval)
			}
		}
	}()
}
