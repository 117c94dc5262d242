package rules

import (
	"cmp"
	"maps"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// tag is one application's, or with no application everybody's.
type tag struct {
	app  *state.App
	name string
}

// place is a node, a rack, or with neither the cluster.
type place struct {
	tag
	node *state.Node
	rack string
}

// Count adds containers of an ask on a node, or takes them away.
func (f *Filter) Count(ask *state.Ask, node *state.Node, n int32) {
	if len(ask.Placement.GetTags()) == 0 {
		return
	}
	f.Assume(ask, node, n)
	f.clock++
	for _, name := range ask.Placement.GetTags() {
		for _, key := range []tag{{ask.App, name}, {nil, name}} {
			f.changes[key] = f.clock
			if f.counts[place{tag: key}] == 0 {
				delete(f.changes, key)
				f.dropped = f.clock
			}
		}
	}
}

// Assume is [Filter.Count] for a trial, which the caller undoes.
func (f *Filter) Assume(ask *state.Ask, node *state.Node, n int32) {
	if f.counts == nil {
		f.counts, f.changes = map[place]int32{}, map[tag]uint64{}
	}
	for _, name := range ask.Placement.GetTags() {
		for _, key := range []tag{{ask.App, name}, {nil, name}} {
			for _, p := range []place{{tag: key}, {tag: key, node: node}, {tag: key, rack: node.Rack}} {
				f.counts[p] += n
				if f.counts[p] == 0 {
					delete(f.counts, p)
				}
			}
		}
	}
}

// Equal reports whether two sets have the same counts.
func (f *Filter) Equal(other *Filter) bool { return maps.Equal(f.counts, other.counts) }

func tagOf(ask *state.Ask, c *weftv1.Constraint) tag {
	if c.GetAnyApplication() {
		return tag{nil, c.GetTag()}
	}
	return tag{ask.App, c.GetTag()}
}

// Version changes when a node that the ask's constraints refused may be accepted without having gained
// room. A maximum for one node never needs that: its count falls only when a container there ends.
func (f *Filter) Version(ask *state.Ask) (version uint64) {
	if ask.Master() {
		return f.tasksChanged
	}
	for _, c := range ask.Placement.GetConstraints() {
		if c.GetMin() > 0 || c.GetScope() == weftv1.Constraint_RACK {
			version = max(version, cmp.Or(f.changes[tagOf(ask, c)], f.dropped))
		}
	}
	return version
}
