package ledger

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// Save encodes the totals up to the last batch, and what else [Ledger.Load] cannot find in the state.
func (l *Ledger) Save() ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for m := range l.meters {
		l.count(m, l.now.Engine)
	}
	saved := &journalpb.SavedLedger{SinceMs: new(int64(0))} // so that it is never empty, as a missing one is
	if !l.since.IsZero() {
		saved.SinceMs = new(l.since.UnixMilli())
	}
	for m, p := range l.months {
		for k, total := range p.totals {
			saved.Totals = append(saved.Totals, &journalpb.SavedTotal{
				Month: int32(m), User: k.User, Group: k.Group, Queue: k.Queue, Held: total.Held[:], Used: total.Used[:],
			})
		}
	}
	grants := map[*meter]*journalpb.SavedGrant{}
	for c, h := range l.changed {
		if h.meter.key.Queue == c.App().Queue.Path {
			continue
		}
		if grants[h.meter] == nil {
			grants[h.meter] = &journalpb.SavedGrant{App: c.App().ID.Number, Queue: h.meter.key.Queue}
			saved.Moved = append(saved.Moved, grants[h.meter])
		}
		grants[h.meter].Containers = append(grants[h.meter].Containers, int64(c.Number))
	}
	return proto.Marshal(saved)
}

// Load replaces the ledger by the one that was saved with a state. If none was, it counts from the time of that state.
func (l *Ledger) Load(s *state.State, data []byte) error {
	saved := new(journalpb.SavedLedger)
	if err := proto.Unmarshal(data, saved); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reset()
	l.now, l.month = s.Now, monthOf(s.Now.Wall)
	if saved.SinceMs == nil {
		l.since = s.Now.Wall
	} else if saved.GetSinceMs() != 0 {
		l.since = time.UnixMilli(saved.GetSinceMs())
	}
	for _, t := range saved.GetTotals() {
		total := new(usage.Sums)
		copy(total.Held[:], t.GetHeld())
		copy(total.Used[:], t.GetUsed())
		l.add(l.page(month(t.GetMonth())), usage.Key{User: t.GetUser(), Group: t.GetGroup(), Queue: t.GetQueue()}, total)
	}
	for _, grant := range saved.GetMoved() {
		if err := l.loadGrant(s, grant); err != nil {
			return err
		}
	}
	for app := range s.Apps.All() {
		for c := range app.Containers.All() {
			h, moved := l.changed[c]
			if !moved {
				h = holding{l.meterOf(app), levelOf(s, c.Size())}
			}
			if c.Size() != c.Ask.Size {
				l.changed[c] = h
			}
			l.hold(h.meter, h.level, 1)
		}
	}
	return nil
}

func (l *Ledger) loadGrant(s *state.State, grant *journalpb.SavedGrant) error {
	app := s.Apps.Get(state.AppNumber(grant.GetApp()))
	if app == nil {
		return fmt.Errorf("they name application %d, which is unknown", grant.GetApp())
	}
	m := l.newMeter(app, grant.GetQueue())
	for _, number := range grant.GetContainers() {
		c := app.Containers.Get(ids.ContainerNumber(number))
		if c == nil {
			return fmt.Errorf("they name container %d of %s, which is not live", number, app.ID)
		}
		l.changed[c] = holding{m, levelOf(s, c.Size())}
	}
	return nil
}
