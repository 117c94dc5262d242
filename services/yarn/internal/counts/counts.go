// Package counts owns the turning of YARN's absolute counts, by host, rack and *, into asks.
//
// A master's counts are always about the grants that it has been sent. So a grant is first only offered:
// it stands against whatever count comes next, and is delivered only if that count still has room for it.
package counts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Map says what YARN's names for places mean in the cluster.
type Map interface {
	NodesOn(host string) []string
	Rack(name string) string
}

// Table holds one master's counts, and the asks that stand for them.
type Table struct {
	groups map[key]*group
	asks   map[ids.Ask]*ask
	offers map[string]*offer // by the container's id
	last   ids.Ask
}

// key keeps requests apart. YARN's own leaves the size out, and so mixes them up.
type key struct {
	priority      int32
	requestID     int64
	opportunistic bool
	size          string
}

// group is all that is wanted under one key.
type group struct {
	key
	size         resource.Size
	total        int // the count for *, which is the real demand
	strict       bool
	label        string
	hosts, racks map[string]int
	closedRacks  map[string]bool // to which no host's request falls back

	changed bool // since asks were last made for it
	asks    []*ask
	offered []*offer
}

type ask struct {
	id ids.Ask
	slots
	group     *group
	cancelled bool
}

type offer struct {
	container *weftv1.Container
	from      *ask
	ended     bool
}

// slot is the one that the container was granted for.
func (o *offer) slot() slots {
	one := o.from.slots
	one.count = 1
	return one
}

// hosts returns those of its ask that the container is on.
func (o *offer) hosts(places Map) []string {
	return slices.DeleteFunc(slices.Clone(o.from.hosts), func(host string) bool {
		return !slices.Contains(places.NodesOn(host), o.container.GetNode())
	})
}

// Grant is a container, with what the master knows its request by.
type Grant struct {
	*weftv1.Container
	Priority  int32
	RequestID int64
}

// New returns a table whose asks have ids above last.
func New(last ids.Ask) *Table {
	return &Table{groups: map[key]*group{}, asks: map[ids.Ask]*ask{}, offers: map[string]*offer{}, last: last}
}

func keyOf(r *hadooppb.ResourceRequest) key {
	return key{r.GetPriority().GetValue(), r.GetRequestId(), r.GetExecution().GetType() == hadooppb.ExecutionType_OPPORTUNISTIC, wire.Size(r.GetSize()).String()}
}

// Holds reports whether a count would only replace one that [Table.Size] includes.
func (t *Table) Holds(r *hadooppb.ResourceRequest) bool {
	g, place := t.groups[keyOf(r)], r.GetPlace()
	return g != nil && (place == "*" || g.hosts[place] > 0 || g.racks[place] > 0)
}

// Set replaces one count.
func (t *Table) Set(r *hadooppb.ResourceRequest) {
	k := keyOf(r)
	g := t.groups[k]
	if g == nil {
		g = &group{key: k, size: wire.Size(r.GetSize()), hosts: map[string]int{}, racks: map[string]int{}, closedRacks: map[string]bool{}}
		t.groups[k] = g
	}
	g.changed = true
	switch place, count := r.GetPlace(), int(r.GetCount()); {
	case place == "*":
		g.total, g.strict, g.label = count, !r.GetRelaxLocality(), r.GetLabel()
	case strings.HasPrefix(place, "/"):
		set(g.racks, place, count)
		g.closedRacks[place] = true
		if count <= 0 || r.GetRelaxLocality() {
			delete(g.closedRacks, place)
		}
	default:
		set(g.hosts, place, count)
	}
}

func set(counts map[string]int, place string, n int) {
	counts[place] = n
	if n <= 0 {
		delete(counts, place)
	}
}

// Size returns how many counts the table holds.
func (t *Table) Size() (n int) {
	for _, g := range t.groups {
		n += 1 + len(g.hosts) + len(g.racks)
	}
	return n
}

// Offer takes a grant, and reports whether it answers one of the table's asks.
func (t *Table) Offer(c *weftv1.Container) bool {
	a := t.asks[ids.Ask(c.GetAskId())]
	if a == nil {
		return false
	}
	a.count--
	o := &offer{container: c, from: a}
	t.offers[c.GetId()], a.group.offered = o, append(a.group.offered, o)
	return true
}

