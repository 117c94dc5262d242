package browser

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
)

const (
	queues = `queues:
  - {name: prod, min: 25%, queues: [{name: etl}, {name: tiny, max: {memory: 1G, vcores: 1}}]}
  - {name: capped, max: {memory: 8G, vcores: 3}}
  - {name: default}
  - {name: before, admin: [steward]}
  - {name: after, submit: [nobody]}
`
	// markup would make an element, and a request, if it were ever taken for HTML.
	markup = `</script><img id=made src=/made>&amp;"'`
)

// site is a cluster, with a browser to look at it.
type site struct {
	*cluster.Cluster
	browser context.Context //nolint:containedctx // it is how chromedp names a browser
	client.WebToken
}

func newSite(t testing.TB, o cluster.Options) site {
	browser := chromium(t)
	o.Web = true
	c := cluster.Start(t, o)
	return site{c, browser, c.SignIn(c.Config)}
}

func (s site) tab(t testing.TB) *tab { return newTab(t, s.browser, s.WebToken.URL) }

func (s site) detach(args ...string) string {
	return strings.TrimSpace(s.MustRun(append([]string{"run", "--detach"}, args...)...))
}

func (s site) master(t testing.TB, options ...am.Option) (*am.Master, string) {
	unmanaged := s.Unmanaged()
	master, err := am.Register(t.Context(), append(options, am.WithEnv(unmanaged.Env))...)
	must(t, err)
	t.Cleanup(master.Close)
	return master, unmanaged.App.String()
}

