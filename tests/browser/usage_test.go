package browser

import (
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func (s site) moved(t *testing.T) {
	id := s.detach("--name", "mover", "--queue", "before", "--", "sleep", "600")
	cluster.AwaitRunning(t, s.Cluster, id, 1)
	s.MustRun("app", "move", id, "after")
	p := s.tab(t).signIn(s.Token)
	p.open("/apps?queue=after")
	p.lists("mover")
	p.open("/apps?queue=before&name=mover")
	p.see(".empty", "No application matches")
	if listed := s.MustRun("history", "list", "--queue", "after"); !strings.Contains(listed, "root.after") {
		t.Errorf("the command lists %s", listed)
	}
	var node string
	cluster.Eventually(t, "history to have the container", func() bool {
		node = eval[string](p, script(`import('/static/api.js').then(({get}) => get('/apps/' + %s + '/containers')).then(reply => reply.containers[0]?.node ?? '')`, id))
		return node != ""
	})
	p.open("/nodes/" + node)
	p.see("tbody tr", "mover", "after")

	p.open("/")
	p.see(card("Use by queue")+" .legend", "after")
	s.MustRun("app", "kill", id)
	s.Run("app", "wait", id)
	p.visit("/?range=1h")
	p.see(card("Use by queue")+" .legend", "after")
}

func (s site) youngCharts(t *testing.T) {
	id := s.detach("--memory", "64M", "--", "sleep", "600")
	defer s.MustRun("app", "kill", id)
	p := s.tab(t).signIn(s.Token)
	for _, length := range []string{"24h", "7d"} {
		p.open("/?range=" + length)
		p.see(`[aria-pressed=true]`, length)
		p.see(card("Use by queue")+" svg", "Capacity now 48")
		p.until(`[...document.querySelectorAll('path.area')].some(area => area.getBBox().height > 0 && area.getBBox().width >= 3)`)
	}

	// The step is one that puts the cluster's first use late in its period.
	if off := eval[int](p, `Promise.all([import('/static/api.js'), import('/static/usage.js')]).then(async ([{get}, {meanUse}]) => {
		const began = Date.parse((await get('/usage')).usage[0].from);
		let step = 6e5;
		while (began % step <= step / 2) step += 1e4;
		const use = await meanUse({from: began - 3 * step, to: Date.now(), step}, 'container_seconds', {});
		return use.byQueue.get('').findIndex(mean => mean > 0) - 3;
	})`); off != 0 {
		t.Errorf("the first use is %d periods from its own", off)
	}
}
