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

const samples = 20

// upstreams is some stages with reruns, whose tasks have yet to end.
type upstreams struct {
	stages  []Stage
	cursors []Cursor
	ends    []func() // each ends a task, well or badly

	// By index, of the tasks that no rerun replaces.
	failed    map[int]bool
	succeeded map[int]int
}

func randomUpstreams(t *testing.T, r *rand.Rand) *upstreams {
	u := &upstreams{stages: make([]Stage, 1+r.IntN(3)), failed: map[int]bool{}, succeeded: map[int]int{}}
	for i := range u.stages {
		for member, last := 0, r.IntN(3); member <= last; member++ {
			list := List{Count: samples}
			if member < last {
				list = someOf(r, samples)
			}
			table := started(t, int32(len(u.cursors)+1), list)
			u.stages[i], u.cursors = append(u.stages[i], table), append(u.cursors, Cursor{})
			for place := range list.Count {
				owner, _ := u.stages[i].find(list.Index(place))
				u.ends = append(u.ends, func() {
					exit := int32(r.IntN(5) / 4)
					run(t, table, place, exit)
					if owner == member && exit == 0 {
						u.succeeded[list.Index(place)]++
					} else if owner == member {
						u.failed[list.Index(place)] = true
					}
				})
			}
		}
	}
	r.Shuffle(len(u.ends), func(i, j int) { u.ends[i], u.ends[j] = u.ends[j], u.ends[i] })
	return u
}

func (u *upstreams) justify(d Decision) bool {
	if d.Cause != "" {
		return u.failed[d.Index]
	}
	return u.succeeded[d.Index] == len(u.stages)
}

// Upstream tasks end in any order, and a master takes any part of each answer.
func TestEachTaskIsDecidedOnceAndRightly(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		own, u, decided := someOf(r, samples), randomUpstreams(t, r), map[int]bool{}
		for more := true; more; {
			for n := r.IntN(8); n > 0 && len(u.ends) > 0; n, u.ends = n-1, u.ends[1:] {
				u.ends[0]()
			}
			decisions, err := Decide(own, u.stages, u.cursors, 1+r.IntN(4))
			must(t, err)
			for _, d := range decisions[:r.IntN(len(decisions)+1)] {
				u.cursors[d.Source] = d.Cursor
				if d.Place < 0 {
					continue
				} else if decided[d.Index] || own.Index(d.Place) != d.Index || !u.justify(d) {
					t.Fatalf("seed %d: %+v is repeated or wrong", seed, d)
				}
				decided[d.Index] = true
			}
			more = len(u.ends)+len(decisions) > 0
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
