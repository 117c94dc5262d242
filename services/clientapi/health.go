package clientapi

import (
	"context"

	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// ledServices are the services that have a leader, each with what users lose while it has none.
var ledServices = []struct {
	name   auth.Service
	effect string
}{
	{auth.Scheduler, "Running containers go on, but nothing can be submitted, started or changed."},
	{auth.ResourceTracker, "Running containers go on, but nodes start no new ones, and their states are out of date."},
	{auth.AppMaster, "Masters get no answers, and batches neither retry tasks nor ask for more."},
	{auth.HistoryWriter, "History cannot be read. Applications run as usual, and are recorded when it is back."},
}

func (s *Service) checkServices(ctx context.Context) ([]*weftv1.ServiceHealth, error) {
	var checks errgroup.Group
	var all []*weftv1.ServiceHealth
	for _, service := range ledServices {
		health := &weftv1.ServiceHealth{Name: string(service.name)}
		all = append(all, health)
		checks.Go(func() (err error) {
			health.State, err = lease.Check(ctx, s.core.JS, health.GetName())
			if health.GetState() == weftv1.ServiceHealth_DOWN || health.GetState() == weftv1.ServiceHealth_HUNG {
				health.Effect = service.effect
			}
			return err
		})
	}
	return all, streams.Unavailable(checks.Wait())
}
