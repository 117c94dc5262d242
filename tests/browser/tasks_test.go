package browser

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// The parts share a cluster of separate services and one tab, and the last ones stop some of those services.
func TestAnApplicationsPage(t *testing.T) {
	t.Parallel()
	s := newSite(t, cluster.Options{Nodes: 2, Users: []string{"guest"}, Yarn: &cluster.YarnOptions{}})
	p := s.tab(t).signIn(s.Token)
	p.expect("404") // history is a moment behind a submission
	sweep := s.failedInputs(t, p)
	s.retriedTasks(t, p)
	s.gangTasks(t, p)
	s.pipelineStages(t, p)
	s.mapReduceProgress(t, p)
	s.lostTasks(t, p)
	s.reservedStart(p)
	s.tasksWithoutHistory(p, sweep)
}

// tasks waits for the page to list just these, each as "index state tries".
func (p *tab) tasks(want string) {
	p.t.Helper()
	p.until(script(`[...document.querySelectorAll('.tasks tbody tr')].map(({cells}) =>
		[cells[0].textContent, cells[1].textContent.toUpperCase(), cells[3].textContent || 0].join(' ')).join(', ') === %s`, want))
}

func numberOf(t *testing.T, id string) int32 {
	app, err := ids.ParseApp(id)
	must(t, err)
	return app.Number
}

func (s site) failedInputs(t *testing.T, p *tab) string {
	var lines []string
	for i := range 40 {
		lines = append(lines, fmt.Sprintf("Sample-%02d.fa", i))
	}
	lines[38] = markup
	id := s.detach("--each", testfile.Put(t, t.TempDir(), "list", strings.Join(lines, "\n")), "--", "sh", "-c",
		`case {#} in 31) kill -SEGV $$ ;; 38) echo reading >&2; echo bad header >&2; exit 3 ;; esac`, "{}")
	s.Run("app", "wait", id)
	s.MustRun("logs", id) // it waits until all is stored
	p.open("/apps/" + id)
	p.see(".figures", "Succeeded38of 40 tasks", "Failed2")
	p.see(".command", "sh -c 'case {#} in 31) kill -SEGV $$", "esac' {}")
	p.see(".tasks tr:nth-child(1)", "31", "Sample-31.fa", "SIGSEGV (139)", "segmentation fault")
	p.see(".tasks tr:nth-child(2)", markup, "Exit 3", "bad header")
	p.see(".rerun", "the 2 tasks", fmt.Sprint("weft run --rerun-failed ", numberOf(t, id)))
	p.gone("#made")
	p.fitsAPhone()

	p.gone(".behind") // or the link could move as it is clicked
	p.click(".pager [rel=next]")
	p.see(".pager", "16 to 30 of 40 tasks")
	p.search("sample-3")
	p.at("/apps/" + id + "?search=sample-3")
	p.see(".tasks tr:nth-child(9):last-child", "Sample-39.fa")
	p.click(".filters [value=failed]")
	p.tasks("31 FAILED 1")
	p.open("/apps/" + id + "?tasks=failed&page=7")
	p.tasks("31 FAILED 1, 38 FAILED 1")
	p.focus(".tasks tr:nth-child(2) .output a")
	p.press(kb.Enter)
	p.see(card("Output"), "Task 38", "reading")

	missing := s.detach("--name", "lookup", "--each", testfile.Put(t, t.TempDir(), "list", "/no/secret-tool"), "--", "{}")
	s.Run("app", "wait", missing)
	p.open("/apps/" + missing)
	p.see(".tasks .cause", "Not found (127)", "/no/secret-tool")

	// The tab closes with the subtest. Left open, it would log errors once services are stopped.
	t.Run("guest", func(t *testing.T) {
		guest := s.tab(t).signIn(s.SignIn(s.UserConfig("guest")).Token)
		guest.expect("403", "404")
		guest.open("/apps/" + id + "?tasks=failed")
		guest.tasks("31 FAILED 1, 38 FAILED 1")
		guest.see(card("Tasks"), "SIGSEGV", "segmentation fault", "Only its user")
		guest.gone(".command, .line, .rerun")

		guest.open("/apps/" + missing)
		guest.see(".tasks .cause", "Not found (127)")
		if text := eval[string](guest, script(`document.querySelector(%s).outerHTML`, card("Tasks"))); strings.Contains(text, "secret") {
			t.Errorf("another user sees the line in %s", text)
		}
	})
	return id
}

