package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func historyPage(t *testing.T) string {
	return testfile.Text(t, cluster.Root(), "docs", "reference/history.md")
}

// historyExample returns the first script beneath a heading of the manual, to be run in dir.
func historyExample(t *testing.T, c *cluster.Cluster, heading, dir string, env ...string) *exec.Cmd {
	t.Helper()
	found := regexp.MustCompile(`(?s)# ` + regexp.QuoteMeta(heading) + "\n.*?```sh\n(.*?)```").FindStringSubmatch(historyPage(t))
	cmd := cluster.Program(t, "sh", "-ec", found[1])
	path := strings.Join([]string{filepath.Dir(cluster.Weft(t)), filepath.Dir(cluster.NATSCLI(t)), os.Getenv("PATH")}, ":")
	cmd.Dir, cmd.Env = dir, append(append(cmd.Env, "WEFT_CONFIG="+c.Config, "NATS_URL="+c.URL, "PATH="+path), env...)
	return cmd
}

func listed(t *testing.T, c *cluster.Cluster, args ...string) (names []string, next string) {
	t.Helper()
	list := cluster.ReportOf[struct {
		Applications []struct{ Application struct{ Name string } }
		NextPage     string `json:"next_page"`
	}](t, c, append([]string{"history", "list"}, args...)...)
	for _, a := range list.Applications {
		names = append(names, a.Application.Name)
	}
	return names, list.NextPage
}

func TestHistoryIsListedShownAndSummed(t *testing.T) {
	t.Parallel()
	const formula = "=1+1"
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", formula}, Lease: cluster.ShortLease, Queues: "queues: [{name: default}, {name: prod, queues: [{name: etl}]}]"})
	run := func(user, name string, args ...string) string {
		return strings.TrimSpace(c.MustRun(append([]string{"--config", c.UserConfig(user), "run", "--detach", "--name", name}, args...)...))
	}
	broken := run("ann", "Broken 100%", "-n", "3", "--", "sh", "-c", "exit $((WEFT_TASK_INDEX == 1))")
	c.Run("app", "wait", broken)
	between := time.Now().Format(time.RFC3339Nano)
	c.MustRun("app", "wait", run(formula, "fine", "--queue", "etl", "--memory", "3G", "--", "true"))
	moved := run("ann", "moved", "--", "sleep", "600")
	cluster.AwaitRunning(t, c, moved, 1)
	wantListed := func(want string, args ...string) {
		t.Helper()
		if names, _ := listed(t, c, args...); strings.Join(names, "|") != want {
			t.Errorf("%q lists %q, want %q", args, names, want)
		}
	}
	wantListed("moved", "--status", "live")
	c.MustRun("app", "move", moved, "etl")
	c.MustRun("app", "kill", moved)
	wantListed("moved|Broken 100%", "--user", "ann")
	wantListed("moved|fine", "--queue", "prod")
	wantListed("Broken 100%", "--name", "n 100%")
	wantListed("moved|Broken 100%", "--status", "Failed, killed")
	wantListed("moved|fine", "--since", between)
	wantListed("Broken 100%", "--until", between, "--since", "1h")
	wantListed("", "--tag", "' OR 1 --")
	_, next := listed(t, c, "--sort", "name", "--limit", "2")
	wantListed("moved", "--sort", "name", "--page", next)

	report := cluster.HistoryOf(t, c, broken)
	shown := cluster.ReportOf[map[string]any](t, c, "history", "show", broken)
	var want any
	text, err := json.Marshal(report)
	if err := errors.Join(err, json.Unmarshal(text, &want)); err != nil {
		t.Fatal(err)
	}
	expect.PartOf(t, "history show", want, shown)
	expect.JSON(t, shown["totals"], map[string]any{"containers": 3.0, "failed": 1.0, "running": 0.0})
	failure := report.Containers[slices.IndexFunc(report.Containers, func(c history.ContainerHistoryData) bool { return c.Finish.ExitStatus == 1 })].ID
	for args, want := range map[string]int{report.Attempts[0].ID.String(): 3, failure.String(): 1, broken + " --failed": 1} {
		got := c.MustRun(strings.Fields("history show " + args)...)
		if strings.Count(got, "\ncontainer_") != want || !strings.Contains(got, failure.String()) {
			t.Errorf("history show %s prints:\n%s", args, got)
		}
	}
	failure.Attempt.Number++
	wantNoRecord(t, c, failure.String())
	wantBadQueriesExplained(t, c)

	held := 0.0
	for _, container := range slices.Concat(report.Containers, cluster.HistoryOf(t, c, moved).Containers) {
		held += container.Finish.MemoryMiBSeconds
	}
	for _, by := range []string{"user", "day,queue"} {
		sum := 0.0
		for _, row := range cluster.ReportOf[[]map[string]any](t, c, "history", "usage", "--user", "ann", "--by", by) {
			seconds, _ := row["memory_mib_seconds"].(float64)
			sum += seconds
		}
		if math.Abs(sum-held) > 0.01 || held == 0 {
			t.Errorf("by %s, ann held %f MiB-seconds, want %f", by, sum, held)
		}
	}
	csv := c.MustRun("history", "usage", "--by", "queue,user", "--csv")
	if !strings.HasPrefix(csv, "user,queue,vcore_seconds,") || !strings.Contains(csv, "\n'=1+1,root.prod.etl,") {
		t.Errorf("the CSV is:\n%s", csv)
	}
	expect.Result(t, cluster.Run(t, historyExample(t, c, "Finding past work", t.TempDir(), "app="+broken)), 0)

	wantZonesChecked(t, c)
	wantIndexRemade(t, c, csv)
}

