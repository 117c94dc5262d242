package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/services/scheduler/internal/metrics"
	"github.com/weftrm/weft/shared/ids"
)

// Commands and scheduling each get a budget in a batch, so that neither starves the other. One command or
// one step goes about 2 MiB over it at most, so a batch stays under the server's largest message.
const (
	budgetBytes = 256 << 10
	stepEvents  = 64
	framing     = 2 // bytes around a message in a list
)

// maxClockStep is how far a clock may step back with dates standing still until it has caught up, so that nothing
// ends before it starts. A larger step mends a wrong date, which must not stay in history for good.
const maxClockStep = 24 * time.Hour

// wallClock tells the time for dates.
type wallClock struct {
	now   func() time.Time
	check time.Duration // the longest sleep while a date is to come, since a timer does not notice that the clock has jumped
}

const clockCheck = 10 * time.Second

type handleFunc func(*engine.Engine, state.Clock, *journalpb.Command) *journalpb.Outcome

// leader is the one goroutine that touches the engine. It fills a batch while the last is being written.
type leader struct {
	engine  *engine.Engine
	state   *state.State
	tenure  *lease.Tenure
	start   time.Duration // engine time when the tenure began
	poison  *poisonFinder
	backlog *backlog
	handle  handleFunc
	counts  *metrics.Counts
	log     *zap.Logger

	wallClock wallClock

	full            <-chan bool // whether the journal is, when that changes
	questions       <-chan question
	metricsRequests <-chan metrics.Request
	throttle        <-chan time.Time // not nil while those two must wait

	queued  []journal.Queued
	covered journal.CommandPosition
	ended   []ids.App

	batch              journalpb.Batch // the one being filled
	now                state.Clock     // its time
	handled, scheduled int             // bytes spent of its two budgets
	attended           time.Time       // when it took its first attended submission, or zero
}