func (s site) retriedTasks(t *testing.T, p *tab) {
	id := s.detach("-n", "20", "--retries", "1", "--cwd", t.TempDir(), "--", "sh", "-c", `[ {#} = 19 ] && exit 4; ! mkdir {#}`)
	s.Run("app", "wait", id)
	p.open("/apps/" + id)
	p.see(".figures", "Succeeded19", "Failed1task")
	p.see(".filters", "Retried 20")
	p.see(".tasks tr:nth-child(1)", "19Failed", "Exit 4")
	p.see(".tasks tr:nth-child(2)", "0Succeeded", "Before: Exit 1 on node")
	p.focus(".filters [value=failed]") // the rows above it may still change, and a click would then miss
	p.press(kb.Enter)
	p.tasks("19 FAILED 2")

	id = s.detach("-n", "100", "--max-running", "2", "--", "sleep", "600")
	p.open("/apps/" + id)
	p.see(".figures", "Running2", "Waiting98tasks")
	p.see(card("Tasks"), "at most 2 at a time")
	s.MustRun("app", "kill", id)
	p.see(".figures", "Waiting0", "100 did not finish")
}

// The cluster's fold of history must agree with the client's, and a gang is where they could differ.
func (s site) gangTasks(t *testing.T, p *tab) {
	id := s.detach("--gang", "-n", "3", "--retries", "1", "--", "sh", "-c", `[ {#} = 0 ] || exec sleep 600; exit 4`)
	s.Run("app", "wait", id)
	p.open("/apps/" + id)
	p.tasks(cluster.TaskStates(t, s.Cluster, id))
	p.see(".filters", "Failed 1", "Stopped 2")
}

func (s site) pipelineStages(t *testing.T, p *tab) {
	dir := t.TempDir()
	align := s.detach("--name", "align", "-n", "3", "--cwd", dir, "--", "sh", "-c", `[ {#} = 1 ] && exit 1; until [ {#} = 0 -o -e go ]; do sleep 0.05; done`)
	call := s.detach("--name", "call", "--after-each", align, "--", "true")
	merge := s.detach("--name", markup, "--after-any", call, "--after-any", align, "--begin", time.Now().Add(36*time.Hour).Format(time.RFC3339), "--", "true")
	stage := func(id string) string { return `.stage[href="/apps/` + id + `"]` }
	p.open("/apps/" + merge)
	p.see(".facts", "Not before", "(in 1d")
	p.see(stage(align), "align", "Running", "1 of 3 done, 1 failed")
	p.see(stage(call), "1 of 3 done, 1 skipped", "Waits for align")
	p.see(stage(merge)+"[aria-current]", markup, "Waiting", "Waits for call, align")
	p.until(`document.querySelectorAll('.pipeline .arrow.each').length === 1 && document.querySelectorAll('.pipeline .arrow.ended').length === 2`)
	p.until(`[...document.querySelectorAll('.stage')].every((e, i, all) => !i || e.offsetLeft > all[i - 1].offsetLeft + e.offsetWidth)`)
	p.fitsAPhone()

	testfile.Put(t, dir, "go", "")
	p.click(stage(call))
	p.tasks("1 SKIPPED 0, 0 SUCCEEDED 1, 2 SUCCEEDED 1")
	p.see(".tasks .cause", "task 1 of "+align+" (align) failed")
	s.MustRun("app", "kill", merge)
	for _, id := range []string{align, call, merge} { // a rerun takes in the later stages
		s.Run("app", "wait", id)
	}
	rerun := strings.Fields(s.detach("--rerun-failed", align))
	p.see(stage(rerun[0]), fmt.Sprint("Reruns #", numberOf(t, align)))
	for _, id := range rerun {
		s.Run("app", "kill", id)
	}
}

