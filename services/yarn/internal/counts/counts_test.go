package counts

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

type plain struct{}

func (plain) NodesOn(host string) []string { return []string{host} }
func (plain) Rack(name string) string      { return name }

func request(place string, memory int64, n int) *hadooppb.ResourceRequest {
	return &hadooppb.ResourceRequest{Priority: wire.Priority(1), Place: &place, Count: new(int32(n)), Size: wire.Resource(&weftv1.Resources{MemoryMib: memory, Vcores: 1})}
}

// setAll takes counts such as "a=2 /r=2! *=3", where ! turns relax_locality off.
func setAll(table *Table, counts string) {
	for count := range strings.FieldsSeq(counts) {
		count, strict := strings.CutSuffix(count, "!")
		place, digits, _ := strings.Cut(count, "=")
		n, _ := strconv.Atoi(digits)
		r := request(place, 512, n)
		r.RelaxLocality = new(!strict)
		table.Set(r)
	}
}

func show(asks []*weftv1.Ask) string {
	var parts []string
	for _, a := range asks {
		parts = append(parts, strings.TrimSuffix(fmt.Sprint(a.GetCount(), slices.Concat(a.GetHosts(), a.GetRacks()), a.GetStrict()), " NONE"))
	}
	return strings.Join(parts, ", ")
}

func TestCountsBecomeAsks(t *testing.T) {
	for counts, want := range map[string]string{
		"*=3":                            "3 []",
		"a=2 /r=2":                       "",
		"a=2 b=2 c=2 /r=2 *=2":           "2 [a b c]",
		"a=1 b=1 /r=2 *=5":               "1 [a], 1 [b], 3 []",
		"a=2 b=1 c=1 /r=2 *=2":           "1 [a b], 1 [a c]",
		"a=9 *=2":                        "2 [a]",
		"/r=2 *=3":                       "2 [/r], 1 []",
		"a=1 /r=3 *=3":                   "1 [a], 2 [/r]",
		"a=2 /r=2! *=2!":                 "2 [a] NODE",
		"a=2 /r=2 *=2!":                  "2 [a] RACK",
		"a=1 /r=1! /s=1 *=2!":            "1 [a] NODE, 1 [/s] RACK",
		"*=2!":                           "",
		"a=1000000 /r=1000000 *=1000000": "1000000 [a]",
	} {
		table := New(0)
		setAll(table, counts)
		if got := show(table.Asks(plain{})); got != want {
			t.Errorf("%s gives %q, want %q", counts, got, want)
		}
		setAll(table, counts)
		if cancels, asks := table.Cancels(), table.Asks(plain{}); len(cancels)+len(asks) > 0 {
			t.Errorf("%s, sent again, cancels %v and asks for %s", counts, cancels, show(asks))
		}
	}
}

func TestAHigherCountKeepsTheAskThatHasWaited(t *testing.T) {
	table := New(0)
	setAll(table, "a=2 /r=2 *=2")
	table.Asks(plain{})
	setAll(table, "b=1 /r=3 *=3")
	if cancels, asks := table.Cancels(), show(table.Asks(plain{})); len(cancels) > 0 || asks != "1 [b]" {
		t.Errorf("it cancels %v and asks for %s, want only 1 [b]", cancels, asks)
	}
}

func TestAGrantThatWasNotSentStandsOnlyIfTheMasterStillWantsItThere(t *testing.T) {
	for _, c := range []struct {
		before, after, label string
		ended                bool
		want                 string
	}{
		{before: "a=1 /r=1! *=1!", after: "a=0 b=1", want: "0 delivered, 1 surplus, asks: 1 [b] NODE"},
		{before: "a=1 b=1 /r=1! *=1!", after: "a=0", want: "0 delivered, 1 surplus, asks: 1 [b] NODE"},
		{before: "a=1 b=1 /r=1! *=1!", after: "b=0", want: "1 delivered, 0 surplus, asks: "},
		{before: "a=1 /r=1! *=1!", after: "b=1 /r=2! *=2!", want: "1 delivered, 0 surplus, asks: 1 [b] NODE"},
		{before: "/r=1 *=1!", after: "/r=0 /s=1", want: "0 delivered, 1 surplus, asks: 1 [/s] RACK"},
		{before: "*=1", after: "b=1 /r=1! *=1!", want: "0 delivered, 1 surplus, asks: 1 [b] NODE"},
		{before: "a=1 /r=1 *=1", after: "a=0 b=1", want: "1 delivered, 0 surplus, asks: "},
		{before: "*=1", label: "gpu", want: "0 delivered, 1 surplus, asks: 1 []"},
		{before: "*=1", ended: true, want: "0 delivered, 0 surplus, asks: 1 []"},
	} {
		table := New(0)
		setAll(table, c.before)
		table.Offer(&weftv1.Container{Id: "one", AskId: table.Asks(plain{})[0].GetId(), Node: "a"})
		if setAll(table, c.after); c.label != "" {
			labelled := request("*", 512, 1)
			labelled.Label = &c.label
			table.Set(labelled)
		}
		if c.ended && !table.Ended("one") {
			t.Errorf("%+v: the offer is unknown", c)
		}
		surplus, _, asks := table.Surplus(plain{}), table.Cancels(), table.Asks(plain{})
		if got := fmt.Sprintf("%d delivered, %d surplus, asks: %s", len(table.Deliver(plain{})), len(surplus), show(asks)); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
		if table.Ended("one") {
			t.Errorf("%+v: the offer is still held", c)
		}
	}
}

