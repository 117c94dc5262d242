package faults

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// play applies faults and ends them. It stops early if a process has crashed.
func (r *run) play(faults []fault) (applied int) {
	type step struct {
		at time.Duration
		do func()
	}
	var steps []step
	for _, f := range faults {
		heal := func() {}
		steps = append(steps, step{f.at, func() {
			if len(r.Crashes()) > 0 {
				return
			}
			var victim string
			if victim, heal = r.strike(f); victim != "" {
				applied++
			}
			r.t.Logf("%s at record %d, %s: %v", time.Now().Format("15:04:05.000"), r.followed(), cmp.Or(victim, "no master is running"), f)
		}}, step{f.at + f.lasts, func() { heal() }})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, s := range steps {
		if len(r.Crashes()) == 0 {
			<-time.After(time.Until(began.Add(s.at)))
		}
		s.do()
	}
	return applied
}

func (r *run) strike(f fault) (victim string, heal func()) {
	switch f.part {
	case masters:
		return r.strikeMaster(f)
	case cluster.NATS:
		victim = r.Servers[f.pick%len(r.Servers)]
	case nodes:
		victim = r.Nodes[f.pick%len(r.Nodes)]
		if f.lasts > nodeExpiry {
			blow := check.Blow{Node: ids.Node(victim), After: r.followed()}
			r.note(func(e *check.Evidence) { e.Blows = append(e.Blows, blow) })
		}
	default:
		if victim = r.Leader(f.part); f.pick%4 == 3 || f.part == cluster.ClientAPI {
			victim = r.Copies(f.part)[f.pick/4%2]
		}
	}
	switch f.kind {
	case killAll:
		r.Kill(r.Servers...)
		return "every server", func() { r.Restart(r.Servers...) }
	case kill:
		r.Kill(victim)
		return victim, func() { r.Restart(victim) }
	default:
		process, err := os.FindProcess(r.Pid(victim))
		must(r.t, err)
		return victim, r.hinder(f, process, r.Link(victim))
	}
}

// hinder applies a fault that leaves the process alive.
func (r *run) hinder(f fault, process *os.Process, link *cluster.Link) (heal func()) {
	switch f.kind {
	case pause:
		_ = process.Signal(syscall.SIGSTOP) // a master may end at any time
		return func() { _ = process.Signal(syscall.SIGCONT) }
	case jump:
		r.setClock(process.Pid, f.amount)
		return func() {}
	case stall:
		link.Stall()
	case cut:
		link.Cut()
	default:
		link.Slow(f.amount)
	}
	return link.Mend
}

// strikeMaster signals any master that has a container. Those of batches are struck with appmaster.
func (r *run) strikeMaster(f fault) (victim string, heal func()) {
	if f.kind == stall || f.kind == cut || f.kind == slow {
		return "the test's masters", r.hinder(f, nil, r.Link(masters))
	}
	running := r.masters()
	if len(running) == 0 {
		return "", func() {}
	}
	m := running[f.pick%len(running)]
	if f.kind != kill {
		return m.id.String(), r.hinder(f, m.process, nil)
	}
	r.note(func(e *check.Evidence) { e.KilledMasters = append(e.KilledMasters, m.id) })
	_ = m.process.Kill() // it may have ended
	return m.id.String(), func() {}
}

type runningMaster struct {
	id      ids.Container
	process *os.Process
}

func (r *run) masters() (running []runningMaster) {
	for _, container := range r.Containers() {
		process, err := os.FindProcess(int(container.Pid))
		must(r.t, err)
		variables, _ := container.Environ() // one that has ended has none
		env := map[string]string{}
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		if id, err := ids.ParseContainer(env["WEFT_CONTAINER_ID"]); err == nil && env["WEFT_ATTEMPT_ID"] != "" {
			running = append(running, runningMaster{id, process})
		}
	}
	return running
}
