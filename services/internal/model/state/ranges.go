package state

import (
	"iter"
	"slices"
	"sort"

	"github.com/weftrm/weft/shared/ids"
)

// pageRuns bounds what one new run moves. Masters may choose ids in any order, and in one slice a
// request's worth of them would move a long list for seconds.
const pageRuns = 512

// Ranges is a set of ask ids, as runs that are in order and do not touch. The zero value is empty.
type Ranges struct {
	pages [][]Range // none is empty
	runs  int
}

// Range is a run of ids, both ends included.
type Range struct{ First, Last ids.Ask }

// Len returns the number of runs.
func (r *Ranges) Len() int { return r.runs }

// find returns the first run that ends at or after id, and its place. The run is nil if there is none.
func (r *Ranges) find(id ids.Ask) (run *Range, page, i int) {
	page = sort.Search(len(r.pages), func(p int) bool { return r.pages[p][len(r.pages[p])-1].Last >= id })
	if page == len(r.pages) {
		return nil, page, 0
	}
	runs := r.pages[page]
	i = sort.Search(len(runs), func(i int) bool { return runs[i].Last >= id })
	return &runs[i], page, i
}

// From yields the runs that end at or after id.
func (r *Ranges) From(id ids.Ask) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for _, page, i := r.find(id); page < len(r.pages); page, i = page+1, 0 {
			for _, run := range r.pages[page][i:] {
				if !yield(run) {
					return
				}
			}
		}
	}
}

// Has reports whether id is in the set.
func (r *Ranges) Has(id ids.Ask) bool {
	run, _, _ := r.find(id)
	return run != nil && run.First <= id
}

// add reports whether id was new.
func (r *Ranges) add(id ids.Ask) bool {
	upper, _, _ := r.find(id)
	if upper != nil && upper.First <= id {
		return false
	}
	lower, page, i := r.find(id - 1)
	switch joinsLower, joinsUpper := lower != upper, upper != nil && upper.First-1 == id; {
	case joinsLower && joinsUpper:
		upper.First = lower.First
		r.pages[page] = slices.Delete(r.pages[page], i, i+1)
		if len(r.pages[page]) == 0 {
			r.pages = slices.Delete(r.pages, page, page+1)
		}
		r.runs--
	case joinsLower:
		lower.Last = id
	case joinsUpper:
		upper.First = id
	default:
		r.insert(Range{id, id})
	}
	return true
}

// insert takes a run that touches no other.
func (r *Ranges) insert(run Range) {
	r.runs++
	if r.runs == 1 {
		r.pages = [][]Range{{run}}
		return
	}
	next, page, i := r.find(run.First)
	if next == nil {
		page, i = page-1, len(r.pages[page-1])
	}
	runs := slices.Insert(r.pages[page], i, run)
	r.pages[page] = runs
	if len(runs) > pageRuns {
		r.pages = slices.Replace(r.pages, page, page+1, slices.Clone(runs[:pageRuns/2]), slices.Clone(runs[pageRuns/2:]))
	}
}

// save returns the first and the last id of each run.
func (r *Ranges) save() (ends []int64) {
	for run := range r.From(0) {
		ends = append(ends, int64(run.First), int64(run.Last))
	}
	return ends
}

func loadRanges(ends []int64) (r Ranges) {
	for run := range slices.Chunk(ends, 2) {
		r.insert(Range{ids.Ask(run[0]), ids.Ask(run[1])})
	}
	return r
}
