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
	// lookPause is how often the cgroups of a running container are read. They go when it ends.
	lookPause = 100 * time.Millisecond

	// startPause is how often they are looked for while it starts, which takes the runtime several times as long.
	startPause = 2 * time.Millisecond
)

// watch follows the cgroups that the engine has made for a container.
type watch struct {
	*Box
	id       string
	cgroups  confine.Foreign     // zero if they cannot be seen from here
	inParent bool                // the box's parent holds it, so the engine need not
	applied  container.Resources // what the engine was last told
	exited   chan struct{}       // closed when it has no process, or none that can be seen

	sliceKills int64 // how many processes of its slice had been killed for memory when it was last seen alive
}

func (w *watch) start() error {
	starting, started := context.WithCancel(context.Background())
	defer started()
	if w.slice != "" && w.task.Engine.CgroupsV2 {
		w.sliceKills = confine.ForeignAt(w.slice).OOMKills()
		go func() { // a task can run out of memory before the engine has answered
			for scope := confine.ForeignAt(filepath.Join(w.slice, "docker-"+w.id+".scope")); retry.Pause(starting, startPause) == nil; {
				scope.KillTogether()
			}
		}()
	}
	if _, err := call(startTime, w.docker.ContainerStart, w.id, client.ContainerStartOptions{}); err != nil {
		return err
	}
	state := w.inspect(w.id)
	w.cgroups = confine.ForeignOf(state.Pid, w.id)
	// To an engine in another cgroup namespace, the parent's path means another cgroup.
	w.inParent = w.parent != nil && (state.Pid == 0 || w.parent.Signal(0))
	return nil
}

// measure runs until ctx ends.
func (w *watch) measure(ctx context.Context) {
	defer close(w.exited)
	var parentOver <-chan struct{}
	if w.parent != nil {
		parentOver = w.parent.OverLimit()
	}
	for looks := time.Tick(lookPause); ; {
		var kills int64
		if !w.inParent {
			w.cgroups.KillTogether() // systemd undoes it whenever it sets the limits
			if w.slice != "" {
				kills = confine.ForeignAt(w.slice).OOMKills()
			}
			w.note(w.cgroups.Measure(w.wanted().Memory))
		}
		if w.cgroups.Empty() {
			return
		}
		w.sliceKills = kills
		select {
		case <-ctx.Done():
			return
		case <-parentOver:
			w.note(confine.Usage{OverLimit: true})
			return
		case <-looks:
		}
	}
}

// limit keeps the engine's limits up to date until ctx ends.
func (w *watch) limit(ctx context.Context) {
	for !w.inParent {
		if weight := w.cgroups.Weight(); weight > 0 && w.applied.CPUShares > 0 {
			learnConversion(w.applied.CPUShares, weight)
		}
		var again <-chan time.Time
		limits := w.wanted()
		if wanted := w.task.Engine.resources(limits); !reflect.DeepEqual(wanted, w.applied) {
			_, err := call(requestTime, w.docker.ContainerUpdate, w.id, client.ContainerUpdateOptions{Resources: &wanted})
			if err == nil {
				w.applied = wanted
				continue
			}
			if wanted.Memory < w.applied.Memory && w.cgroups.Measure(0).PeakMemory > wanted.Memory {
				w.note(confine.Usage{OverLimit: true}) // the kernel refuses a limit below what is in use
			}
			again = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.resized:
		case <-again:
		}
	}
}

// judgeMemory finds a kill for memory that came after the last look.
func (w *watch) judgeMemory(end *container.State) {
	// systemd can remove the cgroup before the engine has read it, but the slice keeps count.
	killed := end.OOMKilled || end.ExitCode == 128+int(syscall.SIGKILL) && w.slice != "" && confine.ForeignAt(w.slice).OOMKills() > w.sliceKills
	if limit := w.wanted().Memory.Bytes(); killed && limit > 0 {
		w.note(confine.Usage{OverLimit: true, PeakMemory: limit})
	}
}
