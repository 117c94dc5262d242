// Package sim runs a scenario on the real engine, with a virtual clock.
//
// Simulated masters and nodes use the engine as real ones do, through commands, and take no time to
// answer. They keep no pointer into its state, so the engine can be built again beneath them. Nothing
// depends on the real time or on map order: the same scenario gives the same report.
package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// stepEvents is low enough that masters commit their updates before their grants pause.
	stepEvents = 1 << 16
	// maxStall is how many busy steps may go by in which no task comes or finishes, and no event is due.
	maxStall = 100_000
)

var errCircles = errors.New("containers keep being granted and taken away, and no task gets any further")

// Options says how to run a scenario.
type Options struct {
	Until *time.Duration // nil: until nothing more can happen
	Check bool           // check the engine's invariants after every step, which is slow

	Course   bool           // record enough to draw it
	Progress func(Progress) // if set, it is called after every instant, and must be quick
}

// Progress is how far a run has come.
type Progress struct {
	Time  time.Duration // on the virtual clock
	Tasks int64         // that have succeeded
}

// Run runs a scenario. One that would never end is refused with a [*yamlfile.Error].
func Run(sc *scenario.Scenario, o Options) (*report.Report, error) {
	if !o.Check {
		return newSim(sc, newBare()).runAndReport(o)
	}
	c := newChecked()
	r, err := newSim(sc, c).runAndReport(o)
	if err != nil {
		return nil, err
	}
	return r, c.sameAsReplayed()
}

func (s *sim) runAndReport(o Options) (*report.Report, error) {
	if o.Course {
		s.course = newCourse(s.masters)
	}
	s.onProgress = o.Progress
	if err := s.run(o.Until); err != nil {
		return nil, err
	}
	return s.report(o.Until), nil
}

type sim struct {
	scenario        *scenario.Scenario
	cluster         cluster
	now             time.Duration
	agenda          agenda
	script          int // submissions and events that are still to come
	stall, maxStall int
	endless         *group // one that has gone on since the last of those, and may do so for ever
	err             error  // the first, which ends the run

	masters  []*master // as in the scenario
	byNumber []*master // from application 1
	woken    []*master
	exits    []exit
	outbox   *outbox

	submissions uint64

	tally
	course     *course // nil unless it was asked for
	onProgress func(Progress)
}

func newSim(sc *scenario.Scenario, c cluster) *sim {
	s := &sim{scenario: sc, cluster: c, maxStall: maxStall, outbox: newOutbox()}
	s.must(&journalpb.Command{Kind: &journalpb.Command_ClaimTerm{ClaimTerm: &journalpb.ClaimTerm{Role: journalpb.Role_ROLE_TRACKER, Term: trackerTerm}}})
	s.plan()
	return s
}

// run goes through every instant up to until, that one included.
func (s *sim) run(until *time.Duration) error {
	for s.err == nil {
		at, ok := s.next()
		if !ok || until != nil && at > *until || !s.workRemains() {
			break
		}
		if at > scenario.Horizon {
			return yamlfile.Errorf(s.scenario.File, 0, "the scenario is still going after 100 years; give --until")
		}
		s.now = at
		s.instant()
		if s.onProgress != nil {
			s.onProgress(Progress{s.now, s.succeeded})
		}
		if until == nil && s.script == 0 && s.endless != nil && s.endless.goesOn() {
			return yamlfile.Errorf(s.scenario.File, s.endless.Line, "these tasks are endless, so the scenario never ends; give --until, or end their application with max_lifetime or an event")
		}
	}
	return s.err
}

func (s *sim) workRemains() bool { return s.script > 0 || s.endedApps < len(s.masters) }

func (s *sim) next() (time.Duration, bool) {
	at, ok := s.agenda.next()
	if deadline, set := s.cluster.deadline(); set && (!ok || deadline < at) {
		return max(deadline, s.now), true
	}
	return at, ok
}

// instant does all that is due now, and only then lets the engine place anything.
func (s *sim) instant() {
	for last := phase(0); s.agenda.due(s.now); {
		item := s.agenda.pop()
		if item.phase != last {
			s.answer()
		}
		last = item.phase
		item.do()
	}
	s.answer()
	for more := true; more && s.err == nil; {
		more = s.schedule()
		// A task of no length has ended, and its master may finish, before anything more is placed.
		more = (s.answer() || more) && !s.agenda.due(s.now)
	}
}

// answer lets nodes and masters act on what they have heard, and reports whether any had heard something.
func (s *sim) answer() (heard bool) {
	for ; len(s.exits)+len(s.woken) > 0 && s.err == nil; heard = true {
		s.reportExits()
		woken := len(s.woken) // those that these wake act in the next round
		for i := range woken {
			s.woken[i].woken = false
			s.woken[i].act()
		}
		s.woken = slices.Delete(s.woken, 0, woken)
	}
	return heard
}

func (s *sim) schedule() (more bool) {
	events, more, err := s.cluster.schedule(s.now, stepEvents)
	s.fail(err)
	s.deliver(events)
	s.stall += min(len(events), 1)
	if s.stall > s.maxStall {
		s.fail(errCircles)
	}
	return more
}

// send returns a command's refusal, if there is one.
func (s *sim) send(command *journalpb.Command) error {
	outcome, events, err := s.cluster.handle(s.now, command)
	s.fail(err)
	s.deliver(events)
	return apierr.FromProto(outcome.GetError())
}

// must sends a command that a sound engine does not refuse.
func (s *sim) must(command *journalpb.Command) {
	if err := s.send(command); err != nil {
		s.fail(fmt.Errorf("the scheduler refused %v: %w", command, err))
	}
}

// progress notes that a task has come or finished. Endless tasks that are not staggered come only once.
func (s *sim) progress(g *group) {
	s.stall = 0
	if (g.Every > 0 || g.placed > 0) && g.goesOn() {
		s.endless = g
	}
}

func (s *sim) fail(err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("at %s: %w", s.now, err)
	}
}
