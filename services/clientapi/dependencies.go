package clientapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// resolver checks a new submission against the applications that it names.
type resolver struct {
	*Service
	user  ids.User
	batch *journalpb.BatchAdded // nil if it is none
	named int                   // applications so far, lineages included

	rerunOf ids.App
	own     pipeline.Stage // made when it is first needed
}

// resolveUpstreams refuses a submission whose dependencies make no sense, and tells the scheduler what the state does not.
func (s *Service) resolveUpstreams(ctx context.Context, user ids.User, c *journalpb.Submit, batch *journalpb.BatchAdded) error {
	r := &resolver{Service: s, user: user, batch: batch}
	if text := batch.GetBatch().GetRerunOf(); text != "" {
		r.rerunOf, _ = ids.ParseApp(text) // it has passed package check
		batch.Batch.RerunOf = new(r.rerunOf.String())
		if err := r.checkRerun(ctx); err != nil {
			return check.Under("batch.rerun_of", err)
		}
	}
	return check.Each("begin.after", c.GetRequest().GetBegin().GetAfter(), func(d *weftv1.Dependency) error {
		upstream, err := r.resolve(ctx, d)
		c.Upstreams = append(c.Upstreams, upstream)
		return check.Under("application_id", err)
	})
}

func (r *resolver) checkRerun(ctx context.Context) error {
	if _, err := r.find(ctx, r.rerunOf); err != nil {
		return err
	}
	_, owner, err := r.batchOf(ctx, r.rerunOf)
	return cmp.Or(err, r.checkOwner(r.rerunOf, owner))
}

func (r *resolver) checkOwner(id ids.App, owner ids.User) error {
	if owner != r.user && !r.caller(r.user).GetAdmin() {
		return apierr.New(apierr.Forbidden, "", "%s belongs to %s, and only they and the cluster's admins may use its tasks and results", id, owner)
	}
	return nil
}

// find refuses an id that no application has had.
func (r *resolver) find(ctx context.Context, id ids.App) (forgotten bool, err error) {
	err = r.journal.ReadFresh(ctx, func(st *state.State) error {
		app, err := st.Upstream("", id)
		forgotten = app == nil
		return err
	})
	return forgotten, err
}

func (r *resolver) resolve(ctx context.Context, d *weftv1.Dependency) (*journalpb.Upstream, error) {
	id, _ := ids.ParseApp(d.GetApplicationId()) // it has passed package check
	upstream := &journalpb.Upstream{Dependency: d}
	forgotten, err := r.find(ctx, id)
	if err == nil && forgotten {
		upstream.Failure = new(string)
		*upstream.Failure, err = r.pastFailure(ctx, id, d.GetKind())
	}
	if err != nil {
		return nil, err
	}
	lineage, err := r.lineage(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, earlier := range lineage[1:] {
		upstream.Reruns = append(upstream.Reruns, earlier.String())
	}
	each, inputs := d.GetKind() == weftv1.Dependency_EACH, slices.Contains(r.batch.GetBatch().GetInputsFrom(), id.String())
	if !each && !inputs && !(state.Upstream{Kind: d.GetKind(), Lineage: lineage}).Inherits() {
		return upstream, nil
	}
	stage, err := r.keptStage(ctx, lineage, each || inputs)
	switch {
	case err != nil:
	case inputs && !stage[0].HasOutputs:
		err = apierr.New(apierr.Invalid, "", "%s has no outputs, and so no results to pass on; run it with --output", id)
	case each:
		err = r.checkEach(ctx, stage)
	}
	return upstream, err
}

// pastFailure says why an application that the state has forgotten did not succeed, if it did not and that matters.
func (r *resolver) pastFailure(ctx context.Context, id ids.App, kind weftv1.Dependency_Kind) (string, error) {
	finish, err := r.store.ArchivedFinish(ctx, id)
	if err == nil && finish == nil {
		var records []*weftv1.HistoryRecord
		if records, err = r.historyPage(ctx, id.String()+".application.finish", 0); len(records) > 0 {
			finish = records[0].GetApplicationFinish()
		}
	}
	switch {
	case err != nil:
		return "", err
	case finish == nil:
		return "", apierr.New(apierr.NotFound, "", "%s was never submitted, or ended so long ago that how it ended is no longer kept", id)
	case kind != weftv1.Dependency_SUCCEEDED || finish.GetFinalStatus() == weftv1.FinalStatus_SUCCEEDED:
		return "", nil
	}
	failure := state.Failure(id.String(), finish.GetFinalStatus(), finish.GetDiagnostics(), "")
	if stage, err := r.stage(ctx, []ids.App{id}, func(int, *pipeline.Table) bool { return false }); err == nil { // which can name the task
		r.tables.look(func() { failure = stage[0].Failure() })
	}
	return failure, nil
}

// linksOf returns what an application depends on and reruns, which is nil if that is nothing or is no longer known.
func (s *Service) linksOf(ctx context.Context, id ids.App) (links *weftv1.Dependent, err error) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		if app, err := st.App("", id); err == nil && (!app.Ended() || !app.Hosted) {
			links = &weftv1.Dependent{Dependencies: app.Dependencies(), RerunOf: app.Batch.GetBatch().GetRerunOf()}
		}
		return nil
	})
	if links == nil {
		links, _, err = s.store.Dependent(ctx, id)
	}
	return links, err
}

