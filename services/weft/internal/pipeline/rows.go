package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

// followedRows returns the rows that have been corrected or added upstream, and that a planned run's stage has yet to get.
// A stage follows those that it waits for, and the one that the rerun names, if it began with the same list.
func (p *planner) followedRows(next *run) map[int]client.Task {
	rows, head := map[int]client.Task{}, next.before
	var sources []*run
	if next.stage != p.named {
		sources = append(sources, p.named.head)
	}
	for _, l := range next.after {
		if l.run != nil && !slices.Contains(sources, l.run) {
			sources = append(sources, l.run)
		}
	}
	for _, source := range sources {
		if source.before == nil || !source.job.HasLines() || !head.job.HasLines() {
			continue
		}
		if !next.stage.runs[0].copies(source) {
			if source == p.named.head && len(p.Steps) > 0 && p.Steps[0].Changed > 0 && next.waitsForEach() {
				p.note("%s has a list of its own, which stays as it is; to correct that: weft run --rerun-failed %s --each FILE", next.stage.name(), head.id)
			}
			continue
		}
		for _, index := range source.indexes() {
			row, has := source.task(index), head.has(index)
			if _, settled := rows[index]; !settled && (!has || !sameRow(head.task(index), row) && source.everHad(index, head.task(index))) {
				rows[index] = client.Task{Args: row.Args, Line: row.Line}
			}
		}
	}
	return rows
}

// corrected reports whether any of a stage's reruns has changed a row or added one.
func (s *stage) corrected() bool {
	for _, r := range s.runs[1:] {
		for place := range r.job.Len() {
			if index := r.job.Index(place); r.before != nil && (!r.before.has(index) || !sameRow(r.before.task(index), r.job.Task(place))) {
				return true
			}
		}
	}
	return false
}

func (r *run) has(index int) bool {
	owner, _ := r.find(index)
	return owner != nil
}

func (r *run) waitsForEach() bool {
	return slices.ContainsFunc(r.after, func(l link) bool { return l.Kind == status.AfterEach })
}

// copies reports whether a run's list is that of the source, as it is or as it once was.
func (r *run) copies(source *run) bool {
	list := r.list()
	for ; source != nil; source = source.before {
		if slices.EqualFunc(list, source.list(), sameRow) {
			return true
		}
	}
	return false
}

// everHad tells a row that is out of date from one that was corrected in a later stage alone.
func (r *run) everHad(index int, row client.Task) bool {
	for owner, place := r.find(index); owner != nil; owner, place = owner.before.find(index) {
		if sameRow(owner.job.Task(place), row) {
			return true
		}
	}
	return false
}

// indexesFor returns all that a stage has once a planned run is added. A stage with no list gains a task, in rows, for each
// that it waits for. It refuses to leave two stages with different tasks, if one waits for each of the other.
func (p *planner) indexesFor(next *run, rows map[int]client.Task) ([]int, error) {
	head := next.before
	for _, l := range next.after {
		if l.run == nil || l.Kind != status.AfterEach {
			continue
		}
		for _, index := range l.run.indexes() {
			if _, added := rows[index]; added || head.has(index) {
				continue
			} else if head.job.HasLines() {
				return nil, fmt.Errorf("%s has a list of its own, with no row for the new task %d of %s; run the new rows as a pipeline of their own",
					next.stage.name(), index, l.run.stage.name())
			}
			rows[index] = client.Task{}
		}
	}
	indexes := slices.AppendSeq(head.indexes(), maps.Keys(rows))
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	for _, l := range next.after {
		if l.run == nil || l.Kind != status.AfterEach {
			continue
		}
		if at := slices.IndexFunc(indexes, func(index int) bool { return !l.run.has(index) }); at >= 0 {
			return nil, fmt.Errorf("%s would get a new task %d, but waits for each task of %s, which has none; add rows at the stage that all the others follow",
				next.stage.name(), indexes[at], l.run.stage.name())
		}
	}
	return indexes, nil
}
