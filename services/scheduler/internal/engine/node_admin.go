package engine

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

func (e *Engine) changeNode(c *journalpb.ChangeNode) error {
	if !c.GetCaller().GetAdmin() {
		return apierr.New(apierr.Forbidden, "", "%s is not an admin of the cluster, and may not change its nodes", c.GetCaller().GetUser())
	}
	node, err := e.state.KnownNode(cmp.Or(c.GetDrain().GetNode(), c.GetResume().GetNode(), c.GetSet().GetNode()))
	if err != nil {
		return err
	}
	if c.GetVersion() != node.Version {
		return apierr.New(apierr.Unavailable, "", "node %s was changed meanwhile; try again", node.Name)
	}
	to := node.Condition
	switch drain := c.GetDrain(); {
	case drain != nil:
		err = check.DrainNode(drain)
		to.DrainedBy, to.DrainReason = ids.User(c.GetCaller().GetUser()), cmp.Or(drain.GetReason(), to.DrainReason)
		if drain.TimeoutMs != nil {
			to.DrainDeadline = max(e.state.Now.Engine+state.Millis(drain.GetTimeoutMs()), 1)
		} else if drain.GetNoTimeout() {
			to.DrainDeadline = 0
		}
	case c.GetResume() != nil && to.Maintenance != "" && to.DrainedBy == "" && to.Aside == "":
		err = apierr.New(apierr.Conflict, "node", "%s is %s, and comes back by itself; `weft node window cancel` ends that sooner", node.Name, to.Maintenance)
	case c.GetResume() != nil:
		to.DrainedBy, to.DrainReason, to.DrainDeadline, to.Aside, to.AsideUntil = "", "", 0, "", 0
	default:
		to.Settings, err = settingsFor(e.state, node, c.GetSet())
	}
	if err == nil {
		to.Version++
		e.declareResources(to.Settings.GetCapacity())
		e.setCondition(node, to)
	}
	return err
}

// settingsFor returns the settings that a request leaves a node with, or why it cannot have them.
func settingsFor(s *state.State, node *state.Node, r *weftv1.SetNodeRequest) (*weftv1.NodeSettings, error) {
	settings := node.Settings
	if r.GetClear() {
		settings = nil
	}
	settings = merged(settings, r.GetSettings())
	offer := node.Own.With(settings, s.Resources)
	if err := cmp.Or(check.NodeSettings(r.GetSettings()), check.NodeSettings(settings), check.Labels("", offer.Attributes)); err != nil {
		return nil, check.Under("settings", err)
	}
	if err := checkResourcesAndPartition(s, settings.GetCapacity(), offer.Partition); err != nil {
		return nil, check.Under("settings", err)
	}
	// Its manager hands GPUs out by name, and has no more than it registered.
	if own := s.Resources.Proto(node.Own.Capacity).GetOthers()["gpu"]; r.GetSettings().GetCapacity().GetOthers()["gpu"] > own {
		return nil, apierr.New(apierr.Conflict, "settings.capacity.others.gpu", "node %s has %d; to offer more, start its manager with more", node.Name, own)
	}
	if offer.Partition != node.Partition.Name && node.Occupied() {
		return nil, apierr.New(apierr.Conflict, "settings.partition", "node %s has containers, which count in %s; drain it first", node.Name, node.Partition.Title())
	}
	return settings, nil
}

// merged lays later settings over earlier ones. Nil is none.
func merged(earlier, later *weftv1.NodeSettings) *weftv1.NodeSettings {
	all := new(weftv1.NodeSettings)
	proto.Merge(all, earlier)
	all.RemovedAttributes = slices.DeleteFunc(all.RemovedAttributes, func(key string) bool {
		_, back := later.GetAttributes()[key]
		return back
	})
	proto.Merge(all, later)
	all.RemovedAttributes = slices.Compact(slices.Sorted(slices.Values(all.GetRemovedAttributes())))
	maps.DeleteFunc(all.GetAttributes(), func(key, _ string) bool {
		_, removed := slices.BinarySearch(all.GetRemovedAttributes(), key)
		return removed
	})
	if proto.Size(all.GetCapacity()) == 0 {
		all.Capacity = nil
	}
	if proto.Size(all) == 0 {
		return nil
	}
	return all
}

// checkResourcesAndPartition refuses a node that would bring one counted resource, or one partition, too many.
func checkResourcesAndPartition(s *state.State, capacity *weftv1.Resources, partition string) error {
	if _, undeclared := s.Resources.Vector(resource.FromProto(capacity)); len(s.Resources)+len(undeclared) > state.MaxDeclared {
		return apierr.New(apierr.Limit, "capacity.others", "a cluster can have %d counted resources; it has %q, and this node adds %q",
			state.MaxDeclared, []string(s.Resources), undeclared)
	}
	if s.Partition(partition) == nil && len(s.Partitions) > check.MaxPartitions {
		return apierr.New(apierr.Limit, "partition", "a cluster can have %d partitions, and %q would be one more", check.MaxPartitions, partition)
	}
	return nil
}

// declareResources adds the counted resources of a capacity that the cluster does not know, and returns it.
func (e *Engine) declareResources(capacity *weftv1.Resources) state.Vector {
	size := resource.FromProto(capacity)
	_, undeclared := e.state.Resources.Vector(size)
	for _, name := range undeclared {
		e.emit(&journalpb.Event{Kind: &journalpb.Event_ResourceDeclared{ResourceDeclared: &journalpb.ResourceDeclared{Name: name}}})
	}
	vector, _ := e.state.Resources.Vector(size)
	return vector
}
