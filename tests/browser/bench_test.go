package browser

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// Nodes only register, and containers are only granted: neither has a process. Each figure is a median, for a page's
// first showing, for an update with its requests, and for the script of that update alone.
func BenchmarkPages(b *testing.B) {
	const nodes, containers, kept = 5000, 100_000, 20_000
	s := newSite(b, cluster.Options{NodeExpiry: time.Hour, LaunchExpiry: time.Hour})
	s.addNodes(b, nodes-1)
	master, id := s.master(b)
	for granted := 0; granted < containers; granted += 2000 {
		grant(b, master, ids.Ask(granted+1), 2000, granted < containers-kept)
	}
	p := s.tab(b).signIn(s.Token)
	p.expect("503") // until history's index has caught up
	p.visit("/apps/" + id)
	p.see(card("Timeline"), "of 100,000 containers")
	p.visit("/nowhere")

	for _, page := range [][2]string{{"cluster", "/"}, {"application", "/apps/" + id}, {"applications", "/apps"}, {"queues", "/queues"}} {
		b.Run(page[0], func(b *testing.B) {
			p := s.tab(b).signIn(s.Token)
			var first, update, busy []float64
			for b.Loop() {
				p.visit(page[1])
				p.drawn()
				first = append(first, eval[float64](p, `performance.now()`))
				times := eval[[2]float64](p, timeAnUpdate)
				update, busy = append(update, times[0]), append(busy, times[1])
			}
			for unit, times := range map[string][]float64{"ms-first": first, "ms-update": update, "ms-script": busy} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2], unit)
			}
			b.ReportMetric(eval[float64](p, `document.querySelectorAll('*').length`), "elements")
			b.ReportMetric(0, "ns/op")
			if *screenshots != "" {
				p.photograph(page[0] + "-large")
			}
		})
	}
}

// An update ends by setting the title. Its script runs from the end of its last reply until then.
const timeAnUpdate = `new Promise(resolve => {
	const began = performance.now();
	new MutationObserver(() => {
		const replied = Math.max(...performance.getEntriesByType('resource').map(entry => entry.responseEnd));
		resolve([performance.now() - began, performance.now() - replied]);
	}).observe(document.querySelector('title'), {childList: true});
	dispatchEvent(new Event('refresh'));
})`

func (s site) addNodes(b *testing.B, n int) {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("worker", i)
	}
	s.MustRun(append([]string{"creds", "add", "node", "--dir", s.Dir}, names...)...)
	var group errgroup.Group
	group.SetLimit(32)
	for i, name := range names {
		node := s.Node(name)
		group.Go(func() error {
			defer node.Close()
			cores := int64(8 << (i / 40 % 3))
			request := &weftv1.RegisterNodeRequest{
				MachineId: uuid.NewString(), Incarnation: 1, Rack: fmt.Sprint("/rack", i/40), Capacity: &weftv1.Resources{MemoryMib: cores << 12, Vcores: float64(cores)},
			}
			if i%500 == 250 {
				request.Problem = "its disk is full"
			}
			return node.Call("register", request, new(weftv1.RegisterNodeReply))
		})
	}
	must(b, group.Wait())
}

func grant(b *testing.B, master *am.Master, ask ids.Ask, count int, release bool) {
	must(b, master.Ask(b.Context(), am.Ask{ID: ask, Count: count, Resources: resource.Size{Memory: 1024, VCores: 2 * resource.Core}}))
	for count > 0 {
		updates, err := master.Next(b.Context())
		must(b, err)
		var granted []ids.Container
		for _, update := range updates {
			if grant, ok := update.(am.Granted); ok {
				granted = append(granted, grant.ID)
			}
		}
		if release {
			must(b, master.Release(b.Context(), granted...))
		}
		must(b, master.Commit(b.Context(), nil))
		count -= len(granted)
	}
}
