package ledger

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/usage"
	"github.com/weftrm/weft/services/internal/model/state"
)

// Statement is a copy of the totals at one time. To sum it holds up no record.
type Statement struct {
	lines      []line // several may have the same place
	since, now time.Time
}

type place struct {
	month month
	usage.Key
}

type line struct {
	place
	usage.Sums
}

// Statement counts live containers up to now, since a cluster in which nothing changes writes no batch.
func (l *Ledger) Statement(now time.Time) *Statement {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.now.Wall) { // the scheduler's clock is ahead of this one
		now = l.now.Wall
	}
	lines := len(l.meters)
	for _, p := range l.months {
		lines += len(p.totals)
	}
	s := &Statement{lines: make([]line, 0, lines), since: l.since, now: now}
	for m, p := range l.months {
		for k, total := range p.totals {
			s.lines = append(s.lines, line{place{m, k}, *total})
		}
	}
	add := func(in month, m *meter, lasted time.Duration) {
		s.lines = append(s.lines, line{place: place{in, m.key}})
		s.lines[len(s.lines)-1].Held.Add(m.level.amounts(), millis(lasted))
	}
	for _, m := range l.meters {
		add(l.month, m, l.now.Engine-m.since)
		for in, lasted := range split(l.now, state.Clock{Engine: l.now.Engine + now.Sub(l.now.Wall), Wall: now}) {
			add(in, m, lasted)
		}
	}
	return s
}

// Usage answers a request by month that has been checked.
func (s *Statement) Usage(r *weftv1.HistoryUsageRequest) (*weftv1.HistoryUsageReply, error) {
	leaves, err := s.leaves(r.GetQueue())
	if err != nil {
		return nil, err
	}
	sums := map[place]usage.Sums{}
	for _, l := range s.lines {
		if l.matches(r) && (r.GetQueue() == "" || leaves[l.Queue]) {
			at := place{l.month, l.For(r)}
			sum := sums[at]
			sum.Held.Add(l.Held, 1)
			sum.Used.Add(l.Used, 1)
			sums[at] = sum
		}
	}
	var rows usage.Rows
	for at, sum := range sums {
		from, to := at.month.start(), (at.month + 1).start()
		if monthOf(s.since) == at.month {
			from = s.since
		}
		if monthOf(s.now) == at.month {
			to = s.now
		}
		if !rows.Add(from, to, at.Key, sum) {
			return nil, rows.TooMany()
		}
	}
	reply := &weftv1.HistoryUsageReply{Rows: rows.Sorted(), KnowsAccounting: true}
	if !s.since.IsZero() {
		reply.TotalsSince = timestamppb.New(s.since)
	}
	return reply, nil
}

func (p place) matches(r *weftv1.HistoryUsageRequest) bool {
	edges := r.GetEdges()
	return (r.GetUser() == "" || p.User == r.GetUser()) &&
		(r.GetGroup() == "" || strings.Contains(","+p.Group+",", ","+r.GetGroup()+",")) &&
		(len(edges) == 0 || monthOf(edges[0].AsTime()) <= p.month && p.month < monthOf(edges[1].AsTime()))
}

// leaves returns the queues at or beneath the one with a name.
func (s *Statement) leaves(name string) (map[string]bool, error) {
	leaves, meant := map[string]bool{}, map[string]bool{}
	if name == "" {
		return leaves, nil
	}
	for _, l := range s.lines {
		if full, found := usage.QueueAbove(l.Queue, name); found {
			leaves[l.Queue], meant[full] = true, true
		}
	}
	if len(meant) > 1 {
		return nil, usage.AmbiguousQueue(name, meant)
	}
	return leaves, nil
}
