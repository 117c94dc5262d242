package state

import (
	"time"

	"github.com/weftrm/weft/shared/ids"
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

// Usage is what a queue, with those beneath it, has in one partition.
type Usage struct {
	Sums
	ByUser map[ids.User]Vector // for a leaf, the parts of Used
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
	app.countContainer(c, &size, sign)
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
		app.Queue.usageIn(c.Partition).countUser(app.User, &size, sign)
	case c.Started:
		node.InSpare.add(&size, sign)
	default:
		node.Unstarted += int32(sign)
	}
}

func (u *Usage) countUser(user ids.User, size *Vector, sign int64) {
	sum := u.ByUser[user]
	sum.add(size, sign)
	if sum.IsZero() {
		delete(u.ByUser, user)
	} else {
		u.ByUser[user] = sum
	}
}
