package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// UntilGo is a task that runs until there is a file called go in its folder.
var UntilGo = []string{"--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done"}

// Detach starts a run, and returns its id.
func (c *Cluster) Detach(args ...string) string {
	return strings.TrimSpace(c.MustRun(append([]string{"run", "--detach"}, args...)...))
}

// RunIn is weft run in a folder, with further variables.
func RunIn(t *testing.T, c *Cluster, dir string, env []string, args ...string) Result {
	t.Helper()
	cmd := c.Command(append([]string{"run"}, args...)...)
	cmd.Dir, cmd.Env = dir, slices.Concat(cmd.Env, env, []string{"PWD=" + dir})
	return Run(t, cmd)
}

// ReportOf runs a command with --json.
func ReportOf[T any](t *testing.T, c *Cluster, args ...string) (report T) {
	t.Helper()
	text := c.MustRun(append(args, "--json")...)
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("weft %q: %v in %s", args, err, text)
	}
	return report
}

// NewestApp returns the id of the application that was submitted last: on a cluster that is [Shared], by this test.
func NewestApp(t *testing.T, c *Cluster) string {
	apps := ReportOf[[]client.AppSummary](t, c, "app", "list")
	apps = slices.DeleteFunc(apps, func(app client.AppSummary) bool { return c.user != "" && string(app.User) != c.user })
	return apps[len(apps)-1].ID.String()
}

// AwaitRunning waits until exactly this many tasks of an application run.
func AwaitRunning(t *testing.T, c *Cluster, id string, tasks int) {
	t.Helper()
	Eventually(t, fmt.Sprint(tasks, " tasks of ", id), func() bool { return ReportOf[client.App](t, c, "app", "show", id).Running == tasks })
}

// BatchTask is a row of `weft app tasks`.
type BatchTask struct {
	Index, Tries      int
	Line, State, Node string
	Container         string `json:"container_id"`
	ExitStatus        *int   `json:"exit_status"`
}

// TaskStates returns the tasks of a batch as "index state tries", with commas between.
func TaskStates(t *testing.T, c *Cluster, args ...string) string {
	t.Helper()
	var states []string
	for _, task := range ReportOf[[]BatchTask](t, c, append([]string{"app", "tasks"}, args...)...) {
		states = append(states, fmt.Sprint(task.Index, " ", task.State, " ", task.Tries))
	}
	return strings.Join(states, ", ")
}

// HistoryOf loads an application's history.
func HistoryOf(t *testing.T, c *Cluster, app string) *history.Report {
	t.Helper()
	id, err := ids.ParseApp(app)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := client.Open(t.Context(), c.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	report, err := history.Load(t.Context(), conn, id)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// ClientOf opens a client file, until the test ends.
func ClientOf(t *testing.T, config string) *client.Client {
	t.Helper()
	c, err := client.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// StorageOf returns what a user holds in the stores.
func StorageOf(t *testing.T, c *Cluster, user ids.User) client.UserStorage {
	t.Helper()
	for _, u := range ReportOf[client.Storage](t, c, "files", "list", "--user", string(user)).Users {
		if u.User == user {
			return u
		}
	}
	t.Fatalf("%s is not listed", user)
	return client.UserStorage{}
}

// ShowApp asks for an application, with one plain request.
func ShowApp(t *testing.T, user *Caller, app ids.App) *weftv1.Application {
	t.Helper()
	var reply weftv1.ShowAppReply
	if err := user.Call("app-show", &weftv1.ShowAppRequest{ApplicationId: app.String()}, &reply); err != nil {
		t.Fatal(err)
	}
	return reply.GetApplication()
}

// StartSleepingMaster submits an application whose master does nothing, so that a test can speak for it.
func StartSleepingMaster(t *testing.T, user *Caller) ids.Attempt {
	t.Helper()
	var reply weftv1.SubmitReply
	err := user.Call("submit", &weftv1.SubmitRequest{
		SubmissionId: uuid.NewString(), Master: &weftv1.Master{Launch: &weftv1.Launch{Command: []string{"sleep", "60"}}},
	}, &reply)
	app, parseErr := ids.ParseApp(reply.GetApplicationId())
	if err := cmp.Or(err, parseErr); err != nil {
		t.Fatal(err)
	}
	attempt := ids.Attempt{App: app, Number: 1}
	AwaitLaunch(t, user, attempt)
	return attempt
}

// AwaitLaunch waits until an attempt's master has been launched.
func AwaitLaunch(t *testing.T, user *Caller, attempt ids.Attempt) {
	t.Helper()
	Eventually(t, attempt.String()+" to be launched", func() bool {
		return slices.ContainsFunc(ShowApp(t, user, attempt.App).GetAttempts(), func(a *weftv1.Attempt) bool {
			return a.GetId() == attempt.String() && a.GetState() == weftv1.AttemptState_LAUNCHED
		})
	})
}
