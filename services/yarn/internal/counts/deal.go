package counts

import (
	"maps"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

const (
	// maxPlaces is how many hosts or racks an ask may name.
	maxPlaces = 1000

	// maxRuns bounds the asks that one dealing makes, and so its cost, whatever the number of hosts.
	maxRuns = 256
)

// slots are some containers that may go to the same places.
type slots struct {
	count        int
	hosts, racks []string
	strict       weftv1.Locality_Value
	label        string
}

// demand is a group's counts, less what is spoken for.
type demand struct {
	total        int
	near         int // how many of them name a place
	hosts, racks map[string]int
	strict       weftv1.Locality_Value // for those that name hosts
	label        string
}

// wanted leaves out what has been offered.
func (g *group) wanted() *demand {
	d := g.demand()
	for _, o := range g.offered {
		d.subtract(o.slot())
	}
	return d
}

func (g *group) demand() *demand {
	d := &demand{total: g.total, hosts: maps.Clone(g.hosts), racks: maps.Clone(g.racks), label: g.label}
	// A request counts once in each rack that it touches, so the racks bound the requests more closely than the hosts do.
	d.near = sum(g.racks)
	if len(g.racks) == 0 {
		d.near = sum(g.hosts)
	}
	if g.strict {
		maps.DeleteFunc(d.racks, func(rack string, _ int) bool { return g.closedRacks[rack] })
		d.strict = weftv1.Locality_RACK
		if len(d.racks) == 0 || len(d.racks) < len(g.racks) {
			d.strict = weftv1.Locality_NODE
		}
	}
	d.near = min(d.near, d.total)
	return d
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// accept subtracts an offer, if the demand has room for it: in its place too, if that is in doubt.
func (d *demand) accept(o *offer, inDoubt bool, places Map) bool {
	one := o.slot()
	if inDoubt {
		if hosts := o.hosts(places); len(hosts) > 0 {
			one.hosts = hosts
		}
		return d.take(one)
	}
	fits := d.total > 0 && one.label == d.label
	if fits {
		d.subtract(one)
	}
	return fits
}

// take subtracts slots, if the demand has room for them as they are.
func (d *demand) take(s slots) bool {
	room, strict := d.total-d.near, weftv1.Locality_NONE
	switch {
	case len(s.hosts)+len(s.racks) > 0:
		room, strict = d.near, d.strictFor(s)
	case d.strict != weftv1.Locality_NONE:
		room = 0
	case len(d.hosts)+len(d.racks) == 0:
		room = d.total
	}
	for _, host := range s.hosts {
		room = min(room, d.hosts[host])
	}
	for _, rack := range s.racks {
		room = min(room, d.racks[rack])
	}
	if room < s.count || s.strict != strict || s.label != d.label {
		return false
	}
	d.subtract(s)
	return true
}

func (d *demand) subtract(s slots) {
	d.total = max(d.total-s.count, 0)
	if len(s.hosts)+len(s.racks) > 0 {
		d.near -= s.count
	}
	d.near = max(min(d.near, d.total), 0)
	for _, host := range s.hosts {
		set(d.hosts, host, d.hosts[host]-s.count)
	}
	for _, rack := range s.racks {
		set(d.racks, rack, d.racks[rack]-s.count)
	}
}

func (d *demand) strictFor(s slots) weftv1.Locality_Value {
	if d.strict != weftv1.Locality_NONE && len(s.hosts) == 0 {
		return weftv1.Locality_RACK
	}
	return d.strict
}

// deal returns slots for the whole demand. The counts no longer say which hosts belonged to one task, so
// each host is dealt to as many slots as its count, and each rack likewise to those that are left.
func (d *demand) deal() []slots {
	var dealt []slots
	onHosts := min(d.near, sum(d.hosts))
	for _, r := range runs(d.hosts, onHosts) {
		dealt = append(dealt, slots{count: r.count, hosts: r.places})
	}
	onRacks := min(d.near-onHosts, sum(d.racks))
	for _, r := range runs(d.racks, onRacks) {
		dealt = append(dealt, slots{count: r.count, racks: r.places})
	}
	for i := range dealt {
		dealt[i].strict, dealt[i].label = d.strictFor(dealt[i]), d.label
	}
	if rest := d.total - onHosts - onRacks; rest > 0 && d.strict == weftv1.Locality_NONE {
		dealt = append(dealt, slots{count: rest, label: d.label})
	}
	return dealt
}

type run struct {
	count  int
	places []string
}

// runs deals places round a ring of n slots, and returns the stretches that got the same ones. Every slot
// gets a place if the counts add up to n. Past maxRuns, neighbours share their places.
func runs(counts map[string]int, n int) []run {
	if n == 0 {
		return nil
	}
	type arc struct {
		place        string
		from, length int
	}
	var arcs []arc
	cuts, at := []int{0, n}, 0
	for _, place := range slices.Sorted(maps.Keys(counts)) {
		length := min(counts[place], n)
		arcs = append(arcs, arc{place, at, length})
		at = (at + length) % n
		cuts = append(cuts, at)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	var out []run
	step := 1 + (len(cuts)-2)/maxRuns
	for i := 0; i < len(cuts)-1; i += step {
		from, to := cuts[i], cuts[min(i+step, len(cuts)-1)]
		r := run{count: to - from}
		for _, a := range arcs {
			if (from-a.from+n)%n < a.length || from <= a.from && a.from < to {
				r.places = append(r.places, a.place)
			}
		}
		out = append(out, r)
	}
	return out
}
