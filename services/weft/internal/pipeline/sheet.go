package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weftrm/weft/internal/tasklist"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/shared/client"
)

// matcher pairs the rows of a corrected list with the tasks of the old one.
type matcher struct {
	old, rows []client.Task
	taskOf    []int  // for each row, its task's place in old, or -1
	taken     []bool // for each of old
}

// correct returns the rows that differ from their task's, or are new, by index. The old tasks must be in order, with their indexes.
//
// A row belongs to the task that it equals, wherever it stands. Failing that, to the one with the same value in the first
// column that tells all rows apart. Failing that, to the one in its place, but only if no row has moved.
func correct(old, rows []client.Task) (map[int]client.Task, error) {
	m := matcher{old: old, rows: rows, taskOf: slices.Repeat([]int{-1}, len(rows)), taken: make([]bool, len(old))}
	m.pairInPlace(sameRow)
	m.pairBy(func(t client.Task) string { return strings.Join(t.Args, "\x00") })
	if column := keyColumn(old, rows); column >= 0 {
		m.pairBy(func(t client.Task) string { return t.Args[column] })
	}
	if len(rows) >= len(old) && !m.anyMoved() {
		m.pairInPlace(func(_, _ client.Task) bool { return true })
	}
	if gone := slices.Index(m.taken, false); gone >= 0 {
		return nil, m.lacks(old[gone])
	}
	changes, next := map[int]client.Task{}, 0
	if len(old) > 0 {
		next = *old[len(old)-1].Index + 1
	}
	for i, row := range rows {
		if place := m.taskOf[i]; place < 0 {
			changes[next] = row
			next++
		} else if !sameRow(old[place], row) {
			changes[*old[place].Index] = row
		}
	}
	return changes, nil
}

// sameRow goes by the values, so that a list which a spreadsheet has saved with other quotes or separators is the same.
func sameRow(a, b client.Task) bool { return slices.Equal(a.Args, b.Args) }

func (m *matcher) pairInPlace(fits func(a, b client.Task) bool) {
	for i := range min(len(m.old), len(m.rows)) {
		if m.taskOf[i] < 0 && !m.taken[i] && fits(m.old[i], m.rows[i]) {
			m.taskOf[i], m.taken[i] = i, true
		}
	}
}

func (m *matcher) pairBy(key func(client.Task) string) {
	free := map[string][]int{}
	for place, t := range m.old {
		if !m.taken[place] {
			free[key(t)] = append(free[key(t)], place)
		}
	}
	for i, row := range m.rows {
		if m.taskOf[i] >= 0 {
			continue
		}
		if places := free[key(row)]; len(places) > 0 {
			m.taskOf[i], m.taken[places[0]], free[key(row)] = places[0], true, places[1:]
		}
	}
}

func (m *matcher) anyMoved() bool {
	for i, place := range m.taskOf {
		if place >= 0 && place != i {
			return true
		}
	}
	return false
}

// keyColumn returns the first column in which no value is there twice in either list, or -1.
func keyColumn(old, rows []client.Task) int {
	unique := func(tasks []client.Task, column int) bool {
		seen := make(map[string]bool, len(tasks))
		for _, t := range tasks {
			if column >= len(t.Args) || seen[t.Args[column]] {
				return false
			}
			seen[t.Args[column]] = true
		}
		return true
	}
	for column := 0; len(old) > 0 && column < len(old[0].Args); column++ {
		if unique(old, column) && unique(rows, column) {
			return column
		}
	}
	return -1
}

func (m *matcher) lacks(gone client.Task) error {
	name := batch.TaskName(*gone.Index, tasklist.Line(gone.Line, gone.Args))
	fresh := slices.Index(m.taskOf, -1)
	if fresh < 0 || len(m.rows) < len(m.old) {
		return fmt.Errorf("it has %d rows for %d tasks, and none for %s; give the whole list, since a rerun cannot take a task away. "+
			"To gather the results without it, run that stage anew with --after-any and --input-from", len(m.rows), len(m.old), name)
	}
	return fmt.Errorf("rows have moved, so it is not clear whether %.200q is a new row or corrects %s, which is not there; "+
		"keep the rows in the order of `weft app tasks --latest`, with new ones at the end", tasklist.Line(m.rows[fresh].Line, m.rows[fresh].Args), name)
}
