package ledger

import (
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Save encodes the totals up to the last batch. [Ledger.Load] finds the rest in the state.
func (l *Ledger) Save() ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.meters {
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
	for app := range s.Apps.All() {
		for c := range app.Containers.All() {
			held := levelOf(s, c.Size())
			if c.Size() != c.Ask.Size {
				l.resized[c] = held
			}
			l.hold(l.meterOf(app), held, 1)
		}
	}
	return nil
}
