package batchmaster

import (
	"cmp"
	"slices"

	"github.com/weftrm/weft/internal/tries"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
)

// worthWaiting is the size of inputs from which a task waits for their node as its queue says. A task with less takes that
// node only if it has room, since to fetch them is quicker.
const worthWaiting = 64 << 20

// Progress is how far a batch has come, for each of whose tasks one of another waits.
type Progress struct {
	Settled int
	Ended   bool
}

// UpstreamOf returns [View.Upstream] for a hosted master.
func UpstreamOf(s *state.State, app *state.App) (all []Progress) {
	for _, u := range app.Upstreams {
		if u.Kind != weftv1.Dependency_EACH {
			continue
		}
		for _, id := range u.Lineage {
			progress := Progress{Ended: true}
			if live := s.Live(id); live != nil {
				progress = Progress{Settled: int(live.TasksSettled)}
			}
			all = append(all, progress)
		}
	}
	return all
}

// AsksLater reports whether a batch's first asks depend on how other batches end, and so cannot go with its submission.
func AsksLater(batch *weftv1.Batch, after []*weftv1.Dependency) bool {
	return len(batch.GetInputsFrom()) > 0 && !batch.GetGang() ||
		slices.ContainsFunc(after, func(d *weftv1.Dependency) bool { return d.GetKind() == weftv1.Dependency_EACH })
}

// reviewUpstream follows the review of a batch that is not over, and says what it must know before it asks for further tasks.
func (p *Plan) reviewUpstream(upstream []Progress) {
	if len(upstream) == 0 {
		if p.fill && len(p.batch.GetInputsFrom()) > 0 && p.Near == nil {
			p.query = new(pipeline.Query)
		}
		return
	}
	p.fill = false
	if len(p.Cursors) != len(upstream) {
		p.Cursors = make([]pipeline.Cursor, len(upstream))
	}
	due := make([]bool, len(upstream))
	for i, progress := range upstream {
		due[i] = !p.Cursors[i].Done && (progress.Ended || progress.Settled > p.Cursors[i].Read)
	}
	if slices.Contains(due, true) && p.Asked < p.count() && p.wanted() > 0 && p.waiting() <= p.fullWindow()*3/4 {
		p.query = &pipeline.Query{Cursors: p.Cursors, Due: due, Limit: min(p.wanted(), stepTasks)}
	}
}

// Query returns what the plan must be told with [Plan.Learn] before its step, or nil. The caller fills in the application.
func (p *Plan) Query() *pipeline.Query { return p.query }

// Learn takes the answer to [Plan.Query].
func (p *Plan) Learn(answer pipeline.Answer) {
	switch {
	case answer.Failure != "":
		p.fail("%s%s", state.NeverRuns, answer.Failure)
	case len(p.query.Cursors) == 0:
		p.Near = &answer.Near
	}
	p.decisions = answer.Decisions
}

// follow carries out as many decisions as fit the step. Only the first so many can be, since cursors say which are done.
// But sorted they make fewer asks and fewer reads, so it tries all, and then half as many.
func (s *stepper) follow() error {
	for n := len(s.decisions); n > 0 && !s.full(); n /= 2 {
		plan, trial := *s.Plan, *s
		plan.Cursors, trial.Plan = slices.Clone(plan.Cursors), &plan
		fits, err := trial.carryOut(s.decisions[:n])
		if err != nil {
			return err
		} else if fits {
			*s = trial
			break
		}
	}
	return nil
}

func (s *stepper) carryOut(decisions []pipeline.Decision) (fits bool, _ error) {
	var ready []pipeline.Decision
	for _, d := range decisions {
		s.Cursors[d.Source] = d.Cursor
		switch {
		case d.Place < 0:
		case d.Cause == "":
			ready = append(ready, d)
		case s.full():
			return false, nil
		default:
			s.step.Skips = append(s.step.Skips, &journalpb.TaskSkip{Place: int32(d.Place), Index: int32(d.Index), Cause: d.Cause})
			s.Asked, s.Skipped, s.Cause = s.Asked+1, s.Skipped+1, cmp.Or(s.Cause, d.Cause)
			s.bytes, s.tasks = s.bytes+len(d.Cause), s.tasks+1
		}
	}
	slices.SortFunc(ready, func(a, b pipeline.Decision) int { return a.Place - b.Place })
	for len(ready) > 0 {
		if s.full() {
			return false, nil
		}
		first, run, before := ready[0], 1, s.bytes
		for run < min(len(ready), askTasks) && ready[run].Place == first.Place+run && alike(ready[run].Near, first.Near) {
			run++
		}
		count, err := s.addAsk(tries.Try{Task: first.Place}, run, min(ready[len(ready)-1].Place-first.Place+1, stepTasks))
		if err != nil {
			return false, err
		}
		prefer(s.step.Asks[len(s.step.Asks)-1], first.Near)
		s.Asked, s.TaskBytes, ready = s.Asked+count, (s.bytes-before)/count, ready[count:]
	}
	return true, nil
}

func alike(a, b pipeline.Near) bool {
	return a.Node == b.Node && (a.Bytes < worthWaiting) == (b.Bytes < worthWaiting)
}

// prefer has an ask prefer the node of its inputs.
func prefer(ask *weftv1.Ask, near pipeline.Near) {
	if near.Node == "" {
		return
	}
	ask.Hosts = []string{string(near.Node)}
	if near.Bytes < worthWaiting {
		ask.LocalityWait = &weftv1.LocalityWait{NodeMs: new(int64), RackMs: new(int64)}
	}
}

// failTasks gives the verdict on a batch whose tasks are all settled, and not all well.
func (p *Plan) failTasks() {
	switch {
	case p.dropped > 0:
		p.fail("%d of %d tasks did not succeed, of which %d were killed while they waited", p.settled()-p.Succeeded, p.settled(), p.dropped)
	case p.Skipped == 0:
		p.fail("%d of %d tasks failed", p.Failed, p.settled())
	case p.Failed == 0:
		p.fail("%d of %d tasks were skipped: %s", p.Skipped, p.settled(), p.Cause)
	default:
		p.fail("%d of %d tasks failed, and %d were skipped: %s", p.Failed, p.settled(), p.Skipped, p.Cause)
	}
}
