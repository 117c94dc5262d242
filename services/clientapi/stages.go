package clientapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

const maxStages = 50

// showPipeline walks outward from an application. Like history, it is open to every user.
func (s *Service) showPipeline(ctx context.Context, _ ids.User, r *weftv1.ShowPipelineRequest) (proto.Message, error) {
	first, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err != nil {
		return nil, err
	}
	if err := s.mustHaveBeen(ctx, first); err != nil {
		return nil, err
	}
	reply, answerBy := new(weftv1.ShowPipelineReply), time.Now().Add(boardTime)
	stages := map[ids.App]*weftv1.Stage{first: nil}
	for next := []ids.App{first}; len(next) > 0; next = next[1:] {
		stage, err := s.describeStage(ctx, next[0], answerBy)
		if err != nil {
			return nil, err
		}
		stages[next[0]] = stage
		neighbors, err := s.neighborsOf(ctx, next[0], stage)
		if err != nil {
			return nil, err
		}
		for _, id := range neighbors {
			switch _, seen := stages[id]; {
			case seen:
			case len(stages) == maxStages:
				reply.More = true
			default:
				stages[id], next = nil, append(next, id)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(stages), byNumber) {
		reply.Stages = append(reply.Stages, stages[id])
	}
	return reply, nil
}

func byNumber(a, b ids.App) int { return cmp.Compare(a.Number, b.Number) }

// neighborsOf returns what a stage waits for or reruns, and then what waits for it or reruns it.
func (s *Service) neighborsOf(ctx context.Context, id ids.App, stage *weftv1.Stage) (neighbors []ids.App, _ error) {
	add := func(text string) {
		if other, err := ids.ParseApp(text); err == nil {
			neighbors = append(neighbors, other)
		}
	}
	for _, d := range stage.GetDependencies() {
		add(d.GetApplicationId())
	}
	add(stage.GetRerunOf())
	earlier := len(neighbors)
	dependents, err := s.store.Dependents(ctx, id)
	for _, d := range dependents {
		add(d.GetApplicationId())
	}
	slices.SortFunc(neighbors[earlier:], byNumber) // so that each reply has the same ones
	return neighbors, err
}

// describeStage goes by the state, then by what the application keeps, and last by history.
func (s *Service) describeStage(ctx context.Context, id ids.App, answerBy time.Time) (*weftv1.Stage, error) {
	stage, mayBeBatch := &weftv1.Stage{ApplicationId: id.String()}, true
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		if app, err := st.App("", id); err == nil {
			report := summary(st, app)
			stage.Name, stage.State, stage.FinalStatus = app.Name, report.GetState(), report.GetFinalStatus()
			stage.Dependencies, stage.WaitsFor, mayBeBatch = report.GetDependencies(), report.GetWaitsFor(), app.Hosted
			if app.Deferred && app.Verdict == nil {
				stage.BeginAt = timestamppb.New(app.Begin)
			}
		}
		return nil
	})
	if mayBeBatch {
		err := s.withBoard(ctx, id, func(e *boardEntry) (err error) {
			stage.RerunOf = e.batch.GetBatch().GetRerunOf()
			stage.Tasks, _, err = s.readBoard(ctx, e, answerBy)
			if start, finish := e.board.Records(); stage.GetState() == weftv1.AppState_UNSPECIFIED && finish != nil {
				setFromRecords(stage, start, finish)
			}
			return err
		})
		if _, unlisted := lasting(err); err != nil && !unlisted {
			return nil, err
		}
	}
	if stage.GetState() != weftv1.AppState_UNSPECIFIED {
		return stage, nil
	}
	records, err := s.historyPage(ctx, id.String()+".application.*", 0)
	if len(records) > 0 {
		setFromRecords(stage, records[0].GetApplicationStart(), records[len(records)-1].GetApplicationFinish())
	}
	return stage, err
}

func setFromRecords(stage *weftv1.Stage, start *weftv1.ApplicationStartData, finish *weftv1.ApplicationFinishData) {
	stage.Name, stage.Dependencies, stage.State, stage.FinalStatus = start.GetName(), start.GetDependencies(), finish.GetState(), finish.GetFinalStatus()
}
