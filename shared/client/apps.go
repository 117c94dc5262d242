package client

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// AppSummary is what a list says of an application.
type AppSummary struct {
	ID          ids.App       `json:"id"`
	Name        string        `json:"name"`
	Type        string        `json:"type"`
	User        ids.User      `json:"user"`
	Queue       string        `json:"queue"`
	Priority    int32         `json:"priority"`
	Tags        []string      `json:"tags"`
	State       status.App    `json:"state"`
	FinalStatus status.Final  `json:"final_status"`
	Diagnostics string        `json:"diagnostics"` // why it ended, or why its last attempt did
	SubmittedAt time.Time     `json:"submitted_at"`
	BeginAt     time.Time     `json:"begin_at,omitzero"`   // the time that it was told to wait for
	StartedAt   time.Time     `json:"started_at,omitzero"` // when it got its first container
	FinishedAt  time.Time     `json:"finished_at,omitzero"`
	Running     int           `json:"running"`     // live containers, other than masters
	Pending     int64         `json:"pending"`     // containers that its asks still wait for
	Used        resource.Size `json:"used"`        // by guaranteed containers, masters included
	MasterNode  ids.Node      `json:"master_node"` // while its master has a container
	Usage       Usage         `json:"usage"`

	// FirstGrantMillis is the time from its master's first ask to the first grant, or nil until then.
	FirstGrantMillis *int64 `json:"first_grant_ms"`

	Dependencies []Dependency `json:"dependencies,omitempty"` // the applications that it was told to wait for
	WaitsFor     []ids.App    `json:"waits_for,omitempty"`    // those that it, or some of its tasks, may still be waiting for
}

// App is a full report on an application.
type App struct {
	AppSummary
	Attempts  []Attempt           `json:"attempts"`          // the latest, oldest first
	OpenAsks  []OpenAsk           `json:"open_asks"`         // the first 1,000, in the order of service
	IDCeiling ids.ContainerNumber `json:"id_ceiling,string"` // no container number is above it; 0 after the end. A string, as it can pass 2^53.

	Headroom     resource.Size `json:"headroom"`     // what it could be granted now on nodes with no partition
	Reservations []Reservation `json:"reservations"` // the first 1,000
	Blacklist    Blacklist     `json:"blacklist"`

	EffectivePriority int32 `json:"effective_priority"` // what its priority counts for against other users

	StorageWait string `json:"storage_wait"` // why the cluster cannot take or give its files or output just now, if it cannot
}

// Attempt is a report on one attempt of an application.
type Attempt struct {
	ID              ids.Attempt    `json:"id"`
	State           status.Attempt `json:"state"`
	MasterContainer ids.Container  `json:"master_container_id,omitzero"`
	Node            ids.Node       `json:"node"`
	TrackingURL     string         `json:"tracking_url"`
	Diagnostics     string         `json:"diagnostics"`
}

// OpenAsk is an ask that still waits for containers.
type OpenAsk struct {
	ID        ids.Ask       `json:"id"`
	Count     int           `json:"count"`
	Pending   int           `json:"pending"`
	Resources resource.Size `json:"resources"`
	Priority  int32         `json:"priority"`
}

// App reports on a live or recently ended application.
func (c *Client) App(ctx context.Context, id ids.App) (*App, error) { return c.show(ctx, id, 0) }

// Wait returns the report on an application once it has ended, however it ended.
func (c *Client) Wait(ctx context.Context, id ids.App) (*App, error) {
	var poll rpc.Poll
	for {
		app, err := c.show(ctx, id, poll.Wait(false))
		if err != nil || app.State.Ended() {
			return app, err
		}
	}
}

// Apps returns the live and the recently ended applications, in the order of their ids.
func (c *Client) Apps(ctx context.Context) ([]AppSummary, error) { return c.listApps(ctx, nil) }

// AppsAmong is [Client.Apps] for up to 1,000 chosen ones. The others, and those that do not exist, are left out.
func (c *Client) AppsAmong(ctx context.Context, chosen []ids.App) ([]AppSummary, error) {
	if len(chosen) == 0 {
		return []AppSummary{}, nil
	}
	texts := make([]string, len(chosen))
	for i, id := range chosen {
		texts[i] = id.String()
	}
	return c.listApps(ctx, texts)
}

func (c *Client) listApps(ctx context.Context, chosen []string) ([]AppSummary, error) {
	apps := []AppSummary{}
	for page := ""; ; {
		var reply weftv1.ListAppsReply
		if err := c.conn.Call(ctx, "app-list", &weftv1.ListAppsRequest{Page: page, ApplicationIds: chosen}, &reply); err != nil {
			return nil, err
		}
		for _, sent := range reply.GetApplications() {
			app, err := appFromProto(sent)
			if err != nil {
				return nil, err
			}
			apps = append(apps, app.AppSummary)
		}
		page = reply.GetNextPage()
		if !reply.GetMore() {
			return apps, nil
		}
	}
}

// Kill decides an application's end. Its containers may take a while to stop: see [Client.Wait].
// One that has ended is left as it is.
func (c *Client) Kill(ctx context.Context, id ids.App) error {
	return c.conn.Call(ctx, "app-kill", &weftv1.KillAppRequest{ApplicationId: id.String()}, &weftv1.Reply{})
}

