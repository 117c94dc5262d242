package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/shared/status"
)

// tally is what a simulation adds up as it goes.
type tally struct {
	last      time.Duration // when anything last happened
	share     float64       // of the cluster, in use since then
	area      float64       // shares times the seconds for which they held, until then
	surplus   int64
	succeeded int64
	locality  report.Locality
	endedApps int

	refusals     []report.Refusal
	refusedLines map[int]bool
}

func seconds(d time.Duration) report.Seconds {
	return report.Seconds(float64(d) / float64(time.Second))
}

// mark notes that something happens now.
func (s *sim) mark() {
	if s.last != s.now {
		s.area, s.last = s.areaAt(s.now), s.now
	}
}

func (t *tally) areaAt(at time.Duration) float64 {
	return t.area + float64(t.share*(at-t.last).Seconds()) // the conversion forbids fusing, which only some processors do
}

func (s *sim) measure() {
	view := s.cluster.view()
	var used state.Vector
	for _, p := range view.Partitions {
		used = used.Plus(view.Root.Usage(p).Used)
	}
	s.share = min(used.Share(view.Capacity), 1) // a node that has shrunk may hold more than it has
	if s.course != nil {
		s.course.measure(view, s.now)
	}
}

// refused records the first refusal of what one line of the scenario wanted, if err is one.
func (s *sim) refused(line int, err error) {
	if err == nil || s.refusedLines[line] {
		return
	}
	if s.refusedLines == nil {
		s.refusedLines = map[int]bool{}
	}
	s.refusedLines[line] = true
	s.refusals = append(s.refusals, report.Refusal{Time: seconds(s.now), Line: line, Reason: err.Error()})
}

// report follows a run to the same time.
func (s *sim) report(until *time.Duration) *report.Report {
	at := s.last
	if until != nil && s.workRemains() {
		// Nothing is due, but reasons such as "the next starts in 2s" need the engine to know the time.
		at, s.now = *until, *until
		s.schedule()
	}
	r := &report.Report{
		Time: seconds(at), Utilisation: s.share, Surplus: s.surplus, Locality: s.locality,
		Apps: make([]report.App, len(s.masters)), Refusals: append([]report.Refusal{}, s.refusals...),
	}
	if at > 0 {
		r.Utilisation = min(s.areaAt(at)/at.Seconds(), 1)
	}
	for i, m := range s.masters {
		r.Apps[i] = m.report
		if app := m.view(); app != nil && !app.Ended() {
			r.Apps[i].State, r.Apps[i].Reason = status.App(app.State().String()), s.reason(app)
		}
	}
	r.SumUp(func(i int) int64 { return s.masters[i].app.Size() })
	if s.course != nil {
		r.Course = s.course.report(s.masters, r.Apps, at)
	}
	return r
}

func (s *sim) reason(app *state.App) string {
	reply, _ := s.cluster.why(app.ID) // it refuses only an application that it does not have
	var reasons []string
	for _, wait := range reply.GetWaits() {
		if !slices.Contains(reasons, wait.GetReason()) {
			reasons = append(reasons, wait.GetReason())
		}
	}
	return strings.Join(reasons, "; ")
}