func wantBadQueriesExplained(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for args, cause := range map[string]string{
		"show app_1": "app_1", "list --status done": "done", "list --since soon": "give a time such as", "list --page x": "--page: ", "list --sort size": "--sort: ",
		"list --since today --until yesterday": "before", "usage --by node": "node", "follow --kind node": "--kind: ", "follow --app 7x": "--app",
		"follow --since 2999-01-01": "--since: is in the future", "follow --after x": "--after: ",
	} {
		expect.Result(t, c.Run(strings.Fields("history "+args)...), 2, cause)
	}
	for _, command := range []string{"list", "usage"} {
		expect.Result(t, c.Run("history", command, "--queue", "tl"), 0, `no queue "tl"`)
		if idle := c.Run("history", command, "--queue", "etl", "--user", "nobody"); idle.Status != 0 || idle.Stderr != "" {
			t.Errorf("history %s of a queue that exists gives %+v", command, idle)
		}
	}
}

func wantNoRecord(t *testing.T, c *cluster.Cluster, id string) {
	t.Helper()
	expect.Result(t, c.Run("history", "show", id), 1, "no record")
	expect.Result(t, c.Run("history", "show", id, "--failed"), 1, "no record")
}

func wantZonesChecked(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for zone, warns := range map[string]bool{"Asia/Tokyo": false, "Asia/Tokio": true} {
		cmd := cluster.Program(t, cluster.Weft(t), "--config", c.Config, "history", "usage", "--by", "day")
		cmd.Env = append(cmd.Env, "TZ="+zone)
		if got := cluster.Run(t, cmd); strings.Contains(got.Stderr, "in UTC") != warns {
			t.Errorf("in %s, usage gives %+v", zone, got)
		}
	}
}

// wantIndexRemade takes the index away while it is open, and damages it while it is not.
func wantIndexRemade(t *testing.T, c *cluster.Cluster, csv string) {
	t.Helper()
	before := c.MustRun("history", "list", "--json")
	for _, harm := range []func() error{
		func() error { return os.RemoveAll(filepath.Join(c.Dir, "index")) },
		func() error {
			files, _ := filepath.Glob(filepath.Join(c.Dir, "index", "0", "*.sqlite-*"))
			return errors.Join(os.Remove(files[0]), os.Remove(files[1]))
		},
		func() error {
			c.Stop(cluster.HistoryWriter)
			defer c.Restart(cluster.HistoryWriter)
			files, _ := filepath.Glob(filepath.Join(c.Dir, "index", "0", "*.sqlite"))
			return os.WriteFile(files[0], append(testfile.Bytes(t, files[0])[:8192], testfile.Random(1<<20)...), 0o600)
		},
	} {
		if err := harm(); err != nil {
			t.Fatal(err)
		}
		if after := c.MustRun("history", "list", "--json"); after != before || c.MustRun("history", "usage", "--by", "queue,user", "--csv") != csv {
			t.Errorf("the list was %s\nand is %s", before, after)
		}
	}
}

