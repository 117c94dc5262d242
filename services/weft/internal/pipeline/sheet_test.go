package pipeline

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
)

func sheet(rows string) (tasks []client.Task) {
	for index, row := range strings.Fields(rows) {
		tasks = append(tasks, client.Task{Args: strings.Split(row, ","), Line: row, Index: &index})
	}
	return tasks
}

func TestRowsOfACorrectedListFindTheirTasks(t *testing.T) {
	for _, test := range []struct{ story, old, corrected, want string }{
		{"nothing changes", "a,1 b,2", "a,1 b,2", ""},
		{"a value is corrected", "a,1 b,2 c,3", "a,1 b,9 c,3", "1=b,9"},
		{"a name is corrected", "a,1 b,2 c,3", "a,1 x,9 c,3", "1=x,9"},
		{"the list is sorted", "b,2 c,3 a,1", "a,1 b,2 c,3", ""},
		{"and corrected", "b,2 c,3 a,1", "a,7 b,2 c,3", "2=a,7"},
		{"two samples' files were mixed up", "a,1 b,2", "a,2 b,1", "0=a,2 1=b,1"},
		{"the first column is a group", "g,a,1 g,b,2", "g,b,8 g,a,1", "1=g,b,8"},
		{"a row is put in", "a,1 c,3", "a,1 b,2 c,4", "1=c,4 2=b,2"},
		{"one is corrected, and one added", "a b", "a x y", "1=x 2=y"},
		{"rows are the same", "a a b", "x a b", "0=x"},
		{"one becomes like another", "a b", "b b", "0=b"},
		{"a row is gone", "a b c", "a c", "error: it has 2 rows for 3 tasks, and none for task 1 (b)"},
		{"only the corrected row is given", "a,1 b,2", "b,3", "error: it has 1 rows for 2 tasks, and none for task 0 (a,1)"},
		{"one is gone, and one added", "a b c", "a c d", `error: rows have moved, so it is not clear whether "d" is a new row or corrects task 1 (b)`},
	} {
		changes, err := correct(sheet(test.old), sheet(test.corrected))
		var parts []string
		for _, index := range slices.Sorted(maps.Keys(changes)) {
			parts = append(parts, fmt.Sprint(index, "=", changes[index].Line))
		}
		if got := strings.Join(parts, " "); err == nil && got != test.want || err != nil && (test.want == "" || !strings.HasPrefix("error: "+err.Error(), test.want)) {
			t.Errorf("%s: got %q (%v), want %q", test.story, got, err, test.want)
		}
	}
}

// Whichever task a row is given to, the tasks afterwards are the corrected list, and no row that was there is run again.
func TestACorrectedListIsWhatTheTasksBecome(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func(n int) (rows string) {
			for range n {
				rows += fmt.Sprint(random.IntN(4), ",", random.IntN(2), " ")
			}
			return rows
		}
		old, corrected := draw(1+random.IntN(4)), draw(1+random.IntN(5))
		changes, err := correct(sheet(old), sheet(corrected))
		if err != nil {
			continue
		}
		after, fresh := strings.Fields(old), strings.Fields(corrected)
		for _, row := range after {
			if i := slices.Index(fresh, row); i >= 0 {
				fresh = slices.Delete(fresh, i, i+1)
			}
		}
		for _, index := range slices.Sorted(maps.Keys(changes)) {
			if index == len(after) {
				after = append(after, "")
			}
			after[index] = changes[index].Line
		}
		slices.Sort(after)
		if !slices.Equal(after, slices.Sorted(strings.FieldsSeq(corrected))) || len(changes) != len(fresh) {
			t.Fatalf("seed %d: %q corrected by %q gives %q, with %d changes", seed, old, corrected, after, len(changes))
		}
	}
}
