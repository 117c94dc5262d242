package yarn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// apps serves the live and the recently ended applications, as a ResourceManager does.
type apps struct {
	pages   string
	gateway config.Yarn
}

func (a apps) link(id ids.App) string { return a.pages + "/apps/" + id.String() }

type appInfo struct {
	ID           ids.App      `json:"id"`
	User         ids.User     `json:"user"`
	Name         string       `json:"name"`
	Queue        string       `json:"queue"`
	State        status.App   `json:"state"`
	FinalStatus  status.Final `json:"finalStatus"`
	Progress     float32      `json:"progress"`
	TrackingUI   string       `json:"trackingUI"`
	TrackingURL  string       `json:"trackingUrl"`
	Diagnostics  string       `json:"diagnostics"`
	ClusterID    int64        `json:"clusterId"`
	Type         string       `json:"applicationType"`
	Tags         string       `json:"applicationTags"`
	Priority     int32        `json:"priority"`
	Started      int64        `json:"startedTime"`
	Launched     int64        `json:"launchTime"`
	Finished     int64        `json:"finishedTime"`
	Elapsed      int64        `json:"elapsedTime"`
	MasterLogs   string       `json:"amContainerLogs"`
	MasterHost   string       `json:"amHostHttpAddress"`
	Memory       int64        `json:"allocatedMB"`
	VCores       int64        `json:"allocatedVCores"`
	ReservedMB   int64        `json:"reservedMB"`
	ReservedCPU  int64        `json:"reservedVCores"`
	Containers   int          `json:"runningContainers"`
	MemorySecs   int64        `json:"memorySeconds"`
	VCoreSecs    int64        `json:"vcoreSeconds"`
	QueueUse     float32      `json:"queueUsagePercentage"`
	ClusterUse   float32      `json:"clusterUsagePercentage"`
	PreemptedMB  int64        `json:"preemptedResourceMB"`
	PreemptedCPU int64        `json:"preemptedResourceVCores"`
}

func (a apps) describe(app client.AppSummary, said progress) appInfo {
	u := app.Usage
	used, reserved, preempted := whole(app.Used), whole(u.Reserved), whole(u.Preempted)
	info := appInfo{
		ID: app.ID, User: app.User, Name: app.Name, Queue: app.Queue, State: app.State, FinalStatus: app.FinalStatus, Progress: said.percent(app),
		TrackingUI: "ApplicationMaster", TrackingURL: a.link(app.ID), MasterLogs: a.link(app.ID), Diagnostics: app.Diagnostics,
		ClusterID: app.ID.Cluster, Type: app.Type, Tags: strings.Join(app.Tags, ","), Priority: app.Priority,
		Started: millis(app.SubmittedAt), Launched: millis(app.StartedAt), Finished: millis(app.FinishedAt),
		Elapsed: max(time.Since(app.SubmittedAt).Milliseconds(), 0),
		Memory:  used.Memory, VCores: used.VCores, ReservedMB: reserved.Memory, ReservedCPU: reserved.VCores, Containers: app.Running,
		MemorySecs: int64(u.MemoryMiBSeconds), VCoreSecs: int64(u.VCoreSeconds), PreemptedMB: preempted.Memory, PreemptedCPU: preempted.VCores,
		QueueUse: float32(100 * u.QueueShare), ClusterUse: float32(100 * u.ClusterShare),
	}
	if app.MasterNode != "" { // YARN counts the master too
		info.Containers, info.MasterHost = info.Containers+1, string(app.MasterNode)+noPort
	}
	if app.State == status.AppAccepted { // no master has registered
		info.TrackingUI = "UNASSIGNED"
	}
	if app.State.Ended() { // with -1 for what it no longer holds, as in YARN
		info.TrackingUI, info.Elapsed = "History", info.Finished-info.Started
		info.Memory, info.VCores, info.ReservedMB, info.ReservedCPU, info.Containers = -1, -1, -1, -1, -1
	}
	return info
}

func (a apps) list(ctx context.Context, r *gate.Request) (any, error) {
	f, err := readFilter(r.Query)
	if err != nil {
		return nil, err
	}
	all, err := r.Cluster.Apps(ctx)
	if err != nil {
		return nil, err
	}
	var chosen []appInfo
	said := askGateway(ctx, a.gateway, all...)
	for _, app := range slices.Backward(all) { // so that a limit keeps the newest
		if int64(len(chosen)) < f.limit && f.passes(app) {
			chosen = append(chosen, a.describe(app, said))
		}
	}
	if len(chosen) == 0 && f.queue != "" {
		err = checkQueue(ctx, r.Cluster, f.queue)
	}
	return list("apps", "app", chosen), err
}

func checkQueue(ctx context.Context, c *client.Client, name string) error {
	queues, err := c.Queues(ctx, "")
	if err == nil && !slices.ContainsFunc(queues, func(q client.Queue) bool { return isQueue(q.Name, name) }) {
		return apierr.New(apierr.Invalid, "queue", "there is no queue %.80q", name)
	}
	return err
}

func report(ctx context.Context, r *gate.Request) (*client.App, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	return r.Cluster.App(ctx, id)
}

func (a apps) show(ctx context.Context, r *gate.Request) (any, error) {
	app, err := report(ctx, r)
	if err != nil {
		return nil, err
	}
	return object{"app": a.describe(app.AppSummary, askGateway(ctx, a.gateway, app.AppSummary))}, nil
}

func appState(ctx context.Context, r *gate.Request) (any, error) {
	app, err := report(ctx, r)
	if err != nil {
		return nil, err
	}
	return object{"state": app.State}, nil
}

// attempts takes its times from history, so they are 0 for a moment, and for a master that is yet to be placed.
func (a apps) attempts(ctx context.Context, r *gate.Request) (any, error) {
	app, err := report(ctx, r)
	if err != nil {
		return nil, err
	}
	started, finished := map[ids.Attempt]time.Time{}, map[ids.Attempt]time.Time{}
	if detail, err := r.Cluster.ShowHistory(ctx, history.Selection{ID: app.ID.String(), Sample: true}); err == nil {
		for _, records := range detail.Attempts {
			if records.Start != nil {
				started[records.ID] = records.Start.StartedAt
			}
			if records.Finish != nil {
				finished[records.ID] = records.Finish.FinishedAt
			}
		}
	} else if !errors.Is(err, apierr.NotFound) {
		return nil, err
	}
	var attempts []object
	for _, t := range app.Attempts {
		info := object{
			"id": t.ID.Number, "appAttemptId": t.ID, "appAttemptState": t.State, "startTime": millis(started[t.ID]), "finishedTime": millis(finished[t.ID]),
			"containerId": "", "nodeId": "", "nodeHttpAddress": "", "logsLink": a.link(app.ID),
		}
		if t.Node != "" {
			info["containerId"], info["nodeId"] = t.MasterContainer, string(t.Node)+noPort
		}
		attempts = append(attempts, info)
	}
	return list("appAttempts", "appAttempt", attempts), nil
}
