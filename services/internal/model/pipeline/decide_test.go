package pipeline

import (
	"errors"
	"math/rand/v2"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func started(t *testing.T, number int32, list List) *Table {
	table := NewTable(ids.App{Cluster: 1, Number: number}, "ann", new(weftv1.Batch), list)
	must(t, table.Add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ApplicationStart{ApplicationStart: new(weftv1.ApplicationStartData)}}))
	return table
}

func run(t *testing.T, table *Table, place int, exit int32) {
	id := ids.Container{Attempt: ids.Attempt{App: table.App, Number: 1}, Number: ids.ContainerNumber(place + 1)}.String()
	must(t, table.Add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerStart{ContainerStart: &weftv1.ContainerStartData{Id: id, AskId: int64(place + 1)}}}))
	must(t, table.Add(&weftv1.HistoryRecord{Data: &weftv1.HistoryRecord_ContainerFinish{ContainerFinish: &weftv1.ContainerFinishData{Id: id, ExitStatus: exit}}}))
}

func someOf(r *rand.Rand, count int) (list List) {
	list.Indexes = []int32{}
	for index := range int32(count) {
		if r.IntN(2) == 0 {
			list.Indexes, list.Count = append(list.Indexes, index), list.Count+1
		}
	}
	return list
}

// Tasks of several upstreams, with reruns, end in any order, and a master takes any part of each answer.
func TestEachTaskIsDecidedOnceAndRightly(t *testing.T) {
	const count = 20
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		own, stages := someOf(r, count), make([]Stage, 1+r.IntN(3))
		var cursors []Cursor
		var ends []func()
		failed, succeeded := map[int]bool{}, map[int]int{}
		for i := range stages {
			for member, last := 0, r.IntN(3); member <= last; member++ {
				list := List{Count: count}
				if member < last {
					list = someOf(r, count)
				}
				table := started(t, int32(len(cursors)+1), list)
				stages[i], cursors = append(stages[i], table), append(cursors, Cursor{})
				for place := range list.Count {
					owner, _ := stages[i].find(list.Index(place))
					ends = append(ends, func() {
						exit := int32(r.IntN(5) / 4)
						run(t, table, place, exit)
						if owner == member && exit == 0 {
							succeeded[list.Index(place)]++
						} else if owner == member {
							failed[list.Index(place)] = true
						}
					})
				}
			}
		}
		r.Shuffle(len(ends), func(i, j int) { ends[i], ends[j] = ends[j], ends[i] })
		decided := map[int]bool{}
		for more := true; more; {
			for n := r.IntN(8); n > 0 && len(ends) > 0; n, ends = n-1, ends[1:] {
				ends[0]()
			}
			decisions, err := Decide(own, stages, cursors, 1+r.IntN(4))
			must(t, err)
			for _, d := range decisions[:r.IntN(len(decisions)+1)] {
				cursors[d.Source] = d.Cursor
				if d.Place < 0 {
					continue
				} else if decided[d.Index] || own.Index(d.Place) != d.Index || d.Cause == "" && succeeded[d.Index] < len(stages) || d.Cause != "" && !failed[d.Index] {
					t.Fatalf("seed %d: %+v is repeated or wrong", seed, d)
				}
				decided[d.Index] = true
			}
			more = len(ends)+len(decisions) > 0
		}
		if len(decided) != own.Count {
			t.Fatalf("seed %d: %d of %d tasks were decided", seed, len(decided), own.Count)
		}
	}
}

func TestACursorOfAnotherHistoryIsRefused(t *testing.T) {
	list := List{Count: 2}
	one, other := started(t, 1, list), started(t, 1, list)
	run(t, one, 0, 0)
	run(t, other, 1, 0)
	if _, err := Decide(list, []Stage{{other}}, []Cursor{one.cursor(1)}, 1); !errors.Is(err, apierr.Conflict) {
		t.Errorf("got %v", err)
	}
}