// Ended reports whether a container was still only offered. Then another is asked for in its place.
func (t *Table) Ended(id string) bool {
	o := t.offers[id]
	if o != nil {
		o.ended, o.from.group.changed = true, true
	}
	return o != nil
}

// Surplus returns the offered containers that the counts have no room for, and forgets them. One that the master
// would now turn down for its place is among them: to count it would leave the master waiting for ever.
func (t *Table) Surplus(places Map) (surplus []*weftv1.Container) {
	for _, g := range t.groups {
		if len(g.offered) == 0 {
			continue
		}
		left := g.demand()
		g.offered = slices.DeleteFunc(g.offered, func(o *offer) bool {
			if !o.ended && left.accept(o, g.strict && g.changed, places) {
				return false
			}
			delete(t.offers, o.container.GetId())
			if !o.ended {
				surplus = append(surplus, o.container)
			}
			return true
		})
	}
	return surplus
}

// Cancels returns the asks that no longer fit the counts. It follows [Table.Surplus]. Cancel them, offer all that
// was granted until then, and call both again, until it returns none.
func (t *Table) Cancels() (cancels []int64) {
	for _, g := range t.groups {
		if !g.changed {
			continue
		}
		left := g.wanted()
		for _, a := range g.asks {
			if !a.cancelled && a.count > 0 && !left.take(a.slots) {
				a.cancelled, cancels = true, append(cancels, int64(a.id))
			}
		}
	}
	return cancels
}

// Asks returns new asks for all that the others do not cover. It follows [Table.Cancels].
func (t *Table) Asks(places Map) (asks []*weftv1.Ask) {
	for _, g := range t.sorted() {
		g.asks = slices.DeleteFunc(g.asks, func(a *ask) bool {
			over := a.cancelled || a.count == 0
			if over {
				delete(t.asks, a.id)
			}
			return over
		})
		if !g.changed {
			continue
		}
		g.changed = false
		left := g.wanted()
		for _, a := range g.asks {
			left.take(a.slots)
		}
		for _, s := range left.deal() {
			t.last++
			a := &ask{id: t.last, slots: s, group: g}
			t.asks[a.id], g.asks, asks = a, append(g.asks, a), append(asks, a.proto(places))
		}
	}
	return asks
}

// Refused forgets an ask that the cluster did not take. Its count stands, until the master changes it.
func (t *Table) Refused(id ids.Ask) {
	if a := t.asks[id]; a != nil {
		a.cancelled = true
	}
}

// Deliver returns the offered containers, and lowers the counts as the master will. It follows [Table.Surplus].
func (t *Table) Deliver(places Map) (grants []Grant) {
	for _, g := range t.sorted() {
		for _, o := range g.offered {
			grants = append(grants, Grant{o.container, g.priority, g.requestID})
			g.total--
			// Which of its requests the master strikes out is its own choice. It says so in its next counts.
			for _, host := range o.hosts(places) {
				set(g.hosts, host, g.hosts[host]-1)
			}
		}
		g.offered = nil
		if g.total+len(g.hosts)+len(g.racks)+len(g.asks) == 0 {
			delete(t.groups, g.key)
		}
	}
	clear(t.offers)
	return grants
}

// sorted gives lower ask ids to lower request ids, so that they are served in YARN's order.
func (t *Table) sorted() []*group {
	return slices.SortedFunc(maps.Values(t.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.requestID, b.requestID), cmp.Compare(a.key.size, b.key.size))
	})
}

func (a *ask) proto(places Map) *weftv1.Ask {
	g := a.group
	out := &weftv1.Ask{
		Id: int64(a.id), Count: int32(a.count), Resources: g.size.Proto(), Priority: max(g.priority, 0),
		Partition: a.label, Opportunistic: g.opportunistic, Strict: a.strict,
	}
	for _, host := range a.hosts {
		out.Hosts = append(out.Hosts, places.NodesOn(host)...)
	}
	for _, rack := range a.racks {
		out.Racks = append(out.Racks, places.Rack(rack))
	}
	out.Hosts, out.Racks = out.Hosts[:min(len(out.Hosts), maxPlaces)], out.Racks[:min(len(out.Racks), maxPlaces)]
	return out
}
