package browser

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestThePagesOfSeparateServicesSayWhatIsBroken(t *testing.T) {
	t.Parallel()
	s := newSite(t, cluster.Options{VCores: "1", NodeExpiry: 5 * time.Second})
	id := s.detach("--name", "steady", "--", "sleep", "600")
	cluster.AwaitRunning(t, s.Cluster, id, 1)
	p := s.tab(t).signIn(s.Token)
	p.expect("503")
	p.open("/")
	p.see(card("Services"), "schedulerUp", "resourcetrackerUp", "appmasterUp", "historywriterUp")
	p.see(".account", "Live")
	s.wantHealth(t, 0, "scheduler UP")

	s.Kill(cluster.HistoryWriter)
	s.withoutHistory(t, p)
	s.drainWhileHung(t, p)
	s.Restart(cluster.HistoryWriter)
	p.see(card("Containers")+" tbody", "steady")

	s.Kill("node0")
	p.see(".heading .badge", "Lost")
	p.see(card("Health"), "It stopped answering, and 1 container was lost with it", "until it is resumed")
	p.offered("node0", "resume")
	if shown := s.MustRun("node", "show", "node0"); !strings.Contains(shown, "it was lost, with 1 of its containers") {
		t.Errorf("the command shows %s", shown)
	}
	p.click("[name=resume]")
	p.click("dialog [type=submit]")
	p.see(".notice", "node0 has been resumed, but takes no containers yet: it is lost")
	p.offered("node0", "drain")
	s.Restart("node0")
	p.see(card("Health"), "takes containers")

	s.Kill(cluster.Scheduler)
	p.see(".trouble", "The scheduler service is down", "nothing can be submitted")
	p.see(".account", "Degraded")
	p.see(card("Health"), "gets no new containers")
	p.offered("node0", "")
	p.fitsAPhone()
	s.wantHealth(t, 1, "scheduler DOWN")
	s.Restart(cluster.Scheduler)
	p.see(".account", "Live")

	resume := s.suspend(t, cluster.AppMaster)
	s.wantHealth(t, 1, "appmaster HUNG")
	p.see(".trouble", "The appmaster service is hung")
	resume()
	p.see(".account", "Live")

	resume = s.suspend(t, cluster.Web)
	p.see(".account", "Not responding")
	resume()
}

// healthChecks gives the page's check scripted answers, and a clock that only they move.
func (s site) healthChecks(t *testing.T) {
	p := s.tab(t)
	run(p, chromedp.Navigate(p.origin+"/static/icon.svg")) // where no page polls
	got := eval[string](p, `import('/static/health.js').then(async ({watchHealth, health}) => {
		const states = ['HUNG', 'UP', 'HUNG', 'HUNG'], seen = [];
		let clock = 0;
		localStorage.setItem('weft.token', 'any');
		performance.now = () => clock;
		window.setTimeout = (_, ms) => void (ms === 3000 || seen.push(ms));
		window.fetch = async () => {
			clock += 1500;
			return Response.json({services: [{name: 'scheduler', state: states.shift()}]});
		};
		const check = watchHealth(() => seen.push(health.services[0].state));
		await check();
		await check();
		return seen.join(' ');
	})`)
	if want := "UP 2000 HUNG 2000"; got != want {
		t.Errorf("the states and rests are %q, want %q: one missed check is no fault, and a slow one does not put off the next", got, want)
	}
}

// suspend stops a process until the result is called, or the test ends.
func (s site) suspend(t *testing.T, name string) (resume func()) {
	resume = func() { s.Signal(name, syscall.SIGCONT) }
	t.Cleanup(resume)
	s.Signal(name, syscall.SIGSTOP)
	return resume
}

func (s site) wantHealth(t *testing.T, status int, row string) {
	t.Helper()
	cluster.Eventually(t, "weft health to say "+row, func() bool {
		got := s.Run("health")
		return got.Status == status && strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), row)
	})
}

func (s site) withoutHistory(t *testing.T, p *tab) {
	p.see(".trouble", "The historywriter service is down")
	p.see(card("Use by queue"), "history cannot be read")
	p.see(card("Nodes")+" svg", "node0")
	p.see(card("Services"), "historywriterDown")
	s.wantHealth(t, 1, "historywriter DOWN")
	p.open("/queues")
	p.see("tbody", "default")
	p.open("/apps")
	p.see(".trouble", "This page cannot be updated", "history cannot be read")
	p.see("main", "Not available now")
	p.open("/nodes/node0")
	p.see(card("Containers"), "history cannot be read")
}

// drainWhileHung lets the containers finish after another admin has set a timeout that the dialog never showed.
func (s site) drainWhileHung(t *testing.T, p *tab) {
	p.offered("node0", "drain")
	p.click("[name=drain]")
	p.choose("finish")
	s.MustRun("node", "drain", "node0", "--timeout", "1h")
	resume := s.suspend(t, cluster.Web)
	p.click("dialog [type=submit]")
	p.see("dialog [aria-busy=true]", "Draining…", "Closing this dialog will not cancel it")
	p.see("dialog [type=button]", "Close")
	p.click("dialog [type=button]")
	resume()
	p.see(".notice", "node0 is draining, and has no timeout")
	if node := cluster.ReportOf[client.Node](t, s.Cluster, "node", "show", "node0"); node.GraceMillis != nil {
		t.Errorf("the containers have %d ms left", *node.GraceMillis)
	}
}