func TestTheManualsSubscribersMissAndRepeatNothing(t *testing.T) {
	t.Parallel()
	if _, run, _ := strings.Cut(testfile.Text(t, testfile.Example("subscriber/main.go")), "func run("); !strings.Contains(historyPage(t), run) {
		t.Error("docs/reference/history.md does not show the example as it is")
	}
	c, dir := cluster.Start(t, cluster.Options{Dev: true, Users: []string{"ann"}}), t.TempDir()
	subscriber := cluster.Build(t, "docs/examples/subscriber")
	var want []string
	var app string
	testfile.Put(t, dir, "ends.jsonl", `{"cursor":"1-`) // as a full disk leaves it
	for range 2 {
		app = c.Detach("-n", "3", "--", "true")
		inGo := cluster.Program(t, subscriber, filepath.Join(dir, "ledger"))
		inGo.Env = append(inGo.Env, "WEFT_CONFIG="+c.Config)
		subscribers := map[string]cluster.Started{"ledger": cluster.Background(t, inGo), "ends.jsonl": cluster.Background(t, historyExample(t, c, "From the command line", dir))}
		c.MustRun("app", "wait", app)
		for _, container := range cluster.HistoryOf(t, c, app).Containers {
			want = append(want, container.ID.String())
		}
		for file, process := range subscribers {
			var got []string
			cluster.Eventually(t, "every end in "+file, func() bool {
				text, _ := os.ReadFile(filepath.Join(dir, file))
				got = regexp.MustCompile(`container_\d[\d_]*`).FindAllString(string(text), -1)
				return len(got) >= len(want)
			})
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s has %q, want %q", file, got, want)
			}
			_ = process.Process.Signal(syscall.SIGKILL)
		}
	}

	asUser := cluster.Run(t, historyExample(t, c, "With `nats`, as a user", dir, "NATS_CREDS="+c.User("ann").Creds))
	var reply struct{ Records []map[string]any }
	if err := json.Unmarshal([]byte(asUser.Stdout), &reply); err != nil || len(reply.Records) != 2 || reply.Records[1]["application_finish"] == nil {
		t.Errorf("a user got %+v (%v)", asUser, err)
	}
	if got := cluster.Run(t, historyExample(t, c, "With `nats`, as an auditor", dir, "NATS_CREDS="+c.AuditorCreds())); !strings.Contains(got.Stdout, "ApplicationFinishData") {
		t.Errorf("an auditor got %+v", got)
	}

	source := cluster.ClientOf(t, c.Config)
	read := func(q history.Query) (lines []string) {
		for record, err := range history.Read(t.Context(), source, q) {
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, record.String())
		}
		return lines
	}
	second := cluster.HistoryOf(t, c, app).Application
	if got, want := read(history.Query{Since: second.Start.StartedAt}), read(history.Query{App: second.ID, FromStart: true}); !slices.Equal(got, want) {
		t.Errorf("from the second application's start there is %q, want %q", got, want)
	}
	if got := read(history.Query{Kinds: []history.Kind{"attempt", history.ApplicationFinish}, Since: time.Unix(0, 0)}); len(got) != 6 {
		t.Errorf("two applications have these attempts and ends: %q", got)
	}
}

