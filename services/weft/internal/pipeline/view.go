package pipeline

import (
	"cmp"
	"context"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// Whole returns the job of a batch with all the tasks that it stands for: its own, and those of the batches that it reruns.
func Whole(ctx context.Context, c *client.Client, app ids.App) (*batch.Job, error) {
	r, err := newReader(c).run(ctx, app)
	if err != nil {
		return nil, err
	}
	return r.whole(), r.checkWhole()
}

func (r *run) whole() *batch.Job {
	if r.before == nil {
		return r.job
	}
	return r.job.WithTasks(r.list())
}

// WholeOutcomes is [Whole], with how each task stands, and the records of the batch itself.
func WholeOutcomes(ctx context.Context, c *client.Client, app ids.App) (_ *batch.Job, tasks []client.Outcome, data history.ApplicationHistoryData, _ error) {
	rd := newReader(c)
	r, err := rd.run(ctx, app)
	if err != nil {
		return nil, nil, data, err
	}
	if err := cmp.Or(r.checkWhole(), rd.readOutcomes(ctx, r)); err != nil {
		return nil, nil, data, err
	}
	for _, index := range r.indexes() {
		tasks = append(tasks, r.outcome(index))
	}
	return r.whole(), tasks, history.NewApplicationHistoryData(r.start, r.finish), nil
}

// Newest returns the last rerun of a batch that its owner has made, or the batch itself.
func Newest(ctx context.Context, c *client.Client, app ids.App) (ids.App, error) {
	rd := newReader(c)
	r, err := rd.run(ctx, app)
	if err != nil {
		return ids.App{}, err
	}
	user, err := owner(ctx, c, app)
	if err != nil {
		return ids.App{}, err
	}
	s, err := rd.stage(ctx, r, user)
	if err != nil {
		return ids.App{}, err
	}
	return s.head.id, nil
}

// owner reads only an application's first record. With none, it takes the caller for the owner.
func owner(ctx context.Context, c *client.Client, app ids.App) (ids.User, error) {
	page, err := c.KeptHistory().ReadHistory(ctx, history.Query{App: app, FromStart: true}, 0)
	if err != nil || len(page.Records) == 0 || page.Records[0].ApplicationStart == nil {
		return c.User(), err
	}
	return page.Records[0].ApplicationStart.User, nil
}
