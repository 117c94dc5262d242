package engine

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

const (
	maxAsks     = 100_000
	maxSeenRuns = 1_000_000
	// maxShapes bounds the cost of a grant, which moves its application in the line of each of its shapes.
	maxShapes = 1024
)

// size converts a size that has passed package check, and fills in the defaults.
func (e *Engine) size(r *weftv1.Resources) (state.Vector, error) {
	size := resource.FromProto(r)
	size.Memory, size.VCores = cmp.Or(size.Memory, resource.GiB), cmp.Or(size.VCores, resource.Core)
	vector, undeclared := e.state.Resources.Vector(size)
	if len(undeclared) > 0 {
		return vector, apierr.New(apierr.NotFound, "resources.others", "no node has ever had the resource %q", undeclared[0])
	}
	return vector, nil
}

// vetAsks returns the events for the new asks of a request, and the ids of those that were seen before.
func (e *Engine) vetAsks(app *state.App, c *journalpb.Allocate) (fresh []*journalpb.AskAdded, repeated []int64, err error) {
	inRequest := make(map[int64]*journalpb.AskAdded, len(c.GetAsks()))
	err = check.Each("asks", c.GetAsks(), func(a *weftv1.Ask) error {
		size, err := e.size(a.GetResources())
		if err != nil {
			return err
		}
		event := &journalpb.AskAdded{
			App: app.ID.Number, Ask: a.GetId(), Count: a.GetCount(), Size: size.Trimmed(), Priority: a.GetPriority(),
			Hosts: a.GetHosts(), Launch: a.GetLaunch(), Instances: a.GetInstances(), Replace: a.GetReplace(),
		}
		earlier := inRequest[a.GetId()]
		if open := app.Asks[ids.Ask(a.GetId())]; open != nil {
			earlier = open.Event()
		}
		switch {
		case earlier != nil && !proto.Equal(earlier, event):
			return apierr.New(apierr.Conflict, "id", "ask %d was sent before with other content; cancel it, and use a new id", a.GetId())
		case earlier != nil || app.Seen.Has(ids.Ask(a.GetId())):
			repeated = append(repeated, a.GetId())
		default:
			fresh, inRequest[a.GetId()] = append(fresh, event), event
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return fresh, repeated, e.vetAskLimits(app, fresh, c.GetCancels())
}

func (e *Engine) vetAskLimits(app *state.App, fresh []*journalpb.AskAdded, cancels []int64) error {
	unseen := func(id int64) bool { return !app.Seen.Has(ids.Ask(id)) }
	if len(app.Seen) >= maxSeenRuns && (len(fresh) > 0 || slices.ContainsFunc(cancels, unseen)) {
		return apierr.New(apierr.Limit, "asks", "the application's ask ids form %d separate runs, which is the limit; use consecutive ids", maxSeenRuns)
	}
	if len(fresh) == 0 {
		return nil
	}
	held := len(app.Asks)
	if app.Asks[app.Attempt().MasterAsk()] != nil {
		held--
	}
	if held+len(fresh) > maxAsks {
		return apierr.New(apierr.Limit, "asks", "the application would have %d asks that wait or run, and the limit is %d; ask in steps, or use count", held+len(fresh), maxAsks)
	}
	sizes := map[state.Vector]bool{}
	for shape := range e.demand.Shapes(app) {
		sizes[shape.Size] = true
	}
	for _, ask := range fresh {
		sizes[state.VectorOf(ask.GetSize())] = true
	}
	if len(sizes) > maxShapes {
		return apierr.New(apierr.Limit, "asks", "the application would wait for %d different sizes, and the limit is %d; ask in steps, or use fewer sizes", len(sizes), maxShapes)
	}
	return nil
}