// KillTasks ends up to 10,000 tasks of a batch that is no gang, by their indexes, and lets the others go on. A task that runs
// is stopped with [status.ExitKilled], one that waits is skipped, and one that has ended is left as it is.
func (c *Client) KillTasks(ctx context.Context, id ids.App, indexes []int) error {
	request := &weftv1.KillTasksRequest{ApplicationId: id.String()}
	for _, index := range indexes {
		request.Indexes = append(request.Indexes, *clamp(index))
	}
	return c.conn.Call(ctx, "task-kill", request, &weftv1.Reply{})
}

// FailAttempt fails an attempt, as if its master had died. One that has ended is left as it is.
func (c *Client) FailAttempt(ctx context.Context, id ids.Attempt, diagnostics string) error {
	request := &weftv1.FailAttemptRequest{AttemptId: id.String(), Diagnostics: diagnostics}
	return c.conn.Call(ctx, "attempt-fail", request, &weftv1.Reply{})
}

// Move puts a live application in another leaf queue, with its containers and reservations.
func (c *Client) Move(ctx context.Context, id ids.App, queue string) error {
	return c.conn.Call(ctx, "app-move", &weftv1.MoveAppRequest{ApplicationId: id.String(), Queue: queue}, &weftv1.Reply{})
}

// SetPriority changes a live application's priority. The highest of a user's goes first. Against other users it
// counts up to the queue's max_priority, unless the caller is an admin of the queue.
func (c *Client) SetPriority(ctx context.Context, id ids.App, priority int32) error {
	return c.conn.Call(ctx, "app-priority", &weftv1.SetPriorityRequest{ApplicationId: id.String(), Priority: priority}, &weftv1.Reply{})
}

func (c *Client) show(ctx context.Context, id ids.App, wait time.Duration) (*App, error) {
	var reply weftv1.ShowAppReply
	if err := c.conn.Call(ctx, "app-show", &weftv1.ShowAppRequest{ApplicationId: id.String(), WaitMs: rpc.Millis(wait)}, &reply); err != nil {
		return nil, err
	}
	return appFromProto(reply.GetApplication())
}

func appFromProto(p *weftv1.Application) (*App, error) {
	id, err := ids.ParseApp(p.GetId())
	if err != nil {
		return nil, badReply(err)
	}
	app := &App{
		AppSummary: AppSummary{
			ID: id, Name: p.GetName(), Type: p.GetType(), User: ids.User(p.GetUser()), Queue: p.GetQueue(),
			Priority: p.GetPriority(), Tags: append([]string{}, p.GetTags()...),
			State: status.App(p.GetState().String()), FinalStatus: status.Final(p.GetFinalStatus().String()),
			Diagnostics: p.GetDiagnostics(), SubmittedAt: rpc.Time(p.GetSubmittedAt()), BeginAt: rpc.Time(p.GetBeginAt()), FinishedAt: rpc.Time(p.GetFinishedAt()),
			Running: int(p.GetRunning()), Pending: p.GetPending(), Used: resource.FromProto(p.GetUsed()),
			StartedAt: rpc.Time(p.GetStartedAt()), Usage: usageFromProto(p.GetUsage()), MasterNode: ids.Node(p.GetMasterNode()),
		},
		Attempts: []Attempt{}, OpenAsks: []OpenAsk{}, IDCeiling: ids.ContainerNumber(p.GetIdCeiling()),
		Headroom: resource.FromProto(p.GetHeadroom()), Reservations: reservationsFromProto(p.GetReservations()), Blacklist: blacklistFromProto(p.GetBlacklist()),
		StorageWait: p.GetStorageWait(), EffectivePriority: p.GetEffectivePriority(),
	}
	if app.Dependencies, err = history.DependenciesFromProto(p.GetDependencies()); err != nil {
		return nil, badReply(err)
	}
	if app.WaitsFor, err = parseApps(p.GetWaitsFor()); err != nil {
		return nil, err
	}
	if p.FirstGrantMs != nil {
		app.FirstGrantMillis = new(p.GetFirstGrantMs())
	}
	for _, sent := range p.GetAttempts() {
		attempt, err := attemptFromProto(sent)
		if err != nil {
			return nil, badReply(err)
		}
		app.Attempts = append(app.Attempts, attempt)
	}
	for _, ask := range p.GetOpenAsks() {
		app.OpenAsks = append(app.OpenAsks, OpenAsk{
			ID: ids.Ask(ask.GetId()), Count: int(ask.GetCount()), Pending: int(ask.GetPending()),
			Resources: resource.FromProto(ask.GetResources()), Priority: ask.GetPriority(),
		})
	}
	return app, nil
}

func attemptFromProto(p *weftv1.Attempt) (a Attempt, err error) {
	a = Attempt{
		State: status.Attempt(p.GetState().String()), Node: ids.Node(p.GetNode()),
		TrackingURL: p.GetTrackingUrl(), Diagnostics: p.GetDiagnostics(),
	}
	if a.ID, err = ids.ParseAttempt(p.GetId()); err == nil && p.GetMasterContainerId() != "" {
		a.MasterContainer, err = ids.ParseContainer(p.GetMasterContainerId())
	}
	return a, err
}
