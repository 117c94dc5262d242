package api

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// appsQuery is [history.Filter], with the names of its parameters.
type appsQuery struct {
	User     ids.User       `query:"user"`
	Queue    string         `query:"queue"`
	Name     string         `query:"name"`
	Tag      string         `query:"tag"`
	Statuses []status.Final `query:"status"`
	Since    time.Time      `query:"since"`
	Until    time.Time      `query:"until"`
	Partial  bool           `query:"partial"`
	Order    history.Order  `query:"order"`
	Reverse  bool           `query:"reverse"`
	Limit    int32          `query:"limit"`
	Page     string         `query:"page"`
}

type listedApp struct {
	history.Summary
	Live *client.AppSummary `json:"live"`
}

func listApps(ctx context.Context, r *gate.Request, q appsQuery) (any, error) {
	list, err := r.Cluster.ListHistory(ctx, history.Filter(q))
	if err != nil {
		return nil, ofHistory(err)
	}
	apps, shown, place := make([]listedApp, len(list.Applications)), []ids.App{}, map[ids.App]int{}
	for i, summary := range list.Applications {
		apps[i].Summary, shown, place[summary.Application.ID] = summary, append(shown, summary.Application.ID), i
	}
	live, err := r.Cluster.AppsAmong(ctx, shown)
	for _, app := range live {
		apps[place[app.ID]].Live = &app
	}
	return struct {
		Applications []listedApp `json:"applications"`
		NextPage     string      `json:"next_page"`
	}{apps, list.NextPage}, err
}

type containersQuery struct {
	Failed bool   `query:"failed"`
	Sample bool   `query:"sample"`
	Limit  int32  `query:"limit"`
	Page   string `query:"page"`
}

func listContainers(ctx context.Context, r *gate.Request, q containersQuery) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	detail, err := r.Cluster.ShowHistory(ctx, history.Selection{ID: id.String(), Failed: q.Failed, Sample: q.Sample, Limit: q.Limit, Page: q.Page})
	if err != nil {
		return nil, ofHistory(err)
	}
	return struct {
		*history.Detail
		NextPage string `json:"next_page"` // on the last page too, as in every other list
	}{detail, detail.NextPage}, nil
}

// killApp says how the application ends, since a kill leaves alone one whose end was already decided.
func killApp(ctx context.Context, r *gate.Request, _ none) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	if err := r.Cluster.Kill(ctx, id); err != nil {
		return nil, err
	}
	app, err := r.Cluster.App(ctx, id)
	if err != nil {
		return nil, err
	}
	return map[string]status.Final{"final_status": app.FinalStatus}, nil
}

type moveBody struct {
	Queue string `json:"queue"`
}

func moveApp(ctx context.Context, r *gate.Request, b moveBody) (any, error) {
	id, err := r.App()
	if err != nil {
		return nil, err
	}
	return none{}, r.Cluster.Move(ctx, id, b.Queue)
}
