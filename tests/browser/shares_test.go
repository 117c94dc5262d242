package browser

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weftrm/weft/tests/internal/cluster"
)

const sharedQueues = `preemption: none
queues:
  - {name: prod, weight: 3, queues: [{name: ads, weight: 2}, {name: mail, user_max: {vcores: 1}}]}
  - {name: lab, half_life: 1h}
  - {name: closed, max: 0%}
  - {name: later, weight: 4}
`

func TestSharesMaintenanceAndStorage(t *testing.T) {
	t.Parallel()
	s := newSite(t, cluster.Options{Nodes: 2, VCores: "4", Memory: "4G", Resources: []string{"gpu=2"}, Users: []string{"ann", "bob"}, Queues: sharedQueues})
	t.Run("storage", s.storage)
	t.Run("shares", s.shares)
	t.Run("maintenance", s.maintenance)
}

func (s site) detachAs(user string, args ...string) string {
	return strings.TrimSpace(s.MustRun(append([]string{"--config", s.UserConfig(user), "run", "--detach"}, args...)...))
}

// figures waits for the row that holds an element to have these figures, which are pairs of a label and a value.
func (p *tab) figures(element string, pairs ...string) {
	p.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		p.until(script(`document.querySelector(%s)?.textContent === %s`, `tr:has(`+element+`) [data-label="`+pairs[i]+`"]`, pairs[i+1]))
	}
}

// hidesNothing checks that every figure is on the page at a width, and that none overflows it.
func (p *tab) hidesNothing(width int64) {
	p.t.Helper()
	p.resize(width, 800)
	if hidden := eval[[]string](p, `[...document.querySelectorAll('[data-label]')].filter(e => !e.checkVisibility() ||
		e.getBoundingClientRect().right > e.closest('.card').getBoundingClientRect().right).map(e => e.dataset.label)`); len(hidden) > 0 {
		p.t.Errorf("at %d px these cannot be seen: %q", width, hidden)
	}
	p.resize(1280, 800)
}

func (s site) shares(t *testing.T) {
	queue := func(name string) string { return `[aria-label="root.` + name + `"]` }
	ads, lab, closed, later := queue("prod.ads"), queue("lab"), queue("closed"), queue("later")
	cluster.AwaitRunning(t, s.Cluster, s.detachAs("ann", "--queue", "lab", "-n", "8", "--", "sleep", "600"), 8)
	p := s.tab(t).signIn(s.Token)
	p.figures(lab, "Used", "8", "Fair share", "8", "Owed", "–")
	p.gone(".debts")

	s.detachAs("bob", "--queue", "lab", "--", "sleep", "600")
	s.detachAs("bob", "--queue", "ads", "-n", "20", "--", "sleep", "600")
	s.detachAs("bob", "--queue", "mail", "-n", "20", "--", "sleep", "600")
	s.detachAs("bob", "--queue", "later", "--begin", time.Now().Add(time.Hour).Format(time.RFC3339), "--", "true")
	p.figures(later, "Apps", "11 held", "Fair share", "–")
	p.figures(ads, "Used", "–", "Fair share", "5", "Owed", "5", "Waiting", "20", "Weight", "2")
	p.figures(queue("prod.mail"), "Fair share", "1")
	p.figures(queue("prod"), "Fair share", "6", "Owed", "6")
	p.figures(lab, "Used", "8", "Fair share", "2", "Owed", "–")
	p.see(".debts", "root.prod.ads is owed 5 vcores, 5 GiB.")
	p.figures(closed, "Maximum", "0")
	p.see("tr:has("+closed+")", "Its maximum is 0")

	// Ann's past use grows from the first moment, so her share is below Bob's, and soon shows as that.
	ann, bob := `a[href*="root.lab&user=ann"]`, `a[href*="root.lab&user=bob"]`
	p.figures(ann, "Use now", "100%", "Apps", "1")
	p.figures(bob, "Use now", "0%", "Past use", "0%")
	p.until(script(`(([a, b, past]) => parseInt(a) < 50 && parseInt(b) > 50 && past !== '0%%')(%s.map(s => document.querySelector(s).textContent))`, []string{
		`tr:has(` + ann + `) [data-label="Share of queue"]`, `tr:has(` + bob + `) [data-label="Share of queue"]`, `tr:has(` + ann + `) [data-label="Past use"]`,
	}))
	p.figures(`a[href*="root.prod.ads&user=bob"]`, "Share of queue", "100%", "Past use", "–")
	p.portrait("queues")

	p.click(`[aria-label=Resource] [value=memory]`)
	p.figures(ads, "Owed", "5 GiB")
	for _, width := range []int64{960, 901, 380} {
		p.hidesNothing(width)
	}
	p.fitsAPhone()
	p.search("ann")
	p.gone(bob)
	p.see(ann)

	s.detachAs("ann", "--queue", "later", "--resource", "gpu=1", "--", "true")
	p.click(`[aria-label=Resource] [value=gpu]`)
	p.figures(later, "Waiting", "1", "Owed", "1", "Maximum", "4")
	p.see(".debts", "root.later is owed 1 vcore, 1 GiB, 1 gpu.")
}

func (s site) maintenance(t *testing.T) {
	p := s.tab(t).signIn(s.SignIn(s.UserConfig("bob")).Token)
	p.open("/")
	p.see(card("Nodes"))
	p.gone(card("Maintenance"))
	s.MustRun("node", "drain", "node0", "--at", time.Now().Add(50*time.Hour+30*time.Minute).Format(time.RFC3339), "--for", "4h", "--reason", markup)
	s.MustRun("node", "drain", "node1", "--reason", "a bad disk")
	p.see(card("Maintenance")+" li", "Window 1: "+markup, "Starts in 2d 2h", "For4h", "Nodesnode0", "4 containers may run into it: application_")
	p.see(card("Maintenance")+" li", "Drained by ", ": a bad disk", "Nodesnode1")
	p.gone("#made")
	p.fitsAPhone()
	p.portrait("maintenance")

	p.click(card("Maintenance") + ` a[href="/nodes/node1"]`)
	p.see(card("Health"), "a bad disk")
	p.gone(card("Maintenance"))
	s.MustRun("node", "drain", "--all", "--for", "90m", "--reason", "power")
	p.see(card("Maintenance"), "Window 2: power", "Under way, ends in 1h", "NodesAll", "8 containers still running")
	p.open("/nodes/node0")
	p.see(card("Maintenance"), "Window 2", "Window 1")
}

// portrait saves pictures of the page, if the flag -screenshots asks for them.
func (p *tab) portrait(name string) {
	if *screenshots != "" {
		p.photograph("shares-" + name)
		p.resize(960, 800)
		p.save("shares-"+name+"-960", chromedp.FullScreenshot(100))
		p.resize(1280, 800)
	}
}
