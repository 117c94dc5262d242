// Package ledger owns the totals by month, which outlast history's records.
//
// The totals are a fold of the journal, as the state is, and are saved in the same snapshots. Whoever loads a snapshot
// and folds the batches after it has counted each once, so a crash, a failover and a restore need no care of their own.
package ledger

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/resource"
)

// Ledger counts what containers hold as time passes, and what they used when they end.
type Ledger struct {
	// The follower's lock would not do. It is held while records wait to be written, and a leader that has stopped
	// writing waits for its queries.
	mu sync.Mutex

	book
	now   state.Clock
	month month // that of now

	meters map[*state.App]*meter

	// resized has what the few live containers hold that are not at the size of their ask.
	resized map[*state.Container]level
}

// level is what is held at one time, in the places of [usage.Held].
type level [len(usage.Held{})]int64

// meter is the live containers of one application. It is dropped with the last.
type meter struct {
	key   usage.Key
	level level
	since time.Duration // the engine time up to which it has been counted
	total *usage.Sums   // of the ledger's month, once it has been looked up
}

// New returns the ledger of an empty journal. The journal's limit, in bytes, sets its own.
func New(journalLimit int64, log *zap.Logger) *Ledger {
	return empty(int(min(journalLimit/16, maxBytes)), log)
}

func empty(limit int, log *zap.Logger) *Ledger {
	l := &Ledger{book: book{limit: limit, log: log}}
	l.reset()
	return l
}

func (l *Ledger) reset() {
	l.book = book{limit: l.limit, log: l.log, months: map[month]*page{}}
	l.meters, l.resized = map[*state.App]*meter{}, map[*state.Container]level{}
}

// Event counts an event that has just been applied.
func (l *Ledger) Event(s *state.State, event *journalpb.Event, change state.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(s.Now)
	switch c := change.Container; kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		l.hold(l.meterOf(change.App), levelOf(s, c.Size()), 1)
	case *journalpb.Event_ContainerResized:
		m, after := l.meters[c.App()], levelOf(s, c.Size())
		l.hold(m, after, 1)
		l.hold(m, l.holding(s, c), -1)
		l.resized[c] = after
	case *journalpb.Event_ContainerEnded:
		l.end(s, c, kind.ContainerEnded)
	case *journalpb.Event_AppChanged:
		l.move(change.App)
	}
}

// Advance moves to the time of a batch, and ends the months that have passed.
func (l *Ledger) Advance(now state.Clock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance(now)
}

func (l *Ledger) advance(now state.Clock) {
	if now == l.now {
		return
	}
	if next := monthOf(now.Wall); next != l.month {
		for _, m := range l.meters {
			l.count(m, l.now.Engine)
			for in, lasted := range split(l.now, now) {
				l.total(in, m.key).Held.Add(m.level.amounts(), millis(lasted))
			}
			m.since, m.total = now.Engine, nil
		}
		l.month = next
	}
	l.now = now
	l.trim(l.month)
}

func (l *Ledger) end(s *state.State, c *state.Container, e *journalpb.ContainerEnded) {
	m, held := l.meters[c.App()], c.Held(s.Now.Engine)
	l.hold(m, l.holding(s, c), -1)
	m.total.Used.Add(usage.Measurement{
		PeakBytes: e.GetPeakMemoryBytes(), CPUMillis: e.GetCpuMs(), HeldMillis: (s.Now.Engine - c.GrantedAt).Milliseconds(),
		MiBSeconds: held.MiBSeconds, VCoreSeconds: held.VCoreSeconds,
	}.Used(), 1)
	delete(l.resized, c)
	if m.level[usage.Containers] == 0 {
		delete(l.meters, c.App())
	}
}

// move counts an application's containers for its present queue from now on, as their records do.
func (l *Ledger) move(app *state.App) {
	if m := l.meters[app]; m != nil && m.key.Queue != app.Queue.Path {
		l.count(m, l.now.Engine)
		m.key.Queue, m.total = app.Queue.Path, nil
	}
}

func (l *Ledger) holding(s *state.State, c *state.Container) level {
	if held, ok := l.resized[c]; ok {
		return held
	}
	return levelOf(s, c.Ask.Size)
}

func (l *Ledger) meterOf(app *state.App) *meter {
	m := l.meters[app]
	if m == nil {
		m = &meter{key: usage.Key{User: string(app.User), Group: app.Group, Queue: app.Queue.Path}, since: l.now.Engine}
		l.meters[app] = m
	}
	return m
}

// hold adds to what a meter holds from now on, or with a sign of -1 takes from it.
func (l *Ledger) hold(m *meter, amounts level, sign int64) {
	l.count(m, l.now.Engine)
	for i, amount := range amounts {
		m.level[i] += sign * amount
	}
}

// count brings a meter's total up to a time in the ledger's month.
func (l *Ledger) count(m *meter, until time.Duration) {
	if m.total == nil {
		m.total = l.total(l.month, m.key)
	}
	m.total.Held.Add(m.level.amounts(), millis(until-m.since))
	m.since = until
}

func levelOf(s *state.State, size state.Vector) level {
	held := level{usage.Containers: 1, usage.MiB: size[state.Memory], usage.Millicores: size[state.VCores]}
	if i := slices.Index(s.Resources, resource.GPU); i >= 0 {
		held[usage.GPUs] = size[s.Resources.Len()-len(s.Resources)+i]
	}
	return held
}

func (v level) amounts() (a usage.Held) {
	for i, amount := range v {
		a[i] = float64(amount)
	}
	return a
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
