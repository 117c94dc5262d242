package state

import (
	"time"

	"github.com/weftrm/weft/shared/resource"
)

// Sums adds up the containers and reservations of a node, an application or a queue.
type Sums struct {
	Used    Vector // guaranteed containers
	Masters Vector // the part of Used that runs masters
	Leaving Vector // the part of Used that is doomed or stopping

	Reserved Vector
	Promised Vector // the part of Reserved that preemption is making

	Opportunistic Vector
}

// HeldShare returns the dominant share of a total that is used or reserved, less some room that is to be freed.
func (s *Sums) HeldShare(freed, total *Vector) (share float64) {
	for i := range total {
		if held := s.Used[i] + s.Reserved[i] - freed[i]; held > 0 && total[i] > 0 {
			share = max(share, float64(held)/float64(total[i]))
		}
	}
	return share
}

// Usage is what a queue, with those beneath it, or a [Member] has in one partition.
type Usage struct {
	Sums
	past pastUse
}

// usages is by partition.
type usages []*Usage

var noUsage Usage

// Usage returns what is had in a partition. The pointer is good until the next event.
func (of usages) Usage(p *Partition) *Usage {
	if p.Number < len(of) {
		return of[p.Number]
	}
	return &noUsage
}

func (of *usages) usageIn(p *Partition) *Usage {
	for p.Number >= len(*of) {
		*of = append(*of, new(Usage))
	}
	return (*of)[p.Number]
}

// Meter adds up sizes times the time for which they were held.
type Meter struct {
	MiBSeconds, VCoreSeconds float64
	Since                    time.Duration
}

// At returns the meter at a later time, given what has been held since it was last read.
func (m Meter) At(now time.Duration, held Vector) Meter {
	seconds := (now - m.Since).Seconds()
	return Meter{
		m.MiBSeconds + seconds*float64(held[Memory]),
		m.VCoreSeconds + seconds*resource.Cores(held[VCores]).Float(),
		now,
	}
}

func (s *Sums) countContainer(c *Container, size *Vector, sign int64) {
	if c.Opportunistic {
		s.Opportunistic.add(size, sign)
		return
	}
	s.Used.add(size, sign)
	if c.Ask.Master() {
		s.Masters.add(size, sign)
	}
	if c.Leaving() {
		s.Leaving.add(size, sign)
	}
}

// count puts a container into every sum, or with a sign of -1 takes it out.
func (s *State) count(c *Container, sign int64) {
	app, node, size := c.App(), c.Node, c.Size()
	if app.Account.Held.Since != s.Now.Engine {
		app.Account.Held = app.Account.Held.At(s.Now.Engine, app.Used)
	}
	if s.PastUsePeriod > 0 {
		s.meterPastUse(app, c.Partition)
	}
	app.countContainer(c, &size, sign)
	app.Member.usageIn(c.Partition).countContainer(c, &size, sign)
	if node.Open() {
		node.countContainer(c, &size, sign)
	} else { // its part of the cluster's capacity follows its use
		s.countNode(node, -1)
		node.countContainer(c, &size, sign)
		s.countNode(node, 1)
	}
	for q := app.Queue; q != nil; q = q.Parent {
		q.usageIn(c.Partition).countContainer(c, &size, sign)
	}
	if c.Phase == PhaseQueued {
		node.Queued += int32(sign)
	}
	switch {
	case !c.Opportunistic:
	case c.Started:
		node.InSpare.add(&size, sign)
	default:
		node.Unstarted += int32(sign)
	}
}
