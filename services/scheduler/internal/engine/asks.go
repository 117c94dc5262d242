package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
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

// checkSize converts a size that has passed package check, and fills in the queue's defaults. It refuses
// one of which a queue could never hold this many together, however the cluster grows.
func checkSize(s *state.State, queue *state.Queue, partition string, r *weftv1.Resources, together int) (state.Vector, error) {
	names, p := s.Resources, s.Partition(partition)
	size, undeclared := names.Vector(queues.TaskSize(queue, resource.FromProto(r)))
	if len(undeclared) > 0 {
		return size, apierr.New(apierr.NotFound, "resources.others", "no node has ever had the resource %q", undeclared[0])
	}
	if p == nil {
		return size, apierr.New(apierr.NotFound, "partition", "no node has ever been in the partition %q", partition)
	}
	total := size.Times(together)
	if q, most := queues.Exceeds(s, queue, p, total); q != nil {
		return size, apierr.New(apierr.Limit, "resources", "%s; ask for less, or raise the maximum", rules.DescribeExcess(names, total, most, "the maximum of "+q.Path))
	}
	return size, nil
}

// applyDefaults gives an ask's event its size and its time limit in a queue, or refuses the ask. A timeout that
// has been accepted before holds whatever the queue's max_timeout has become, or to lower that would fail running batches.
func applyDefaults(s *state.State, queue *state.Queue, a *weftv1.Ask, event *journalpb.AskAdded, accepted time.Duration) error {
	together := 1
	if a.GetGang() {
		together = int(a.GetCount())
	}
	size, sizeErr := checkSize(s, queue, a.GetPartition(), a.GetResources(), together)
	event.Size = size.Trimmed()
	if accepted > 0 && event.GetTimeoutMs() == accepted.Milliseconds() {
		return sizeErr
	}
	limit, limitErr := queues.TimeLimit(queue, state.Millis(event.GetTimeoutMs()))
	event.TimeoutMs = limit.Milliseconds()
	return cmp.Or(sizeErr, limitErr)
}

// askEvent returns the event that adds an ask, but for its size and for what its queue decides.
func askEvent(app state.AppNumber, a *weftv1.Ask) *journalpb.AskAdded {
	return &journalpb.AskAdded{
		App: int32(app), Ask: a.GetId(), Count: a.GetCount(), Priority: a.GetPriority(), Placement: placementOf(a),
		Hosts: a.GetHosts(), Launch: a.GetLaunch(), Instances: a.GetInstances(), Replace: a.GetReplace(),
		TimeoutMs: state.Sooner(state.Millis(a.GetTimeoutMs()), state.Millis(a.GetLaunch().GetTimeoutMs())).Milliseconds(),
	}
}

// placementOf returns nil for the many asks that say nothing about it.
func placementOf(a *weftv1.Ask) *journalpb.Placement {
	attributes := requiredAttributes(a.GetAttributes(), a.GetLaunch())
	if a.GetPartition() == "" && len(attributes)+len(a.GetTags())+len(a.GetConstraints())+len(a.GetRacks()) == 0 &&
		!a.GetGang() && !a.GetOpportunistic() && a.GetLocalityWait() == nil && a.GetStrict() == weftv1.Locality_NONE {
		return nil
	}
	return &journalpb.Placement{
		Partition: a.GetPartition(), Attributes: attributes, Tags: slices.Compact(slices.Sorted(slices.Values(a.GetTags()))),
		Constraints: a.GetConstraints(), Gang: a.GetGang(), Opportunistic: a.GetOpportunistic(),
		Racks: a.GetRacks(), LocalityWait: a.GetLocalityWait(), Strict: a.GetStrict(),
	}
}

// requiredAttributes adds what a launch needs of its node to what was asked for.
func requiredAttributes(asked map[string]string, l *weftv1.Launch) map[string]string {
	if l.GetImage() == "" {
		return asked
	}
	all := map[string]string{check.ImageAttribute: check.ImageEngine}
	maps.Copy(all, asked)
	return all
}

