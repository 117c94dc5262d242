package image

import (
	"context"
	"path/filepath"
	"reflect"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
)

const (
	// pollInterval is how often the cgroups of a running container are read. They go when it ends.
	pollInterval = 100 * time.Millisecond

	// startPollInterval is how often they are looked for while it starts, which takes the runtime several times as long.
	startPollInterval = 2 * time.Millisecond
)

// monitor follows the cgroups that the engine has made for a container.
type monitor struct {
	*Container
	id       string
	cgroups  confine.Foreign     // zero if they cannot be seen from here
	inParent bool                // it is in the parent group, so the engine need not limit it
	applied  container.Resources // what the engine was last told
	exited   chan struct{}       // closed when it has no process, or none that can be seen

	sliceKills int64 // how many processes of its slice had been killed for memory when it was last seen alive
}

func (m *monitor) start() error {
	starting, started := context.WithCancel(context.Background())
	defer started()
	if m.slice != "" && m.task.Engine.CgroupsV2 {
		m.sliceKills = confine.ForeignAt(m.slice).OOMKills()
		go func() { // a task can run out of memory before the engine has answered
			for scope := confine.ForeignAt(filepath.Join(m.slice, "docker-"+m.id+".scope")); retry.Pause(starting, startPollInterval) == nil; {
				scope.KillTogether()
			}
		}()
	}
	if _, err := call(startTime, m.docker.ContainerStart, m.id, client.ContainerStartOptions{}); err != nil {
		return err
	}
	state := m.inspect(m.id)
	m.cgroups = confine.ForeignOf(state.Pid, m.id)
	// To an engine in another cgroup namespace, the parent's path means another cgroup.
	m.inParent = m.parent != nil && (state.Pid == 0 || m.parent.Signal(0))
	return nil
}

// measure runs until ctx ends.
func (m *monitor) measure(ctx context.Context) {
	defer close(m.exited)
	var parentOver <-chan struct{}
	if m.parent != nil {
		parentOver = m.parent.OverLimit()
	}
	for polls := time.Tick(pollInterval); ; {
		var kills int64
		if !m.inParent {
			m.cgroups.KillTogether() // systemd undoes it whenever it sets the limits
			if m.slice != "" {
				kills = confine.ForeignAt(m.slice).OOMKills()
			}
			m.noteUsage(m.cgroups.Measure(m.currentLimits().Memory))
		}
		if m.cgroups.Empty() {
			return
		}
		m.sliceKills = kills
		select {
		case <-ctx.Done():
			return
		case <-parentOver:
			m.noteUsage(confine.Usage{OverLimit: true})
			return
		case <-polls:
		}
	}
}

// limit keeps the engine's limits up to date until ctx ends.
func (m *monitor) limit(ctx context.Context) {
	for !m.inParent {
		if weight := m.cgroups.Weight(); weight > 0 && m.applied.CPUShares > 0 {
			learnConversion(m.applied.CPUShares, weight)
		}
		var again <-chan time.Time
		limits := m.currentLimits()
		if wanted := m.task.Engine.resources(limits); !reflect.DeepEqual(wanted, m.applied) {
			_, err := call(requestTime, m.docker.ContainerUpdate, m.id, client.ContainerUpdateOptions{Resources: &wanted})
			if err == nil {
				m.applied = wanted
				continue
			}
			if wanted.Memory < m.applied.Memory && m.cgroups.Measure(0).PeakMemory > wanted.Memory {
				m.noteUsage(confine.Usage{OverLimit: true}) // the kernel refuses a limit below what is in use
			}
			again = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-m.resized:
		case <-again:
		}
	}
}

// checkOOMKill finds a kill for memory that came after the last poll.
func (m *monitor) checkOOMKill(end *container.State) {
	// systemd can remove the cgroup before the engine has read it, but the slice keeps count.
	killed := end.OOMKilled || end.ExitCode == 128+int(syscall.SIGKILL) && m.slice != "" && confine.ForeignAt(m.slice).OOMKills() > m.sliceKills
	if limit := m.currentLimits().Memory.Bytes(); killed && limit > 0 {
		m.noteUsage(confine.Usage{OverLimit: true, PeakMemory: limit})
	}
}
