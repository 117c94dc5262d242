package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// eventChecker says whether each event was allowed. It shares no rule with the engine, only what limits mean.
// That container numbers rise is for [state.State.Apply] to refuse.
type eventChecker struct {
	state *state.State
	owed  map[*state.Ask]int32 // what was asked for, and replaced, less what was granted
	gang  *state.Ask           // one that is partly granted

	hosts map[*state.Ask][]string // the state drops them with the last grant

	holder  *state.Ask       // the last whose reservation ended, which has had its turn
	vacated *state.Container // the last to end, if nothing has taken its room

	letIn map[state.WindowNumber]letIn
	after dependencies
}

func newEventChecker() *eventChecker {
	return &eventChecker{
		state: state.New(), owed: map[*state.Ask]int32{}, hosts: map[*state.Ask][]string{}, letIn: map[state.WindowNumber]letIn{}, after: newDependencies(),
	}
}

func (ec *eventChecker) batch(now time.Duration, events []*journalpb.Event) error {
	ec.state.Now, ec.vacated = clock(now), nil
	for _, event := range events {
		if err := ec.event(event); err != nil {
			return fmt.Errorf("%w, in the event %v", err, event)
		}
	}
	if ec.gang != nil {
		return errors.New("a batch ends with part of a gang")
	}
	return nil
}

func (ec *eventChecker) event(event *journalpb.Event) error {
	var before state.Vector
	var from *state.Queue
	if e := event.GetContainerResized(); e != nil {
		before = ec.app(e.GetApp()).Containers.Get(ids.ContainerNumber(e.GetContainer())).Guaranteed()
	} else if e := event.GetAppChanged(); e != nil {
		from = ec.app(e.GetApp()).Queue
	}
	if err := ec.inUsersTurn(event); err != nil {
		return err
	}
	change, err := ec.state.Apply(event)
	if err == nil {
		err = ec.after.event(event, change.App)
	}
	if err != nil {
		return err
	}
	if ec.gang != nil && (event.GetContainerGranted() == nil || change.Ask != ec.gang) {
		return errors.New("a gang is granted in part")
	}
	switch c := change.Container; event.GetKind().(type) {
	case *journalpb.Event_AskAdded, *journalpb.Event_AttemptStarted:
		if change.Ask != nil {
			ec.owed[change.Ask], ec.hosts[change.Ask] = change.Ask.Count, change.Ask.Hosts
		}
	case *journalpb.Event_ContainerGranted:
		if c.Successor {
			return ec.succeeded(c)
		}
		ec.vacated = nil
		return cmp.Or(ec.granted(c), ec.apart(c), ec.withinLimits(c, c.Guaranteed()), started(c), ec.onTime(c))
	case *journalpb.Event_SuccessorQueued:
		return ec.queued(change.Successors)
	case *journalpb.Event_SuccessorReturned:
		ec.owed[change.Ask]++
	case *journalpb.Event_ContainerLaunched, *journalpb.Event_ContainerStarted:
		return started(c)
	case *journalpb.Event_Reserved:
		if takesNothing(change.Node) {
			return errors.New("a node that takes nothing is reserved")
		}
	case *journalpb.Event_Unreserved:
		ec.holder = change.Ask
	case *journalpb.Event_ContainerResized:
		if takesNothing(c.Node) && !c.Guaranteed().Beyond(before).IsZero() {
			return errors.New("a container grows on a node that takes nothing")
		}
		return ec.withinLimits(c, c.Guaranteed().Beyond(before))
	case *journalpb.Event_ContainerDoomed, *journalpb.Event_ContainerStopping:
		return ec.preempted(c)
	case *journalpb.Event_ContainerEnded:
		ec.vacated = c
		if c.Taken && c.Ask.Replace {
			ec.owed[c.Ask]++
		}
		return lost(c, event.GetContainerEnded())
	case *journalpb.Event_WindowPlanned:
		ec.windowPlanned(ec.state.Window(state.WindowNumber(event.GetWindowPlanned().GetNumber())))
	case *journalpb.Event_AppAdmitted:
		return admitted(change.App, nil)
	case *journalpb.Event_AppChanged:
		return ec.moved(change.App, from)
	}
	return nil
}

