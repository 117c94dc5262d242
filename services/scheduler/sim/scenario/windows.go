package scenario

import (
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/ids"
)

type window struct {
	Nodes          []string `yaml:"nodes"`
	Start          *span    `yaml:"start"`
	For            span     `yaml:"for"`
	Reason         string   `yaml:"reason"`
	Timeout        *span    `yaml:"timeout"`
	AllowUnlimited bool     `yaml:"allow_unlimited"`
}

type windowMove struct {
	Number int32 `yaml:"number"`
	Start  *span `yaml:"start"`
	For    span  `yaml:"for"`
}

func (r *reader) windowEvent(line int, e *event) {
	add := func(a Action) { r.Events = append(r.Events, Event{line, time.Duration(e.At.Value), NoApp, a}) }
	if w := e.PlanWindow; w != nil {
		plan := &weftv1.Window{Nodes: w.Nodes, All: w.Nodes == nil, Reason: w.Reason, AllowUnlimited: w.AllowUnlimited}
		if w.Timeout != nil {
			plan.TimeoutMs = new(queuefile.Millis(time.Duration(*w.Timeout)))
		}
		for _, name := range w.Nodes {
			if _, ok := r.nodes[ids.Node(name)]; !ok {
				r.refuse(line, "plan_window: there is no node %.80q; the nodes of a group n are n0, n1 and so on", name)
			}
		}
		add(r.planWindow(line, plan, w.Start, w.For))
	}
	if m := e.MoveWindow; m != nil {
		if m.Number < 1 {
			r.refuse(line, "move_window: needs a number, as in {number: 1, start: 2h}; windows count from 1 as they are planned")
		}
		add(r.planWindow(line, &weftv1.Window{Number: m.Number}, m.Start, m.For))
	}
	if e.CancelWindow != nil {
		add(CancelWindow{*e.CancelWindow})
	}
}

func (r *reader) planWindow(line int, w *weftv1.Window, start *span, length span) PlanWindow {
	w.LengthMs = queuefile.Millis(time.Duration(length))
	dated := proto.CloneOf(w)
	if start != nil {
		dated.Start = new(timestamppb.Timestamp)
	}
	r.checked(line, check.Window(dated), strings.NewReplacer("length_ms", "for", "timeout_ms", "timeout").Replace)
	return PlanWindow{w, (*time.Duration)(start)}
}
