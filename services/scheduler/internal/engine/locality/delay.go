package locality

import (
	"math"
	"time"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
)

// stuckWaits is how many node waits the first ask of a group bears while the others get local grants.
const stuckWaits = 3

// hostsPerWait is how many hosts a group must want for each wait that it may take to be served.
const hostsPerWait = 10

// Delay says how far a group may relax. Its clock starts at the first missed opportunity: a turn at which
// there was room, but on none of the group's hosts.
//
// A local grant starts the clock again, since more are then likely to come. Alone, that rule lets a
// trickle of grants on one hot node keep a whole cluster idle. So where room would otherwise stay idle,
// local grants count only if they come fast enough to serve all that waits within another wait.
type Delay struct {
	queues.Waits
	MissedOpportunities int64 // since the last local grant

	missing     bool
	first, last time.Duration // the first miss, and the last local grant since
	recent      float64       // at last: about how many local grants there were in a node wait

	head      *state.Ask // the first ask at the last miss
	headSince time.Duration
}

// RecordMissedOpportunity notes a turn at which there was room, but not near enough.
func (g *Group) RecordMissedOpportunity(now time.Duration) {
	g.MissedOpportunities++
	if !g.missing {
		g.missing, g.first, g.last = true, now, now
	}
	if head := g.Class.Head(); head != g.head {
		g.head, g.headSince = head, now
	}
}

// RecordLocalGrant notes a grant on one of the nearest places that its ask names.
func (g *Group) RecordLocalGrant(now time.Duration) {
	g.MissedOpportunities = 0
	if g.missing {
		g.recent, g.last = g.recentAt(now)+1, now
	}
}

func (d *Delay) recentAt(now time.Duration) float64 {
	return d.recent * math.Exp(-float64(now-d.last)/float64(max(d.Node, d.Rack, time.Millisecond)))
}

// Lagging reports whether local grants are too few to serve the group within another wait. One whose data
// is on many hosts has no hot node, and its grants come unevenly, so it is allowed up to stuckWaits.
func (g *Group) Lagging(now time.Duration) bool {
	waits := min(max(len(g.byHost)/hostsPerWait, 1), stuckWaits)
	return float64(g.pending) > float64(waits)*g.recentAt(now)
}

// RelaxTimes returns when an ask of the group may take its racks, and when any node. Idle says that the room
// would otherwise go to nobody, and that the group is lagging.
func (g *Group) RelaxTimes(ask *state.Ask, idle bool) (rack, anywhere time.Duration) {
	since := g.last
	if idle {
		since = g.first
	}
	if ask == g.head {
		since = min(since, g.headSince+(stuckWaits-1)*g.Node)
	}
	rack = max(since, ask.WaitingSince) + g.Node
	return rack, rack + g.Rack
}
