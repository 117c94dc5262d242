package clientapi

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/backoff"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// warnAtFailures is how many judgements in a row may fail before that is worth a warning.
const warnAtFailures = 10

// upstream is a dependency of a live application.
type upstream struct {
	state.Upstream
	inputs bool // its results are the application's inputs
}

func (u upstream) each() bool { return u.Kind == weftv1.Dependency_EACH }

func upstreamsOf(app *state.App) (all []upstream) {
	for _, u := range app.Upstreams {
		all = append(all, upstream{u, app.TakesInputsFrom(u)})
	}
	return all
}

// serveUpstreams tells the masters of batches what has become of the tasks that theirs wait for.
func (s *Service) serveUpstreams(ctx context.Context) {
	err := operator.ReadUpstream.Serve(ctx, s.core.Conn, func(ctx context.Context, q pipeline.Query) (pipeline.Answer, error) {
		answer, err := s.readUpstream(ctx, q)
		if failure, ok := lasting(err); ok {
			return pipeline.Answer{Failure: failure}, nil
		}
		return answer, err
	})
	if ctx.Err() == nil {
		s.log.Error("cannot tell appmaster of the tasks that batches wait for", zap.Error(err))
	}
}

func (s *Service) readUpstream(ctx context.Context, q pipeline.Query) (answer pipeline.Answer, err error) {
	var upstreams []upstream
	err = s.journal.ReadFresh(ctx, func(st *state.State) error {
		app := st.Live(q.App)
		if app == nil {
			return apierr.New(apierr.Stale, "", "%s has ended", q.App)
		}
		upstreams = upstreamsOf(app)
		return nil
	})
	switch {
	case err != nil:
	case len(q.Cursors) == 0:
		answer.Near, err = s.locateAll(ctx, upstreams)
	default:
		answer.Decisions, err = s.decide(ctx, q, slices.DeleteFunc(upstreams, func(u upstream) bool { return !u.each() }))
	}
	return answer, err
}

func (s *Service) decide(ctx context.Context, q pipeline.Query, upstreams []upstream) (decisions []pipeline.Decision, _ error) {
	own, err := s.table(ctx, q.App)
	if err != nil {
		return nil, err
	}
	var stages, inputs []pipeline.Stage
	first := 0
	for _, u := range upstreams {
		stage, err := s.stage(ctx, u.Lineage, func(member int, t *pipeline.Table) bool {
			read := q.Cursors[first+member].Read
			return t.Complete() || t.Settled() > read || t.Settled() == read && !q.Due[first+member]
		})
		if err != nil {
			return nil, err
		}
		stages, first = append(stages, stage), first+len(stage)
		if u.inputs {
			inputs = append(inputs, stage)
		}
	}
	s.tables.look(func() { decisions, err = pipeline.Decide(own.List, stages, q.Cursors, q.Limit) })
	for i := 0; i < len(decisions) && len(inputs) > 0 && err == nil; i++ {
		if d := &decisions[i]; d.Place >= 0 && d.Cause == "" {
			d.Near, err = s.locate(ctx, s.resultsOf(inputs, d.Index))
		}
	}
	return decisions, err
}

// resultsOf returns the tasks with an index that are known to have succeeded.
func (s *Service) resultsOf(stages []pipeline.Stage, index int) (results []pipeline.Result) {
	s.tables.look(func() {
		for _, stage := range stages {
			if result, ok := stage.Result(index); ok {
				results = append(results, result)
			}
		}
	})
	return results
}

// noteJudgements follows an event, after which some application may await a judgement.
func (s *Service) noteJudgements(st *state.State, event *journalpb.Event, app *state.App) {
	switch event.GetKind().(type) {
	case *journalpb.Event_DependenciesAdded:
		if st.AwaitsJudgement(app) {
			s.wakeJudge()
		}
	case *journalpb.Event_AppEnded, *journalpb.Event_ContainerEnded:
		if (app.Ended() || app.TasksSucceeded == 1) && slices.ContainsFunc(app.Dependents, st.AwaitsJudgement) {
			s.wakeJudge()
		}
	}
}

func (s *Service) wakeJudge() {
	select {
	case s.judgementDue <- struct{}{}:
	default:
	}
}

// judgeInherited ends the waits for reruns, which take more than the state knows: whether the tasks that they inherit have
// succeeded. Every copy of the service comes to the same judgement, and the scheduler takes the first.
func (s *Service) judgeInherited(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		due := map[ids.App][]upstream{}
		_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
			for app := range st.Apps.All() {
				if st.AwaitsJudgement(app) {
					due[app.ID] = upstreamsOf(app)
				}
			}
			return nil
		})
		var failed error
		for id, upstreams := range due {
			if err := s.judge(ctx, id, upstreams); err != nil {
				failed = err
			}
		}
		if failed == nil {
			failures = 0
			select {
			case <-ctx.Done():
			case <-s.judgementDue:
			}
			continue
		}
		failures++
		if failures == warnAtFailures {
			s.log.Warn("cannot tell whether the tasks that a rerun inherits have succeeded, and goes on trying", zap.Error(failed))
		}
		_ = retry.Pause(ctx, backoff.Default.Delay(failures)) // it fails only when ctx ends
	}
}

func (s *Service) judge(ctx context.Context, id ids.App, upstreams []upstream) error {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	c := &journalpb.JudgeInherited{Target: journal.Target(ids.Attempt{App: id})}
	for _, u := range upstreams {
		if !u.Inherits() || c.GetFailure() != "" {
			continue
		}
		stage, err := s.stage(ctx, u.Lineage, complete)
		if failure, ok := lasting(err); ok {
			c.Failure = failure
		} else if err != nil {
			return err
		} else {
			s.tables.look(func() { c.Failure = stage.Failure() })
		}
	}
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_JudgeInherited{JudgeInherited: c}})
	return err
}
