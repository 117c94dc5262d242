package client

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Pipeline is some applications that are joined by dependencies and reruns.
type Pipeline struct {
	Stages []Stage `json:"stages"` // up to 50, in the order of their ids
	More   bool    `json:"more"`   // it has further stages
}

// Stage is one application of a pipeline. One that is no longer kept anywhere has only its ID.
type Stage struct {
	ID           ids.App      `json:"id"`
	Name         string       `json:"name"`
	State        status.App   `json:"state,omitzero"`
	FinalStatus  status.Final `json:"final_status,omitzero"`
	Dependencies []Dependency `json:"dependencies"`
	WaitsFor     []ids.App    `json:"waits_for"`         // those that it, or some of its tasks, may still be waiting for
	BeginAt      time.Time    `json:"begin_at,omitzero"` // the time that it waits for, until that has come
	RerunOf      ids.App      `json:"rerun_of,omitzero"`
	Tasks        *TaskCounts  `json:"tasks"` // nil unless [Client.TaskPage] can list them
}

// Pipeline returns an application, and the nearest of those that are joined to it. They may be other users'.
func (c *Client) Pipeline(ctx context.Context, app ids.App) (*Pipeline, error) {
	var reply weftv1.ShowPipelineReply
	if err := c.conn.Call(ctx, "app-pipeline", &weftv1.ShowPipelineRequest{ApplicationId: app.String()}, &reply); err != nil {
		return nil, err
	}
	pipeline := &Pipeline{More: reply.GetMore()}
	for _, sent := range reply.GetStages() {
		stage, err := stageFromProto(sent)
		if err != nil {
			return nil, err
		}
		pipeline.Stages = append(pipeline.Stages, stage)
	}
	return pipeline, nil
}

func stageFromProto(p *weftv1.Stage) (s Stage, err error) {
	s = Stage{Name: p.GetName(), BeginAt: rpc.Time(p.GetBeginAt())}
	if p.GetState() != weftv1.AppState_UNSPECIFIED {
		s.State, s.FinalStatus = status.App(p.GetState().String()), status.Final(p.GetFinalStatus().String())
	}
	if p.GetTasks() != nil {
		s.Tasks = new(taskCountsFromProto(p.GetTasks()))
	}
	if s.ID, err = ids.ParseApp(p.GetApplicationId()); err == nil && p.GetRerunOf() != "" {
		s.RerunOf, err = ids.ParseApp(p.GetRerunOf())
	}
	if err == nil {
		s.Dependencies, err = history.DependenciesFromProto(p.GetDependencies())
	}
	if err != nil {
		return s, badReply(err)
	}
	s.WaitsFor, err = parseApps(p.GetWaitsFor())
	s.Dependencies, s.WaitsFor = append([]Dependency{}, s.Dependencies...), append([]ids.App{}, s.WaitsFor...)
	return s, err
}
