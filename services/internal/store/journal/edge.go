package journal

import (
	"context"

	"golang.org/x/sync/errgroup"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// Edge is what a service between callers and the journal needs: it reads state, and submits commands.
type Edge struct {
	*Follower
	*Submitter
}

// RunEdge follows the journal and writes commands for as long as serve runs. It calls serve once it has caught up.
func RunEdge(ctx context.Context, j *Journal, observer Observer, serve func(context.Context, Edge) error) error {
	follower := NewFollower(j, observer)
	submitter := newSubmitter(follower)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return follower.Run(ctx) })
	group.Go(func() error { return submitter.run(ctx) })
	group.Go(func() error {
		if err := follower.Sync(ctx); err != nil {
			return err
		}
		return serve(ctx, Edge{follower, submitter})
	})
	return group.Wait()
}

// Target returns an attempt as commands name it. An application is its attempt 0.
func Target(id ids.Attempt) *journalpb.Target {
	return &journalpb.Target{Cluster: id.App.Cluster, App: id.App.Number, Attempt: id.Number}
}