// A server of the test's takes the place of the gateway, whose own answer the tests with Hadoop check.
func (s site) mapReduceProgress(t *testing.T, p *tab) {
	var submitted weftv1.SubmitReply
	must(t, s.Admin().Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Type: "MAPREDUCE", Unmanaged: true}, &submitted))
	app, err := ids.ParseApp(submitted.GetApplicationId())
	must(t, err)
	master, err := am.Register(t.Context(), am.WithEnv(s.MasterOf(s.Admin(), ids.Attempt{App: app, Number: 1}).Env))
	must(t, err)
	defer master.Close()

	s.WaitGateway()
	s.Stop(cluster.Yarn)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", s.Gateway.Proxy)
	must(t, err)
	gateway := &httptest.Server{Listener: listener, Config: &http.Server{ReadHeaderTimeout: cluster.Patience, Handler: http.HandlerFunc(
		func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, `{"%s": 0.35}`, app) })}}
	gateway.Start()
	defer gateway.Close()
	p.open("/apps/" + app.String())
	p.see(".figures", "Progress35%")
	s.MustRun("app", "kill", app.String())
}

// It leaves the cluster with only node0.
func (s site) lostTasks(t *testing.T, p *tab) {
	s.MustRun("node", "drain", "node0")
	dir := t.TempDir()
	id := s.detach("--cwd", dir, "--", "sh", "-c", `[ $WEFT_NODE = node0 ] || { touch started; exec sleep 600; }`)
	testfile.Await(t, dir, "started")
	s.MustRun("node", "resume", "node0")
	s.Stop("node1")
	s.MustRun("app", "wait", id)
	p.open("/apps/" + id + "?tasks=lost")
	p.tasks("0 SUCCEEDED 1")
	p.see(card("Tasks"), "Lost with a node 1", "Before: Lost with its node (node1)")
}

func (s site) reservedStart(p *tab) {
	first := s.detach("--vcores", "10", "--timeout", "3h", "--", "sleep", "600")
	p.open("/apps/" + first)
	p.tasks("0 RUNNING 1")
	wide := s.detach("--vcores", "16", "--timeout", "1h", "--", "true")
	p.open("/apps/" + wide)
	const inThreeHours = `/Starts by.*\(in (3h|2h 5\dm)\)/`
	p.until(script(`['.facts', %s].every(part => `+inThreeHours+`.test(document.querySelector(part)?.textContent))`, card("Why it waits")))
	s.MustRun("app", "kill", first)
	s.MustRun("app", "wait", wide)
}

// The finished batch is read afresh, since clientapi restarts. Of the live one, history has no record at all.
func (s site) tasksWithoutHistory(p *tab, finished string) {
	p.expect("503")
	s.Stop(cluster.HistoryWriter, cluster.ClientAPI)
	s.Restart(cluster.ClientAPI)
	p.open("/apps/" + finished + "?tasks=failed")
	p.tasks("31 FAILED 1, 38 FAILED 1")
	p.see(card("Timeline"), "Not available now")

	live := s.detach("-n", "4", "--max-running", "1", "--", "sh", "-c", `[ {#} = 2 ] && exec sleep 600; exit {#}`)
	p.open("/apps/" + live)
	p.see(".figures", "Succeeded1", "Failed1", "Running1", "Waiting1")
	p.see(card("Tasks")+" .behind", "not up to date")
	s.Restart(cluster.HistoryWriter)
	p.tasks("1 FAILED 1, 2 RUNNING 1, 3 WAITING 0, 0 SUCCEEDED 1")
	s.MustRun("app", "kill", live)
}
