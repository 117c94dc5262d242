package scenario

import (
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/ids"
)

// event has a time and one action. Those about an application name it.
type event struct {
	At           yamlfile.At[span]        `yaml:"at"`
	LoseNode     ids.Node                 `yaml:"lose_node"`
	ReturnNode   ids.Node                 `yaml:"return_node"`
	AddNodes     []yamlfile.At[nodeGroup] `yaml:"add_nodes"`
	ApplyQueues  *queuefile.Document      `yaml:"apply_queues"`
	PlanWindow   *window                  `yaml:"plan_window"`
	MoveWindow   *windowMove              `yaml:"move_window"`
	CancelWindow *int32                   `yaml:"cancel_window"`
	FailMaster   string                   `yaml:"fail_master"`
	Kill         string                   `yaml:"kill"`
	Move         *struct {
		App   string `yaml:"app"`
		Queue string `yaml:"queue"`
	} `yaml:"move"`
	Priority *struct {
		App string             `yaml:"app"`
		To  yamlfile.At[int32] `yaml:"to"`
	} `yaml:"priority"`
	Blacklist *struct {
		App string `yaml:"app"`
		blacklist
	} `yaml:"blacklist"`
	Cancel *struct {
		App   string `yaml:"app"`
		Tasks string `yaml:"tasks"`
	} `yaml:"cancel"`
}

func (r *reader) events(events []yamlfile.At[event]) {
	added := make([][]Node, len(events)) // first, since events may be written in any order
	for i, e := range events {
		added[i] = r.nodeGroups(e.Value.AddNodes)
	}
	for i, e := range events {
		before := len(r.Events)
		r.clusterEvent(e.Line, &e.Value, added[i])
		r.windowEvent(e.Line, &e.Value)
		r.appEvent(e.Line, &e.Value)
		switch {
		case len(r.Events) != before+1:
			r.refuse(e.Line, "an event needs exactly one of lose_node, return_node, add_nodes, apply_queues, plan_window, move_window, cancel_window, fail_master, kill, move, priority, blacklist and cancel")
		case e.Value.At.Line == 0:
			r.refuse(e.Line, "this event has no time; give one, such as at: 30s")
		}
	}
}

func (r *reader) clusterEvent(line int, e *event, added []Node) {
	add := func(a Action) { r.Events = append(r.Events, Event{line, time.Duration(e.At.Value), NoApp, a}) }
	node := func(name ids.Node) Node {
		n, ok := r.nodes[name]
		if !ok {
			r.refuse(line, "there is no node %.80q; the nodes of a group n are n0, n1 and so on", name)
		}
		return n
	}
	if e.LoseNode != "" {
		add(LoseNode{node(e.LoseNode).Name})
	}
	if e.ReturnNode != "" {
		add(StartNodes{[]Node{node(e.ReturnNode)}})
	}
	if e.AddNodes != nil {
		add(StartNodes{added})
	}
	if d := e.ApplyQueues; d != nil {
		if !d.HasQueues() {
			r.refuse(line, "apply_queues: replaces the whole configuration, so it needs queues")
		}
		config, err := d.Config(r.File)
		if r.err == nil {
			r.err = err
		}
		add(ApplyQueues{config})
	}
}

func (r *reader) appEvent(line int, e *event) {
	add := func(name string, a Action) {
		app := r.appNamed(line, name, time.Duration(e.At.Value))
		r.Events = append(r.Events, Event{line, time.Duration(e.At.Value), app, a})
	}
	if e.FailMaster != "" {
		add(e.FailMaster, FailMaster{})
	}
	if e.Kill != "" {
		add(e.Kill, Kill{})
	}
	if m := e.Move; m != nil {
		add(m.App, Move{m.Queue})
		if m.Queue == "" {
			r.refuse(line, "move: needs a queue, as in {app: a, queue: prod}")
		}
	}
	if p := e.Priority; p != nil {
		add(p.App, SetPriority{r.priority(p.To)})
		if p.To.Line == 0 {
			r.refuse(line, "priority: needs the new one, as in {app: a, to: 5}")
		}
	}
	if b := e.Blacklist; b != nil {
		add(b.App, SetBlacklist{r.blacklist(yamlfile.At[blacklist]{Value: b.blacklist, Line: line})})
	}
	if c := e.Cancel; c != nil {
		add(c.App, Cancel{c.Tasks})
		if r.err == nil && c.Tasks != "" && !slices.ContainsFunc(r.Apps[r.apps[c.App][0]].Tasks, func(t Tasks) bool { return t.Name == c.Tasks }) {
			r.refuse(line, "cancel: %.80q has no tasks named %.80q", c.App, c.Tasks)
		}
	}
}

func (r *reader) appNamed(line int, name string, at time.Duration) int {
	switch named := r.apps[name]; {
	case len(named) == 0:
		r.refuse(line, "there is no application %.80q; the copies of an application a are a0, a1 and so on", name)
	case len(named) > 1:
		r.refuse(line, "%d applications are named %.80q; give each its own name", len(named), name)
	case at < r.Apps[named[0]].At:
		r.refuse(line, "this is at %s, and %.80q is not submitted until %s", at, name, r.Apps[named[0]].At)
	default:
		return named[0]
	}
	return NoApp
}
