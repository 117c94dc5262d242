package engine

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// resize applies one change to a container, makes it wait for room, or refuses it with an update.
// A refusal does not fail the request, since the master may simply not have heard of a change yet.
func (e *Engine) resize(app *state.App, command *journalpb.ResizeContainer) {
	r, c := command.GetRequest(), app.Containers.Get(ids.ContainerNumber(command.GetContainer()))
	refuse := func(reason weftv1.ResizeRefusal_Reason, format string, args ...any) {
		refusal := &weftv1.ResizeRefusal{ContainerId: r.GetContainerId(), Version: -1, Reason: reason, Message: fmt.Sprintf(format, args...)}
		if c != nil {
			refusal.Version = c.Version
		}
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ResizeRefused{ResizeRefused: &journalpb.ResizeRefused{App: app.ID.Number, Refusal: refusal}}})
	}
	if c == nil || c.Phase == state.PhaseStopping || c.Ask.Master() {
		refuse(weftv1.ResizeRefusal_INVALID_CONTAINER_ID, "it has ended, is stopping, or runs a master")
		return
	}
	size, opportunistic, problem := resizeTarget(e.state, c, r)
	unchanged := size == c.Size() && opportunistic == c.Opportunistic
	switch waiting := c.Growth != nil; {
	case unchanged && r.GetVersion() == c.Version-1: // a repeat of the one that was applied
	case r.GetVersion() != c.Version:
		refuse(weftv1.ResizeRefusal_INCORRECT_CONTAINER_VERSION_ERROR, "its version is %d, not %d", c.Version, r.GetVersion())
	case waiting && !opportunistic && size == c.Guaranteed().Plus(c.Growth.Size): // a repeat of the one that waits
	case problem != "":
		refuse(weftv1.ResizeRefusal_RESOURCE_OUTSIDE_ALLOWED_RANGE, "%s", problem)
	case waiting && !unchanged:
		refuse(weftv1.ResizeRefusal_UPDATE_OUTSTANDING_ERROR, "another resize of it waits for room; withdraw that first, with one that changes nothing")
	case opportunistic || size.Lacking(c.Guaranteed()) < 0:
		e.applyResize(c, size, opportunistic)
	case len(app.Growths) >= maxShapes:
		refuse(weftv1.ResizeRefusal_UPDATE_OUTSTANDING_ERROR, "%d resizes of the application wait, which is the limit", maxShapes)
	default:
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ResizeRequested{ResizeRequested: &journalpb.ResizeRequested{
			App: app.ID.Number, Container: int64(c.Number), Size: size.Trimmed(),
		}}})
	}
}

// resizeTarget returns what a resize would make of a container, and why that could never be, if it could not.
// Resources that the request leaves out stay as they are.
func resizeTarget(s *state.State, c *state.Container, r *weftv1.Resize) (size state.Vector, opportunistic bool, problem string) {
	names := s.Resources
	size, undeclared := names.Overlay(c.Size(), resource.FromProto(r.GetResources()))
	opportunistic = c.Opportunistic
	if r.Opportunistic != nil {
		opportunistic = r.GetOpportunistic()
	}
	grows, shrinks := size.Lacking(c.Size()) >= 0, c.Size().Lacking(size) >= 0
	limited, most := queues.Exceeds(s, c.App().Queue, c.Partition, size)
	switch needsRoom := grows || c.Opportunistic && !opportunistic; {
	case len(undeclared) > 0:
		problem = fmt.Sprintf("no node has ever had the resource %q", undeclared[0])
	case names.Size(size).Others[resource.GPU] != names.Size(c.Size()).Others[resource.GPU]:
		problem = "its GPUs cannot change, since a process is told of them only when it starts"
	case grows && shrinks:
		problem = "one resource grows while another shrinks; send two resizes"
	case grows && opportunistic:
		problem = "an opportunistic container cannot grow; promote it"
	case needsRoom && size.Lacking(c.Node.Capacity) >= 0:
		problem = rules.DescribeExcess(names, size, c.Node.Capacity, "the capacity of node "+string(c.Node.Name))
	case needsRoom && limited != nil:
		problem = rules.DescribeExcess(names, size, most, "the maximum of "+limited.Path)
	}
	return size, opportunistic, problem
}

func (e *Engine) applyResize(c *state.Container, size state.Vector, opportunistic bool) {
	e.unreserveAsk(c.Growth)
	e.recall(c.App().SuccessorsOn(c.Node)) // they may have waited for its room
	e.emit(&journalpb.Event{Kind: &journalpb.Event_ContainerResized{ContainerResized: &journalpb.ContainerResized{
		App: c.App().ID.Number, Container: int64(c.Number), Size: size.Trimmed(), Opportunistic: opportunistic,
	}}})
}