// checkAsks returns the events for the new asks of a request, and the ids of those that were seen before.
func (e *Engine) checkAsks(app *state.App, c *journalpb.Allocate) (fresh []*journalpb.AskAdded, repeated []int64, err error) {
	inRequest := make(map[int64]*journalpb.AskAdded, len(c.GetAsks()))
	err = check.Each("asks", c.GetAsks(), func(a *weftv1.Ask) error {
		event := askEvent(app.Number(), a)
		earlier := inRequest[a.GetId()]
		if open := app.Asks[ids.Ask(a.GetId())]; open != nil {
			earlier = open.Event()
		}
		if earlier != nil && !sameAsk(e.state, earlier, event, a.GetResources()) {
			return apierr.New(apierr.Conflict, "id", "ask %d was sent before with other content; cancel it, and use a new id", a.GetId())
		}
		if earlier != nil || app.Seen.Has(ids.Ask(a.GetId())) {
			repeated = append(repeated, a.GetId())
			return nil
		}
		fresh, inRequest[a.GetId()] = append(fresh, event), event
		return applyDefaults(e.state, app.Queue, a, event, batchTimeout(app))
	})
	if err != nil {
		return nil, nil, err
	}
	return fresh, repeated, e.checkAskLimits(app, fresh, c.GetCancels())
}

// sameAsk compares an ask with its repeat. What the repeat leaves to the queue's default is taken to be
// as it was, since the queue may have changed in between.
func sameAsk(s *state.State, earlier, repeat *journalpb.AskAdded, r *weftv1.Resources) bool {
	was := state.VectorOf(earlier.GetSize())
	size, undeclared := s.Resources.Overlay(state.Vector{state.Memory: was[state.Memory], state.VCores: was[state.VCores]}, resource.FromProto(r))
	repeat.Size, repeat.TimeoutMs = size.Trimmed(), cmp.Or(repeat.GetTimeoutMs(), earlier.GetTimeoutMs())
	return len(undeclared) == 0 && proto.Equal(earlier, repeat)
}

func (e *Engine) checkAskLimits(app *state.App, fresh []*journalpb.AskAdded, cancels []int64) error {
	unseen := func(id int64) bool { return !app.Seen.Has(ids.Ask(id)) }
	if app.Seen.Len() >= maxSeenRuns && (len(fresh) > 0 || slices.ContainsFunc(cancels, unseen)) {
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
	if e.index.Pending.Shapes(app)+len(fresh) <= maxShapes {
		return nil
	}
	shapes := map[demand.Shape]bool{}
	for ask := range e.index.Pending.Heads(app) {
		shapes[e.index.ShapeOf(ask, e.index.Locality.Places(ask))] = true
	}
	for i, ask := range fresh {
		if i > 0 && alike(ask, fresh[i-1]) {
			continue
		}
		ask := &state.Ask{
			App: app, Size: state.VectorOf(ask.GetSize()), Priority: ask.GetPriority(), Hosts: ask.GetHosts(), Placement: ask.GetPlacement(),
			TimeLimit: state.Millis(ask.GetTimeoutMs()),
		}
		shapes[e.index.ShapeOf(ask, e.index.PlacesOf(ask))] = true
	}
	if len(shapes) > maxShapes {
		return apierr.New(apierr.Limit, "asks", "the application would wait for %d different sizes, timeouts, sets of rules and gangs, and the limit is %d; ask in steps", len(shapes), maxShapes)
	}
	return nil
}

// alike spares working out the shape of each of a run of ordinary asks.
func alike(a, b *journalpb.AskAdded) bool {
	return a.GetPlacement() == nil && b.GetPlacement() == nil && slices.Equal(a.GetSize(), b.GetSize()) &&
		a.GetPriority() == b.GetPriority() && a.GetTimeoutMs() == b.GetTimeoutMs() && (len(a.GetHosts()) == 0) == (len(b.GetHosts()) == 0)
}

// warnIfUnplaceable tells a master at once that the cluster could not hold an ask even when empty.
func (e *Engine) warnIfUnplaceable(ask *state.Ask) {
	e.index.Refresh()
	if reason := e.index.Unplaceable(ask); reason != "" {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_AskUnplaceable{AskUnplaceable: &journalpb.AskUnplaceable{
			App: ask.App.ID.Number, Ask: int64(ask.ID), Reason: reason,
		}}})
	}
}
