package export

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

const (
	maxGroups        = 100_000 // each is an ask, and an application may have no more
	durationsPerLine = 16
)

// app gathers one application's containers, in the order of their grants.
type app struct {
	history.ApplicationHistoryData
	nodes *nodes
	now   time.Time
	notes notes

	master   *history.ContainerStartData // the last
	masters  []period
	queue    string    // of the last container
	tasksEnd time.Time // of the task that ended last
	groups   []*group
	byShape  map[shape]*group
}

type period struct{ from, to time.Time }

// shape is what a group's tasks have in common.
type shape struct {
	size, partition string
	priority        int32
	opportunistic   bool
}

type group struct {
	shape
	durations []time.Duration
	taken     []cut // that nothing has followed yet, in the order of their ends
}

// cut is a task whose container the cluster took away.
type cut struct {
	at  time.Time
	ran time.Duration
}

func newApp(data history.ApplicationHistoryData, nodes *nodes, now time.Time, notes notes) *app {
	return &app{ApplicationHistoryData: data, nodes: nodes, now: now, notes: notes, byShape: map[shape]*group{}}
}

func (a *app) take(c history.ContainerHistoryData) {
	start := c.Start
	if start == nil {
		a.notes["containers left out, since retention has taken their start"]++
		return
	}
	end := a.now
	if c.Finish != nil {
		end = c.Finish.FinishedAt
	}
	a.queue = start.Queue
	if start.Master {
		if a.master != nil {
			a.notes["further attempts, whose tasks are given to one master"]++
		}
		a.master, a.masters = start, append(a.masters, period{start.StartedAt, end})
		return
	}
	g := a.groupOf(start)
	if len(g.taken) > 0 && !start.StartedAt.Before(g.taken[0].at) {
		// The simulator preempts for itself, so the task must be there once, with the length of its whole run.
		g.taken = g.taken[1:]
		a.notes["containers left out, since they were preempted or lost, and a later one took their place"]++
	}
	if c.Finish == nil {
		a.notes["tasks that still run, and last as long as they have so far"]++
	}
	a.tasksEnd = latest(a.tasksEnd, end)
	if ran := end.Sub(start.StartedAt); c.Finish != nil && takenAway(c.Finish) {
		after := sort.Search(len(g.taken), func(i int) bool { return g.taken[i].at.After(end) })
		g.taken = slices.Insert(g.taken, after, cut{end, ran})
	} else {
		g.durations = append(g.durations, ran)
	}
}

// takenAway reports whether the cluster ended a container that its application still wanted. One that was
// released has the same status as one that was lost, but its node has reported on it.
func takenAway(f *history.ContainerFinishData) bool {
	exit := f.ExitStatus
	return f.Replaced || exit == status.ExitPreempted || exit == status.ExitEvicted || exit == status.ExitNodeFault ||
		exit == status.ExitAborted && f.OutputBytes < 0
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (a *app) groupOf(c *history.ContainerStartData) *group {
	key := shape{amounts(c.Resources), a.nodes.partitionFor(c.Node), c.Priority, c.Opportunistic}
	g := a.byShape[key]
	if g == nil {
		g = &group{shape: key}
		a.byShape[key], a.groups = g, append(a.groups, g)
	}
	return g
}

// settle follows the last container.
func (a *app) settle() {
	for _, g := range a.groups {
		for _, c := range g.taken {
			g.durations = append(g.durations, c.ran)
			a.notes["tasks that were preempted or lost and did not run again, and last as long as they ran"]++
		}
	}
	if a.lastQueue() != a.Start.Queue {
		a.notes["applications that were moved, and are in their last queue from the start"]++
	}
	if a.Finish != nil && a.Finish.State == status.AppKilled {
		a.notes["applications that were killed, and have only the work that they did"]++
	}
}

func (a *app) lastQueue() string {
	if a.Finish != nil {
		return a.Queue()
	}
	return cmp.Or(a.queue, a.Start.Queue)
}

// linger returns how long masters ran after the last task. A wait for the next attempt held no room, and
// a replay has waits of its own.
func (a *app) linger() (sum time.Duration) {
	for _, m := range a.masters {
		sum += max(m.to.Sub(latest(m.from, a.tasksEnd)), 0)
	}
	switch {
	case a.master != nil || a.tasksEnd.IsZero():
		return sum
	case a.Finish != nil: // its master ran outside the cluster
		return a.Finish.FinishedAt.Sub(a.tasksEnd)
	default:
		return a.now.Sub(a.tasksEnd)
	}
}

// write leaves the YAML library out, which would take some hundred bytes for each task. What %q writes is also
// a YAML string, with the same meaning.
func (a *app) write(w *bytes.Buffer, zero time.Time, name, queue string) {
	fmt.Fprintf(w, "  - name: %q  # %s\n    user: %q\n    queue: %q\n    at: %s\n",
		name, a.ID, a.Start.User, queue, seconds(a.Start.StartedAt.Sub(zero)))
	if a.Start.Priority != 0 {
		fmt.Fprintf(w, "    priority: %d\n", a.Start.Priority)
	}
	if m := a.master; m != nil {
		size := m.Resources
		if len(size.Others) > 0 {
			a.notes["masters that have only their memory and vcores"]++
			size.Others = nil
		}
		fmt.Fprintf(w, "    master: {%s%s}\n", amounts(size), inPartition(a.nodes.partitionFor(m.Node)))
	}
	if linger := a.linger(); linger > 0 {
		fmt.Fprintf(w, "    linger: %s\n", seconds(linger))
	}
	if len(a.groups) > 0 {
		w.WriteString("    tasks:\n")
	}
	for _, g := range a.groups {
		g.write(w)
	}
}

func (g *group) write(w *bytes.Buffer) {
	fmt.Fprintf(w, "      - {resources: {%s}%s", g.size, inPartition(g.partition))
	if g.priority != 0 {
		fmt.Fprintf(w, ", priority: %d", g.priority)
	}
	if g.opportunistic {
		w.WriteString(", opportunistic: true")
	}
	w.WriteString(", replace: true, durations: [")
	for i, d := range g.durations {
		switch {
		case len(g.durations) > durationsPerLine/2 && i%durationsPerLine == 0:
			w.WriteString("\n        ")
		case i > 0:
			w.WriteString(" ")
		}
		w.WriteString(seconds(d))
		if i < len(g.durations)-1 {
			w.WriteString(",")
		}
	}
	w.WriteString("]}\n")
}