func TestACountThatIsSentAgainTakesNoMoreRoom(t *testing.T) {
	table := New(0)
	setAll(table, "a=2 /r=2 *=2")
	for place, want := range map[string]bool{"a": true, "/r": true, "*": true, "b": false, "/s": false} {
		if same, larger := table.Holds(request(place, 512, 7)), table.Holds(request(place, 1024, 7)); same != want || larger {
			t.Errorf("it holds %s: %t, want %t; and with another size: %t", place, same, want, larger)
		}
	}
}

func TestManyHostsMakeFewAsks(t *testing.T) {
	const hosts = 5000
	table := New(0)
	for i := range hosts {
		table.Set(request(fmt.Sprint("h", i), 512, 1))
	}
	table.Set(request("*", 512, hosts))
	asks, total, named := table.Asks(plain{}), 0, map[string]bool{}
	for _, a := range asks {
		total += int(a.GetCount())
		for _, host := range a.GetHosts() {
			named[host] = true
		}
	}
	if len(asks) > maxRuns || total != hosts || len(named) != hosts {
		t.Errorf("%d asks for %d containers name %d hosts, want at most %d for %d on as many", len(asks), total, len(named), maxRuns, hosts)
	}
}

// world is a master that keeps counts as AMRMClient does, and a cluster that grants at any moment.
type world struct {
	*rand.Rand
	table   *Table
	tasks   map[int64][][]string // that wait, by memory, each with its hosts
	sent    map[int64]map[string]int
	open    map[int64]*weftv1.Ask // whose counts are what is still to come
	granted []*weftv1.Container   // and not yet read
}

func (w *world) sendCounts() {
	for _, memory := range slices.Sorted(maps.Keys(w.tasks)) {
		counts := map[string]int{"*": len(w.tasks[memory]), "/r": 0, "a": 0, "b": 0, "c": 0, "d": 0}
		for _, hosts := range w.tasks[memory] {
			counts["/r"] += min(len(hosts), 1)
			for _, host := range hosts {
				counts[host]++
			}
		}
		for place, n := range counts {
			if n != w.sent[memory][place] {
				w.table.Set(request(place, memory, n))
			}
		}
		w.sent[memory] = counts
	}
}

func (w *world) grantSome() {
	for _, id := range slices.Sorted(maps.Keys(w.open)) {
		for a := w.open[id]; a.GetCount() > 0 && w.IntN(4) == 0; a.Count-- {
			w.granted = append(w.granted, &weftv1.Container{AskId: id, Resources: a.GetResources(), Node: string(rune('a' + w.IntN(4)))})
		}
	}
}

// allocate is a session's loop. One that fails stops before the reply.
func (w *world) allocate(t *testing.T, fails bool) []Grant {
	w.sendCounts()
	for cancels := []int64{0}; len(cancels) > 0; cancels = w.table.Cancels() {
		w.grantSome()
		for _, id := range cancels {
			delete(w.open, id)
		}
		for _, c := range w.granted {
			if !w.table.Offer(c) {
				t.Fatalf("ask %d is unknown", c.GetAskId())
			}
		}
		w.granted = nil
		w.table.Surplus(plain{})
	}
	for _, a := range w.table.Asks(plain{}) {
		w.open[a.GetId()] = a
	}
	if fails {
		return nil
	}
	return w.table.Deliver(plain{})
}

func TestAMasterGetsExactlyWhatItStillWants(t *testing.T) {
	for seed := range uint64(300) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), table: New(ids.Ask(seed)), tasks: map[int64][][]string{}, sent: map[int64]map[string]int{}, open: map[int64]*weftv1.Ask{}}
		for step := range 60 {
			memory := int64(512 << w.IntN(2))
			for range w.IntN(4) {
				first := w.IntN(4)
				w.tasks[memory] = append(w.tasks[memory], []string{"a", "b", "c", "d"}[first:first+w.IntN(5-first)])
			}
			if w.IntN(3) == 0 {
				w.tasks[memory] = w.tasks[memory][w.IntN(len(w.tasks[memory])+1):]
			}
			if w.IntN(5) == 0 {
				w.allocate(t, true)
				continue
			}
			for _, grant := range w.allocate(t, false) {
				memory := grant.GetResources().GetMemoryMib()
				if len(w.tasks[memory]) == 0 {
					t.Fatalf("seed %d, step %d: a surplus container of %d MiB", seed, step, memory)
				}
				struck := w.IntN(len(w.tasks[memory]))
				w.tasks[memory], w.sent[memory]["*"] = slices.Delete(w.tasks[memory], struck, struck+1), -1 // it sends * again
			}
			coming := map[int64]int{}
			for _, a := range w.open {
				coming[a.GetResources().GetMemoryMib()] += int(a.GetCount())
			}
			for memory, tasks := range w.tasks {
				if coming[memory] != len(tasks) {
					t.Fatalf("seed %d, step %d: %d tasks of %d MiB wait, and %d containers are asked for", seed, step, len(tasks), memory, coming[memory])
				}
			}
		}
		for memory := range w.tasks {
			w.tasks[memory] = nil
		}
		if w.allocate(t, false); w.table.Size()+len(w.table.asks) > 0 {
			t.Fatalf("seed %d: with nothing wanted, the table holds %d counts and %d asks", seed, w.table.Size(), len(w.table.asks))
		}
	}
}
