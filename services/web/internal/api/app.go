package api

import (
	"context"
	"errors"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/services/web/internal/yarn"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

// A partial reply does without a service that has been absent for absentTime, or has not answered in slowTime after that.
const (
	absentTime = 400 * time.Millisecond
	slowTime   = 4 * time.Second
)

type appQuery struct {
	Partial bool `query:"partial"`
}

type shownApp struct {
	history.Summary
	Live         *client.App   `json:"live"`
	Waits        []client.Wait `json:"waits"`
	WaitsOmitted int           `json:"waits_omitted"`
	Missing      []string      `json:"missing,omitempty"` // the services that a partial reply does without
}

// showApp needs only one of history and the state to know the application: history is a moment behind, and
// the state forgets.
func showApp(ctx context.Context, r *gate.Request, q appQuery) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	app := shownApp{Waits: []client.Wait{}}
	if app.Live, err = r.Cluster.App(ctx, id); err != nil && !errors.Is(err, apierr.NotFound) {
		return nil, err
	}
	ask := func(service string, call func(context.Context) error) error {
		if !q.Partial || app.Live == nil {
			return call(ctx)
		}
		answered, err := ifThere(ctx, call)
		if !answered {
			app.Missing = append(app.Missing, service)
		}
		return err
	}
	if app.Live != nil {
		app.Application = recordsOf(app.Live.AppSummary)
	}
	err = ask("historywriter", func(ctx context.Context) error {
		detail, err := r.Cluster.ShowHistory(ctx, history.Selection{ID: id.String(), Limit: 1})
		if err == nil {
			app.Summary = history.Summary{Application: detail.Application, Totals: detail.Totals}
		} else if errors.Is(err, apierr.NotFound) && app.Live != nil {
			return nil
		}
		return err
	})
	if err != nil || app.Live == nil || app.Live.State.Ended() {
		return app, ofHistory(err)
	}
	err = ask("scheduler", func(ctx context.Context) error {
		why, err := r.Cluster.Why(ctx, id)
		if err == nil {
			app.Waits, app.WaitsOmitted = why.Waits, why.Omitted
		}
		return err
	})
	return app, err
}

// ifThere makes a call that the reply can do without. It is no error that the service does not answer.
func ifThere(ctx context.Context, call func(context.Context) error) (answered bool, _ error) {
	within := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return call(ctx)
	}
	err := within(absentTime)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, rpc.ErrNoService) { // one is there, and slow
		err = within(slowTime)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, apierr.Unavailable) {
		return false, nil
	}
	return true, err
}

func recordsOf(app client.AppSummary) history.ApplicationHistoryData {
	start := history.NewApplicationStartData(app.ID, app.Name, app.Type, app.User, app.Queue, app.SubmittedAt, app.SubmittedAt)
	start.Tags, start.Priority = app.Tags, app.Priority
	if !app.State.Ended() {
		return history.NewApplicationHistoryData(start, nil)
	}
	finish := history.NewApplicationFinishData(app.ID, app.FinishedAt, app.Diagnostics, app.FinalStatus, app.State)
	finish.FinalQueue = app.Queue
	return history.NewApplicationHistoryData(start, finish)
}

// tasksQuery is [client.TaskFilter], with the names of its parameters.
type tasksQuery struct {
	State   client.TaskState `query:"state"`
	Retried bool             `query:"retried"`
	Lost    bool             `query:"lost"`
	Search  string           `query:"search"`
	Offset  int32            `query:"offset"`
	Limit   int32            `query:"limit"`
}

func listTasks(ctx context.Context, r *gate.Request, q tasksQuery) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	return r.Cluster.TaskPage(ctx, id, client.TaskFilter(q))
}

func showPipeline(ctx context.Context, r *gate.Request, _ none) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	return r.Cluster.Pipeline(ctx, id)
}

func masterProgress(gateway config.Yarn) func(context.Context, *gate.Request, none) (any, error) {
	return func(ctx context.Context, r *gate.Request, _ none) (any, error) {
		id, err := r.App()
		if err != nil {
			return nil, err
		}
		app, err := r.Cluster.App(ctx, id)
		if err != nil {
			return nil, err
		}
		reply := map[string]*float32{"progress": nil}
		if done, known := yarn.MasterProgress(ctx, gateway, app.AppSummary); known {
			reply["progress"] = &done
		}
		return reply, nil
	}
}
