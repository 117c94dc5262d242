package state

import (
	"slices"
	"sort"

	"github.com/weftrm/weft/shared/ids"
)

// Ranges is a set of ask ids, as runs that are in order and do not touch.
type Ranges []Range

// Range is a run of ids, both ends included.
type Range struct{ First, Last ids.Ask }

// From returns the runs that end at or after id.
func (r Ranges) From(id ids.Ask) Ranges {
	return r[sort.Search(len(r), func(i int) bool { return r[i].Last >= id }):]
}

// Has reports whether id is in the set.
func (r Ranges) Has(id ids.Ask) bool {
	from := r.From(id)
	return len(from) > 0 && from[0].First <= id
}

// add reports whether id was new.
func (r *Ranges) add(id ids.Ask) bool {
	runs := *r
	i := len(runs) - len(runs.From(id))
	if i < len(runs) && runs[i].First <= id {
		return false
	}
	joinsLower, joinsUpper := i > 0 && runs[i-1].Last == id-1, i < len(runs) && runs[i].First-1 == id
	switch {
	case joinsLower && joinsUpper:
		runs[i-1].Last = runs[i].Last
		*r = slices.Delete(runs, i, i+1)
	case joinsLower:
		runs[i-1].Last = id
	case joinsUpper:
		runs[i].First = id
	default:
		*r = slices.Insert(runs, i, Range{id, id})
	}
	return true
}