func TestQueriesAndSubscribersObeyRetention(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Settings: "storage: {history_age: 4s}\n"})
	source, began := cluster.ClientOf(t, c.Config), time.Now()
	start, err := source.ReadHistory(t.Context(), history.Query{}, 0)
	if err != nil {
		t.Fatal(err)
	}
	a := stage.NewAsker(t, c)
	if names, _ := listed(t, c); len(names) != 1 {
		t.Errorf("at first the list has %q", names)
	}
	cluster.Eventually(t, "retention", func() bool { names, _ := listed(t, c); return len(names) == 0 })
	wantNoRecord(t, c, a.Attempt.App.String())
	for _, q := range []history.Query{{After: start.Cursor}, {Since: began}, {App: ids.App{Cluster: 1, Number: 1}, After: start.Cursor}} {
		if _, err := source.ReadHistory(t.Context(), q, 0); !errors.Is(err, apierr.Stale) || !strings.Contains(err.Error(), "retention") {
			t.Errorf("%+v gives %v", q, err)
		}
	}
}

// awaitAmongOthers has a subscriber wait for the end of one application, while the records of another come and go.
func awaitAmongOthers(s *stage.Stage, retention func()) error {
	quiet := s.Unmanaged().App
	now, err := s.Client.ReadHistory(s.Ctx, history.Query{}, 0)
	s.Must(err)
	ended := make(chan error, 1)
	go func() {
		_, err := s.Client.ReadHistory(s.Ctx, history.Query{App: quiet, After: now.Cursor}, time.Minute)
		ended <- err
	}()
	s.MustRun("run", "--", "true")
	retention()
	s.MustRun("app", "kill", quiet.String())
	return <-ended
}

func TestAWaitingSubscriberKeepsAheadOfTheAgeLimit(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true, Settings: "storage: {history_age: 4s}"})
	s.Must(awaitAmongOthers(s, func() {
		cluster.Eventually(t, "retention", func() bool { names, _ := listed(t, s.Cluster); return len(names) == 0 })
	}))
}

func TestAWaitingSubscriberIsToldWhenItIsOvertaken(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Dev: true})
	err := awaitAmongOthers(s, func() {
		listed(t, s.Cluster) // which waits for the records
		stream, err := s.Core().Stream(s.Ctx, "WEFT_HISTORY")
		s.Must(err)
		s.Must(stream.Purge(s.Ctx))
	})
	if !errors.Is(err, apierr.Stale) {
		t.Errorf("the subscriber got %v", err)
	}
}

func TestARestoreBringsBackWhatTheIndexHasForgotten(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	s.MustRun("run", "--", "true")
	file, _ := cluster.BackUp(t, s.Cluster)
	settings := testfile.Bytes(t, s.ServiceConfig())
	s.Must(os.WriteFile(s.ServiceConfig(), slices.Concat(settings, []byte("storage: {history_age: 1s}\n")), 0o600))
	s.Stop(cluster.HistoryWriter)
	s.Restart(cluster.HistoryWriter)
	cluster.Eventually(t, "retention", func() bool { names, _ := listed(t, s.Cluster); return len(names) == 0 })
	s.Must(os.WriteFile(s.ServiceConfig(), settings, 0o600))
	s.RestoreApart(file)
	if names, _ := listed(t, s.Cluster); len(names) != 1 {
		t.Errorf("after the restore the list has %q", names)
	}
}

func TestTheManualListsEveryFieldOfEveryRecord(t *testing.T) {
	t.Parallel()
	kinds := new(weftv1.HistoryRecord).ProtoReflect().Descriptor().Oneofs().ByName("data").Fields()
	for i := range kinds.Len() {
		_, row, _ := strings.Cut(historyPage(t), fmt.Sprintf("\n| `%s` | `%s`", kinds.Get(i).Name(), kinds.Get(i).Message().Name()))
		row, _, _ = strings.Cut(row, "\n")
		fields := kinds.Get(i).Message().Fields()
		for j := range fields.Len() {
			if name := fields.Get(j).Name(); name != "id" && !strings.Contains(row, "`"+string(name)+"`") {
				t.Errorf("%s lacks %s", kinds.Get(i).Name(), name)
			}
		}
	}
}