// lineage returns an application, the batch that it reruns, and so on.
func (r *resolver) lineage(ctx context.Context, id ids.App) (lineage []ids.App, _ error) {
	for {
		lineage, r.named = append(lineage, id), r.named+1
		if r.named > check.MaxUpstreams {
			return nil, apierr.New(apierr.Limit, "", "with the batches that they rerun, the submission names more than the limit of %d applications", check.MaxUpstreams)
		}
		links, err := r.linksOf(ctx, id)
		if err != nil || links.GetRerunOf() == "" {
			return lineage, err
		}
		if id, err = ids.ParseApp(links.GetRerunOf()); err != nil {
			return nil, err
		}
	}
}

// keptStage returns the tables of a lineage whose files are all there, and which, if that matters, the user may read.
func (r *resolver) keptStage(ctx context.Context, lineage []ids.App, private bool) (pipeline.Stage, error) {
	stage, err := r.stage(ctx, lineage, nil)
	for i := 0; i < len(stage) && err == nil; i++ {
		var kept bool
		if private {
			err = r.checkOwner(stage[i].App, stage[i].Owner)
		}
		if err == nil && !r.isLive(stage[i].App) {
			if kept, err = r.store.Use(ctx, stage[i].App); err == nil && !kept {
				err = pipeline.NotKept(stage[i].App)
			}
		}
	}
	return stage, err
}

func (s *Service) isLive(id ids.App) (live bool) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		live = st.Live(id) != nil
		return nil
	})
	return live
}

func (r *resolver) checkEach(ctx context.Context, upstream pipeline.Stage) (err error) {
	if r.own == nil {
		if r.own, err = r.ownStage(ctx); err != nil {
			return err
		}
	}
	if err := r.own.CheckMatch(upstream); err != nil || len(r.own) == 1 {
		return err
	}
	before, err := r.linksOf(ctx, r.rerunOf)
	return cmp.Or(err, r.own.CheckFresh(upstream, func(t *pipeline.Table) bool {
		return slices.ContainsFunc(before.GetDependencies(), func(d *weftv1.Dependency) bool {
			return d.GetKind() == weftv1.Dependency_EACH && d.GetApplicationId() == t.App.String()
		})
	}))
}

// ownStage returns the stage of the batch that is submitted.
func (r *resolver) ownStage(ctx context.Context) (pipeline.Stage, error) {
	list, err := listOf(r.batch.GetBatch(), r.tasksOf(ctx, r.user, r.batch))
	own := pipeline.Stage{pipeline.NewTable(ids.App{}, r.user, r.batch.GetBatch(), list)}
	if err != nil || r.rerunOf == (ids.App{}) {
		return own, err
	}
	lineage, err := r.lineage(ctx, r.rerunOf)
	if err != nil {
		return nil, err
	}
	earlier, err := r.stage(ctx, lineage, nil)
	return append(own, earlier...), err
}

// noteUpstreams adds the batches whose files a live application needs.
func noteUpstreams(st *state.State, app *state.App, needed map[ids.App]ids.App) {
	for _, u := range app.Upstreams {
		// Anyone may wait for another user's rerun to succeed, and that must not keep the other from freeing room.
		other, err := st.App("", u.Lineage[0])
		if u.Kind == weftv1.Dependency_EACH || app.TakesInputsFrom(u) || u.Inherits() && app.Held && (err != nil || other.User == app.User) {
			for _, id := range u.Lineage {
				needed[id] = app.ID
			}
		}
	}
}

func (s *Service) listDependents(ctx context.Context, _ ids.User, r *weftv1.ListDependentsRequest) (proto.Message, error) {
	id, idErr := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	first, err := pageNumber(r.GetPage())
	if err := cmp.Or(idErr, err); err != nil {
		return nil, err
	}
	found, err := s.store.Dependents(ctx, id)
	number := func(d *weftv1.Dependent) int32 {
		id, _ := ids.ParseApp(d.GetApplicationId()) // it was made from one
		return id.Number
	}
	slices.SortFunc(found, func(a, b *weftv1.Dependent) int { return cmp.Compare(number(a), number(b)) })
	reply, bytes := new(weftv1.ListDependentsReply), 0
	for _, d := range found {
		if bytes >= fullPage {
			reply.More, reply.NextPage = true, strconv.Itoa(int(number(d)))
			break
		} else if number(d) >= first {
			reply.Dependents, bytes = append(reply.Dependents, d), bytes+proto.Size(d)
		}
	}
	return reply, err
}

// lasting returns the message of a refusal that no later try will overcome.
func lasting(err error) (message string, ok bool) {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok || refusal.Retry || refusal.Code == apierr.Unavailable || refusal.Code == apierr.Stale || refusal.Code == apierr.Internal {
		return "", false
	}
	return refusal.Message, true
}
