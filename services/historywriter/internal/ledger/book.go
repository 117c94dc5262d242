package ledger

import (
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/historywriter/internal/usage"
)

const (
	// maxBytes bounds the totals, as [usage.Key.Bytes] counts them. Every snapshot carries them.
	maxBytes = 24 << 20

	// monthShare is the part of the limit that one month may take, so that it cannot push out all the others.
	// A month then also fits in one reply.
	monthShare = 4
)

// book is the totals, within a limit.
type book struct {
	months       map[month]*page
	since        time.Time // it has nothing before; zero if it goes back to the cluster's start
	bytes, limit int
	log          *zap.Logger
}

// page is the totals of one month.
type page struct {
	totals map[usage.Key]*usage.Sums
	bytes  int
}

// total finds or adds one. In a month that is full, new keys share the empty one, so that the month's sum stays right.
func (b *book) total(m month, k usage.Key) *usage.Sums {
	p := b.page(m)
	if p.totals[k] == nil && p.bytes+k.Bytes() > b.limit/monthShare {
		k = usage.Key{}
		if p.totals[k] == nil {
			b.log.Warn("the month's totals are full, so further users and queues are counted together; they may take 1/64 of storage.journal, up to 6 MiB",
				zap.Time("month", m.start()))
		}
	}
	if p.totals[k] == nil {
		b.add(p, k, new(usage.Sums))
	}
	return p.totals[k]
}

func (b *book) page(m month) *page {
	if b.months[m] == nil {
		b.months[m] = &page{totals: map[usage.Key]*usage.Sums{}}
	}
	return b.months[m]
}

func (b *book) add(p *page, k usage.Key, total *usage.Sums) {
	p.totals[k] = total
	p.bytes += k.Bytes()
	b.bytes += k.Bytes()
}

// trim drops whole months, the oldest first, until the rest fit. It never drops the present one. No month goes for its
// age, so a wrong clock loses none.
func (b *book) trim(present month) {
	for b.bytes > b.limit && len(b.months) > 1 {
		oldest := present
		for m := range b.months {
			if m != present && (oldest == present || m < oldest) {
				oldest = m
			}
		}
		b.bytes -= b.months[oldest].bytes
		delete(b.months, oldest)
		if end := (oldest + 1).start(); oldest < present && end.After(b.since) {
			b.since = end
		}
		b.log.Warn("dropped a month's totals to make room; all may take 1/16 of storage.journal, up to 24 MiB", zap.Time("month", oldest.start()))
	}
}