func (ec *eventChecker) app(number int32) *state.App {
	return ec.state.Apps.Get(state.AppNumber(number))
}

// granted checks what holds for a successor's grant too.
func (ec *eventChecker) granted(c *state.Container) error {
	if ec.state.Full {
		return fmt.Errorf("%s is granted while the journal is full", c.ID())
	}
	return cmp.Or(ec.counted(c), ec.placed(c), ec.strict(c), ec.aheadOfWindows(c))
}

func (ec *eventChecker) counted(c *state.Container) error {
	ec.owed[c.Ask]--
	if ec.owed[c.Ask] < 0 {
		return errors.New("a container is surplus")
	}
	ec.gang = nil
	if c.Ask.Gang() && ec.owed[c.Ask] > 0 {
		ec.gang = c.Ask
	}
	if !c.App().Admitted {
		return errors.New("an application that max_apps holds back gets a container")
	}
	return nil
}

func takesNothing(node *state.Node) bool { return !node.Running() || node.Reason() != "" }

// placed checks that a new container may be on its node.
func (ec *eventChecker) placed(c *state.Container) error {
	node, p := c.Node, c.Ask.Placement
	borrowed := p.GetPartition() == "" && slices.Contains(ec.state.Config.GetSharedPartitions(), node.Partition.Name)
	switch {
	case takesNothing(node):
		return errors.New("the node is not running, or is unhealthy, set aside or drained")
	case node.Partition.Name != p.GetPartition() && !borrowed:
		return errors.New("the node is in another partition")
	case c.App().Blacklist.Bars(node) && !c.Ask.Master():
		return errors.New("the node is blacklisted")
	}
	for key, value := range p.GetAttributes() {
		if node.Attributes[key] != value {
			return errors.New("the node lacks an attribute")
		}
	}
	for _, rule := range p.GetConstraints() {
		here, all := ec.tagged(c, rule)
		least := rule.GetMin()
		if slices.Contains(p.GetTags(), rule.GetTag()) {
			least = min(least, all)
		}
		if here < least || rule.Max != nil && here > rule.GetMax() {
			return fmt.Errorf("a constraint is broken: %d containers there have the tag %s", here, rule.GetTag())
		}
	}
	return nil
}

// apart checks that a new suspect, while its application isolates those, has no other task's node.
func (ec *eventChecker) apart(c *state.Container) error {
	if c.Suspect != (len(c.App().Losses[c.Task()]) > 1) {
		return errors.New("a container is a suspect without two losses, or none with them")
	}
	for _, other := range c.Node.Containers {
		together := other.App() == c.App() && (other == c || other.Ask.Master() || c.Ask.Master() || other.Ask == c.Ask && c.Ask.Gang())
		if c.Suspect && other.Suspect && !together && c.App().IsolatedUntil > ec.state.Now.Engine {
			return fmt.Errorf("the suspects %s and %s share a node", c.ID(), other.ID())
		}
	}
	return nil
}

// lost checks that a task is given up after 3 to 6 crashes of its node, and only then.
func lost(c *state.Container, e *journalpb.ContainerEnded) error {
	switch losses, givenUp := len(e.GetLosses()), c.Exit == status.ExitNodesLost; {
	case losses > 0 && c.Node.State == weftv1.NodeState_SHUTDOWN:
		return errors.New("a shutdown counts against a task")
	case givenUp && (losses < 3 || e.GetReplaced()), !givenUp && losses >= 6:
		return fmt.Errorf("a task that was lost %d times ends with %d", losses, c.Exit)
	}
	return nil
}