func (l *leader) run(ctx context.Context, commands <-chan []journal.Queued, sealed chan<- *sealedBatch, written <-chan struct{}) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			l.log.Error("the engine panicked, and is built again from the journal", zap.Any("cause", cause), zap.Stack("stack"))
			l.poison.panicked(l.covered, len(l.batch.GetOutcomes()) > 0)
			err = fmt.Errorf("%w: the engine panicked: %v", lease.ErrStandDown, cause)
		}
	}()
	l.tick()
	if err := l.engine.Lead(l.now, l.tenure.Term); err != nil {
		return fmt.Errorf("%w: %w", lease.ErrStandDown, err)
	}
	l.collect()
	for writing := false; ; {
		if !writing && !l.empty() {
			sealed <- l.seal()
			writing = true
		}
		l.fill(commands)
		if !writing && !l.empty() {
			continue
		}
		var arrivals <-chan []journal.Queued
		var due <-chan time.Time
		if len(l.queued) == 0 {
			arrivals = commands
		}
		if wait, ok := l.untilDue(); ok && !writing {
			due = time.After(max(wait, time.Millisecond))
		}
		questions, metricsRequests := l.questions, l.metricsRequests
		if l.throttle != nil {
			questions, metricsRequests = nil, nil
		}
		select {
		case q := <-questions:
			l.throttled(func() { l.explain(q) })
		case request := <-metricsRequests:
			l.throttled(func() { request.Serve(l.start + l.tenure.Elapsed()) })
		case <-l.throttle:
			l.throttle = nil
		case l.queued = <-arrivals:
		case full := <-l.full:
			l.tick()
			l.engine.SetFull(l.now, full)
			l.collect()
		case <-written:
			writing = false
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// untilDue returns how long the leader may sleep if nothing arrives. With false, that is for ever.
func (l *leader) untilDue() (time.Duration, bool) {
	at, timed := l.engine.NextDeadline()
	date, dated := l.engine.NextDate()
	if !dated {
		return at - l.now.Engine, timed
	}
	wait := min(date.Sub(l.wallClock.now()), l.wallClock.check) // and not from l.now, which stands still after a step back
	if timed {
		wait = min(wait, at-l.now.Engine)
	}
	return wait, true
}

// throttled does something other than scheduling, and then takes no more of that for nine times as long. So a
// flood of questions or scrapes can have only a tenth of the engine's time.
func (l *leader) throttled(do func()) {
	began := time.Now()
	do()
	l.throttle = time.After(9 * time.Since(began))
}

func (l *leader) empty() bool { return len(l.batch.GetEvents())+len(l.batch.GetOutcomes()) == 0 }

// tick sets the time of a batch that is still empty. All its events share that, as they do when followers apply them.
func (l *leader) tick() {
	if l.empty() {
		wall := time.UnixMilli(l.wallClock.now().UnixMilli())
		if last := l.state.Now.Wall; last.After(wall) && last.Sub(wall) < maxClockStep {
			wall = last
		}
		l.now = state.Clock{Engine: l.start + l.tenure.Elapsed(), Wall: wall}
	}
}

// fill adds to the batch the commands that have arrived, and then what they let the engine place.
func (l *leader) fill(commands <-chan []journal.Queued) {
	l.tick()
	for l.handled < budgetBytes {
		if len(l.queued) == 0 && len(commands) > 0 {
			l.queued = <-commands
			continue
		}
		if len(l.queued) == 0 || l.poison.needsOwnBatch(l.covered) && len(l.batch.GetOutcomes()) > 0 {
			break
		}
		l.apply(l.queued[0])
		l.queued = l.queued[1:]
	}
	for more := true; more && l.scheduled < budgetBytes; l.scheduled += l.collect() {
		more = l.engine.Schedule(l.now, stepEvents)
	}
}

func (l *leader) apply(q journal.Queued) {
	l.covered = q.Next
	var attended time.Time
	if journal.Attended(q.Command) {
		attended = time.Now() // before the backlog is asked, so that no stall falls between
	}
	outcome := cmp.Or(l.poison.refusal(q), l.backlog.refusal(q))
	l.batch.Outcomes = append(l.batch.Outcomes, outcome) // in first, so that a panic is put down to a command
	if outcome == nil {
		l.attended = cmp.Or(l.attended, attended)
		outcome = l.handle(l.engine, l.now, q.Command)
		l.batch.Outcomes[len(l.batch.Outcomes)-1] = outcome
	}
	l.handled += proto.Size(outcome) + l.collect() + framing
}

// collect moves the engine's events into the batch, and returns their size.
func (l *leader) collect() (bytes int) {
	for _, event := range l.engine.Take() {
		l.batch.Events = append(l.batch.Events, event)
		bytes += proto.Size(event) + framing
	}
	return bytes
}

func (l *leader) seal() *sealedBatch {
	s := &sealedBatch{highest: map[ids.App]ids.ContainerNumber{}, ended: l.ended, covered: l.covered, attended: l.attended, tally: l.counts.Take(), batch: &journalpb.Batch{
		Term: uint64(l.tenure.Term), NextCommandSequence: l.covered.Sequence, NextCommandIndex: l.covered.Index,
		TimeNs: int64(l.now.Engine), WallMs: l.now.Wall.UnixMilli(), Events: l.batch.GetEvents(), Outcomes: l.batch.GetOutcomes(),
	}}
	l.batch.Events, l.batch.Outcomes, l.handled, l.scheduled, l.ended = nil, nil, 0, 0, nil
	l.attended = time.Time{}
	for _, event := range s.batch.GetEvents() {
		if grant := event.GetContainerGranted(); grant != nil && !grant.GetSuccessor() {
			s.highest[l.state.AppID(state.AppNumber(grant.GetApp()))] = ids.ContainerNumber(grant.GetContainer())
		}
		if grant := event.GetSuccessorQueued(); grant != nil {
			s.highest[l.state.AppID(state.AppNumber(grant.GetApp()))] = ids.ContainerNumber(grant.GetContainer())
		}
		if end := event.GetAppEnded(); end != nil {
			s.ended = append(s.ended, l.state.AppID(state.AppNumber(end.GetApp())))
		}
	}
	return s
}