func TestPages(t *testing.T) {
	t.Parallel()
	s := newSite(t, cluster.Options{Dev: true, Nodes: 3, Queues: queues, Settings: "node: {log_limit: 1M}"})
	t.Run("empty", s.empty)
	t.Run("busy", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"sign-in": s.signIn, "an application's life": s.life, "users' text": s.text, "the list": s.list,
			"a master's asks": s.asks, "long logs": s.logs,
			"health checks":               s.healthChecks,
			"bad links":                   s.badLinks,
			"sorting and paging":          s.sorting,
			"a moved application":         s.moved,
			"a new cluster's charts":      s.youngCharts,
			"who is offered what":         s.offers,
			"a waiting master":            s.waitingMaster,
			"a dialog ends with its page": s.dialogs,
			"going back":                  s.back,
			"names that hide or reverse":  s.oddNames,
			"long names and many nodes":   s.legible,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("drain by keyboard", s.drain)
	t.Run("outage", s.outage)
}

func (s site) empty(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.expect("404")
	for address, text := range map[string]string{
		"/": "Nothing ran in the last 5m", "/?range=7d&resource=memory": "Capacity now 48 GiB", "/queues": "Waiting: 0 containers",
		"/apps": "No applications yet", "/nodes/node0": "Nothing runs on this node",
		"/nowhere": "no page at this address", "/apps/application_1_0001": "application_1_0001", "/nodes/absent": "absent",
	} {
		p.open(address)
		p.see("main", text)
		p.fitsAPhone()
	}
	const background = `getComputedStyle(document.documentElement).backgroundColor`
	light := eval[string](p, background)
	if p.scheme("dark"); eval[string](p, background) == light {
		t.Errorf("the background is %s in the dark too", light)
	}
}

func (s site) signIn(t *testing.T) {
	p := s.tab(t)
	p.expect("401")
	p.visit("/queues?resource=memory#token=wrong")
	p.see(".signin", "was refused", "weft ui")
	p.fitsAPhone()

	// The link is opened in a new tab, as from a terminal.
	other := p.beside()
	run(other, chromedp.Navigate(strings.TrimSpace(s.MustRun("ui"))))
	other.at("/queues?resource=memory")
	other.see(".account", "Live")
	p.see("h1", "Queues")

	p.until("document.hidden")
	hidden, shown := p.asked("/api/v1/queues"), other.asked("/api/v1/queues")
	cluster.Eventually(t, "two updates", func() bool { return other.asked("/api/v1/queues") >= shown+2 })
	if n := p.asked("/api/v1/queues") - hidden; n > 0 {
		t.Errorf("the hidden tab made %d requests", n)
	}
	other.click(".account button")
	other.see(".signin")
	p.see(".signin")
}

func (s site) life(t *testing.T) {
	id := s.detach("--name", "survivor", "--queue", "capped", "-n", "4", "--", "sh", "-c", "echo started $WEFT_TASK_INDEX; exec sleep 600")
	p := s.tab(t).signIn(s.Token)
	p.expect("404", "409", "422")
	p.open("/apps/" + id)
	p.see(card("Why it waits"), "Queue max", "root.capped")
	p.see(".log", "started 0", "started 1")

	// An update leaves the selection alone.
	eval[any](p, `getSelection().selectAllChildren(document.querySelector('.facts .id')), 0`)
	s.MustRun("app", "fail-attempt", id)
	p.see(card("Failures"), "Master lost", "Attempt 1")
	p.see(card("Timeline")+" svg", "Master 1 lost", "Outlived a master3 containers")
	if got := eval[string](p, `String(getSelection())`); got != id {
		t.Errorf("the selection has become %q", got)
	}
	p.fitsAPhone()

	p.click(`nav a[href="/queues"]`)
	p.see(`tr:has([aria-label="root.capped"]) [aria-label$="0 guaranteed, at most 3, 1 waiting"] .wanted`)
	p.see(`tr:has([aria-label="root.prod"]) [aria-label*="12 guaranteed"] .guaranteed`)
	eval[any](p, `history.back(), 0`)

	move := func(queue string) {
		p.see("dialog option", queue)
		eval[any](p, script(`document.querySelector('dialog select').value = %s`, "root."+queue))
		p.click("dialog [type=submit]")
	}
	p.click("[name=move]")
	move("prod.tiny")
	p.see("dialog .refusal", "Refused", "root.prod.tiny")
	move("prod.etl")
	p.gone("dialog")
	p.see(".facts", "prod.etl")

	p.click("[name=kill]")
	p.press(kb.Enter) // Cancel has the focus
	p.gone("dialog")
	if shown := s.MustRun("app", "show", id, "--json"); !strings.Contains(shown, `"final_status": "UNDEFINED"`) || !strings.Contains(shown, "root.prod.etl") {
		t.Errorf("after a move, and a kill that was cancelled: %s", shown)
	}
	p.click("[name=kill]")
	p.click("dialog [type=submit]")
	p.see(".notice", id+" has been killed")
	p.see(".heading", "Killed")
	p.gone("[name=kill]")
}

func (s site) text(t *testing.T) {
	name := markup + strings.Repeat("W", 150)
	id := s.detach("--name", name, "--", "sh", "-c", `echo "$0"; echo "$0" >&2; exit 3`, name)
	s.Run("app", "wait", id)
	p := s.tab(t).signIn(s.Token)
	check := func() {
		p.fitsAPhone()
		if eval[bool](p, `Boolean(document.getElementById('made'))`) || p.asked(p.origin+"/made") > 0 {
			t.Errorf("text became markup at %s", run(p, chromedp.Location()))
		}
	}
	p.visit("/apps?name=" + url.QueryEscape(markup))
	p.see("tbody", name, "Failed")
	check()
	p.click("tbody a")
	p.see("h1", name)
	p.see(".log .stdout", name)
	p.see(".log .stderr", name)
	p.see("section:first-of-type", "Failures")
	p.see(card("Tasks"), "Exit 3", name)
	p.see(card("Memory asked and used"), "1 GiB", "1 ended task")
	check()
	p.click(".tasks .output a")
	p.see(card("Output")+" .tools", "container_", "Show all")
	p.until(`document.activeElement.matches('.anchor')`)
	p.focus(".tasks .output a")
	p.press(kb.Enter) // the same link leads there again
	p.until(`document.activeElement.matches('.anchor')`)
	check()
}

func (s site) list(t *testing.T) {
	for _, name := range []string{"listed-b", "listed-c"} {
		s.MustRun("run", "--name", name, "--", "true")
	}
	p := s.tab(t).signIn(s.Token)
	names := func(want string) {
		t.Helper()
		p.until(script(`[...document.querySelectorAll('tbody a')].map(a => a.textContent.slice(7)).join('') === %s`, want))
	}
	p.open("/apps")
	p.search("listed")
	p.at("/apps?name=listed")
	names("cb")

	// An update leaves typing alone.
	p.press(kb.ArrowLeft)
	live := s.detach("--name", "listed-a", "--", "sleep", "600")
	names("acb")
	p.until(`document.activeElement.value === 'listed' && document.activeElement.selectionStart === 5`)

	p.click("th [value=name]")
	names("abc")
	p.press(kb.Enter)
	names("cba")
	p.click(".filters [value=SUCCEEDED]")
	names("cb")
	p.at("/apps?name=listed&order=name&reverse=true&status=SUCCEEDED")

	p.visit("/apps?name=listed&order=name&reverse=false&limit=2")
	names("ab")
	p.see("th[aria-sort=ascending]", "Name")
	p.resize(1280, 150)
	p.click("[rel=next]")
	names("c")
	p.until(`scrollY === 0`)
	p.resize(1280, 800)
	p.click("[rel=prev]")
	names("ab")
	p.open("/apps?name=listed&queue=capped")
	p.see(".empty", "No application matches")

	p.expect("422")
	p.open("/apps?name=" + strings.Repeat("x", 300))
	p.see(".filters + .empty", "These filters cannot be used", "the limit is 256")
	s.MustRun("app", "kill", live)
}

func (s site) asks(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.expect("404")
	master, id := s.master(t, am.WithTrackingURL("https://example.com/job"))
	must(t, master.Ask(t.Context(), am.Ask{ID: 1, Count: 2, Hosts: []ids.Node{"node2"}, Resources: resource.Size{Memory: 64, VCores: resource.Core}}))
	p.open("/apps/" + id)
	p.see(`.facts a[href="https://example.com/job"][rel~=noopener]`)
	p.see(card("Locality"), "On a named host2 · 100%")
	p.open("/nodes/node2")
	p.see(card("Containers"), "test"+id)
	p.fitsAPhone()

	guest := s.tab(t).signIn(s.SignIn(strings.TrimSpace(s.MustRun("creds", "add", "user", "guest", "--dir", s.Dir))).Token)
	guest.expect("403")
	guest.visit("/apps/" + id)
	guest.see(card("Output"), "guest")
	guest.gone(".heading button")
	s.MustRun("app", "kill", id)

	// The cluster refuses such tracking URLs itself, so the page's own check is asked directly.
	if eval[bool](p, `import('/static/address.js').then(({webURL}) => [' JavaScript:void(0)', 'data:text/html,', '//host', ''].some(webURL))`) {
		t.Error("a URL that is not http or https would be a link")
	}
}

func (s site) waitingMaster(t *testing.T) {
	file := filepath.Join(t.TempDir(), "app.yaml")
	must(t, os.WriteFile(file, []byte("{name: huge, master: {command: [sleep, '600'], resources: {memory: 40G}}}"), 0o600))
	id := strings.TrimSpace(s.MustRun("submit", file))
	p := s.tab(t).signIn(s.Token)
	p.expect("404")
	p.open("/apps/" + id)
	p.see(card("Why it waits"), "Its master")
	p.see(".figures", "Waiting1container")
	s.MustRun("app", "kill", id)
}

func (s site) logs(t *testing.T) {
	id := s.detach("--", "seq", "5000")
	s.MustRun("app", "wait", id)
	p := s.tab(t).signIn(s.Token)
	p.open("/apps/" + id)
	p.see(".log", "5000")
	p.see(card("Output"), "The last 2,000 of 5,0")
	p.until(`(log => log.children.length === 2000 && log.scrollTop > log.scrollHeight - 500)(document.querySelector('.log'))`)

	id = s.detach("--", "sh", "-c", `exec >&2; yes "$(printf %0900d 0)" | head -c 20000000; echo the end`)
	s.MustRun("app", "wait", id)
	p.open("/apps/" + id)
	p.see(".log", "the end")
	p.see(".log .gap", "bytes missing")

	// Twenty tasks together write several pages, which are skipped, and are not missing. The last page is a
	// megabyte, give or take a chunk, which is at most one task's output: so it has 1,050 to 1,600 of these lines.
	id = s.detach("-n", "20", "--", "sh", "-c", `yes "$(printf %0800d 0)" | head -c 200000`)
	s.MustRun("app", "wait", id)
	s.MustRun("logs", id) // it waits until all is stored
	p.open("/apps/" + id)
	p.see(card("Output"), "The last 1,", id)
	if skips, gaps := p.asked(id+"?cursor=tail"), eval[int](p, `document.querySelectorAll('.log .gap').length`); skips != 1 || gaps != 0 {
		t.Errorf("the page went to the tail %d times, and marks %d gaps", skips, gaps)
	}

	// A cluster repeats chunks and splits characters only by chance.
	got := eval[string](p, `import('/static/lines.js').then(({Lines}) => {
		const lines = new Lines();
		for (const [offset, data] of [[0, 'caf\xc3'], [3, '\xc3\xa9\nhal'], [20, '\x1b[31mred\n']]) {
			lines.add({container_id: 'c', stderr: false, offset, data: btoa(data)});
		}
		return lines.kept.map(line => line.kind + ' ' + line.text.split(':')[0]).join(', ');
	})`)
	if want := "stdout café, stdout hal, gap 11 bytes missing, stdout red"; got != want {
		t.Errorf("the lines are %q, want %q", got, want)
	}

	got = eval[string](p, `import('/static/lines.js').then(({Lines}) => {
		const lines = new Lines();
		let offset = 0;
		for (const data of ['\r10%\r50%\r', '100%\r', '\n\r\ndos\r\n', '\x1b]0;title\x07plain\x1b(B\x1b[m\n']) {
			lines.add({container_id: 'c', stderr: false, offset, data: btoa(data)});
			offset += data.length;
		}
		return lines.kept.map(line => line.text).join('|');
	})`)
	if want := "100%||dos|plain"; got != want {
		t.Errorf("the lines for a terminal are %q, want %q", got, want)
	}
}

func (s site) dialogs(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.expect("401")
	ask := func() {
		p.open("/nodes/node0")
		p.click("[name=drain]")
		p.see("dialog")
	}
	ask()
	eval[any](p, `history.back(), 0`)
	p.see("h1", "Queues")
	p.gone("dialog")

	ask()
	eval[any](p, `localStorage.setItem('weft.token', 'spent'), 0`)
	p.see(".signin", "You have been signed out")
	p.gone("dialog")
}

func (s site) back(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.resize(1280, 200)
	p.open("/")
	p.see(card("Nodes") + " svg")
	p.drawn()
	const place = "600" // the page is that long only with its charts
	eval[any](p, `scrollTo(0, `+place+`), 0`)
	p.open("/queues")
	p.open("/queues") // it is there already, so this is no step
	p.see("h1", "Queues")
	eval[any](p, `history.back(), 0`)
	p.at("/")
	p.until(`document.querySelector('.plot svg') && scrollY >= ` + place)
}

func (s site) oddNames(t *testing.T) {
	id := s.detach("--name", " \u202e ", "--", "sleep", "600")
	p := s.tab(t).signIn(s.Token)
	p.expect("404")
	p.open("/apps")
	p.see("tbody a", id)
	p.open("/apps/" + id)
	p.see("h1", id)
	s.MustRun("app", "kill", id)

	id = s.detach("--name", "a\u202eb", "--", "sleep", "600")
	p.open("/apps/" + id)
	p.click("[name=kill]")
	p.see("dialog strong")
	if !eval[bool](p, `(text => {
		const left = i => {
			const range = new Range();
			range.setStart(text, i);
			range.setEnd(text, i + 1);
			return range.getBoundingClientRect().left;
		};
		return left(1) < left(2);
	})(document.querySelector('dialog strong').nextSibling)`) {
		t.Error("the words after the name run from right to left")
	}
	s.MustRun("app", "kill", id)
}

func (s site) legible(t *testing.T) {
	s.MustRun("run", "--name", "legible", "--queue", "etl", "--", "true")
	p := s.tab(t).signIn(s.Token)
	p.see(`.branch [title="root.prod.etl"]`)
	p.open("/apps?name=legible")
	p.see(`td [title="prod.etl"]`)
	p.open("/?node=node")
	p.see(".chips", "node0node1node2")
	p.see(".tip")

	if lines := eval[int](p, `Promise.all([import('/static/dom.js'), import('/static/charts/plot.js')]).then(([{patch}, {tipOf}]) => {
		const tip = document.querySelector('.tip'), range = new Range();
		patch(tip, tipOf('now', [['queue.'.repeat(20), '1.25 GiB']]));
		range.selectNodeContents(tip.lastChild.lastChild);
		return range.getClientRects().length;
	})`); lines != 1 {
		t.Errorf("a figure beside a long name takes %d lines", lines)
	}
}

func (s site) drain(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.open("/?range=1h")
	p.see(card("Use by queue")+" .legend", "capped")
	p.search("node1")
	p.see(".chips", "Found", "node1")
	p.press(kb.Tab, kb.Tab, kb.ArrowRight, kb.ArrowRight) // past what was found, to the map
	p.see(".tip", "node1", "Running")
	p.press(kb.Enter)
	p.at("/nodes/node1")
	p.see("[name=drain]")
	p.press(kb.Tab, kb.Enter)
	p.see("dialog", "Drain this node?")
	p.press(kb.End, kb.Tab, " a new fan ", kb.Tab, kb.Tab, kb.Enter)
	p.see(".heading", "Drained")
	p.see(card("Health"), "drained by ", ": a new fan")
	if shown := s.MustRun("node", "show", "node1"); !strings.Contains(shown, "DECOMMISSIONED") {
		t.Errorf("after the drain: %s", shown)
	}
	p.click(`nav a[href="/"]`)
	p.see(".tile.drained", "node1")
	p.click(".chips a")
	p.focus("[name=resume]:enabled")
	p.press(kb.Enter, kb.Tab, kb.Enter)
	p.see(".heading", "Running")
}

func (s site) outage(t *testing.T) {
	p := s.tab(t).signIn(s.Token)
	p.expect("ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "503")
	s.Stop(cluster.Dev)
	p.see(".trouble", "This page cannot be updated", "does not answer", "This is how it was at")
	p.see("tbody", "capped")
	s.Restart(cluster.Dev)
	p.see(".account", "Live")
	p.see(".trouble:empty")
}