// strict checks that a container of a strict ask is in one of its places.
func (ec *eventChecker) strict(c *state.Container) error {
	p := c.Ask.Placement
	named := func(n *state.Node) bool { return slices.Contains(ec.hosts[c.Ask], string(n.Name)) }
	beside := func(n *state.Node) bool { return named(n) && n.Rack == c.Node.Rack }
	switch {
	case p.GetStrict() == weftv1.Locality_NODE && !named(c.Node):
		return errors.New("a strict ask is placed on a node that it did not name")
	case p.GetStrict() == weftv1.Locality_RACK && !slices.Contains(p.GetRacks(), c.Node.Rack) && !slices.ContainsFunc(ec.state.Nodes, beside):
		return errors.New("a strict ask is placed outside its racks")
	}
	return nil
}

// tagged counts the other containers that a constraint is about: in its scope, and in all.
func (ec *eventChecker) tagged(c *state.Container, rule *weftv1.Constraint) (here, all int32) {
	for _, node := range ec.state.Nodes {
		for _, other := range node.Containers {
			if other == c || !slices.Contains(other.Ask.Placement.GetTags(), rule.GetTag()) || other.App() != c.App() && !rule.GetAnyApplication() {
				continue
			}
			all++
			if node == c.Node || rule.GetScope() == weftv1.Constraint_RACK && node.Rack == c.Node.Rack {
				here++
			}
		}
	}
	return here, all
}

// past reports whether a sum is above its limit in a resource that it has just gained.
// In the others it may be, since lowering a limit kills nothing.
func past(sum, limit, gain state.Vector) bool { return gain.Overlaps(sum.Beyond(limit)) }

func (ec *eventChecker) withinLimits(c *state.Container, gain state.Vector) error {
	if past(c.Node.Used, c.Node.Capacity, gain) {
		return fmt.Errorf("node %s is past its capacity", c.Node.Name)
	}
	for q := c.App().Queue; q != nil && c.Ask.Master(); q = q.Parent {
		if masters := q.Usage(c.Partition).Masters; masters != gain && past(masters, queues.LimitsOf(ec.state, q, c.Partition).Masters, gain) {
			return fmt.Errorf("the masters of %s are past their limit", q.Path)
		}
	}
	return ec.withinQueues(c.App(), nil, c.Partition, gain)
}

// withinQueues checks the queues from an application's own up to, but not including, top.
func (ec *eventChecker) withinQueues(app *state.App, top *state.Queue, p *state.Partition, gain state.Vector) error {
	for q := app.Queue; q != top; q = q.Parent {
		if limits, usage := queues.LimitsOf(ec.state, q, p), q.Usage(p); past(usage.Used, limits.Max, gain) || past(q.UsedBy(app.User, p), limits.UserMax, gain) {
			return fmt.Errorf("%s is past its maximum, or its limit for one user", q.Path)
		}
	}
	return nil
}

func (ec *eventChecker) moved(app *state.App, from *state.Queue) (err error) {
	common := app.Queue
	for !from.Within(common) {
		common = common.Parent
	}
	for c := range app.Containers.All() {
		err = cmp.Or(err, ec.withinQueues(app, common, c.Partition, c.Guaranteed()))
	}
	return cmp.Or(err, admitted(app, common))
}

func admitted(app *state.App, top *state.Queue) error {
	for q := app.Queue; q != top && app.Admitted; q = q.Parent {
		if most := q.Spec.GetMaxApps(); most > 0 && q.Admitted > most {
			return fmt.Errorf("%s is past its max_apps", q.Path)
		}
	}
	return nil
}

// started checks that an opportunistic container starts only in room that nothing else is using.
func started(c *state.Container) error {
	if node := c.Node; c.Started && c.Opportunistic && past(node.Used.Plus(node.InSpare), node.Capacity, c.Size()) {
		return fmt.Errorf("node %s has no spare room", node.Name)
	}
	return nil
}

func (ec *eventChecker) preempted(c *state.Container) error {
	if c.Phase == state.PhaseStopping {
		if c.Exit == status.ExitPreempted && !c.Doomed {
			return errors.New("a container is preempted with no notice")
		}
		return nil
	}
	for q := c.App().Queue; q != nil; q = q.Parent {
		if q.Spec.GetProtected() || ec.state.Config.GetPreemption() == weftv1.QueueConfig_NONE {
			return errors.New("a container that is safe from preemption gets notice")
		}
	}
	return nil
}
