package why

import (
	"fmt"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/index"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
)

// nodeTally counts a partition's running nodes by why an ask cannot use them. It looks at the nodes
// themselves, and not at the indexes, so it also shows when those are wrong.
type nodeTally struct {
	nodes, fit, places int
	refused            [rules.BreaksConstraint + 1]int
	lacking            [len(state.Vector{})]int
	mostFree           state.Vector // among the nodes that lack each resource
	reserved, full     int
	unhealthy, drained int
	besideMasters      int          // containers that there would be room for if all but masters ended
	masters            state.Vector // on the nodes that are large enough

	window *state.Window // the first that keeps it off a node that is large enough
}

func (c *nodeTally) noteWindow(ask *state.Ask, node *state.Node, w *state.Window) {
	if w != nil && ask.Size.Within(&node.Capacity) && (c.window == nil || w.Start.Before(c.window.Start)) {
		c.window = w
	}
}

type tallyKey struct {
	partition *index.Partition
	class     *demand.Class
}

// tallyOf looks at the nodes once for a shape, however many applications wait with it and ask why.
func (e *Explainer) tallyOf(p *index.Partition, ask *state.Ask) nodeTally {
	key := tallyKey{p, e.Pending.Class(ask)}
	if key.class == nil || len(ask.Reservations) > 0 || len(e.State.Windows) > 0 { // what those refuse changes with no event
		return e.tallyNodes(p, ask)
	}
	if e.tallies == nil {
		e.tallies = map[tallyKey]nodeTally{}
	}
	if _, ok := e.tallies[key]; !ok {
		e.tallies[key] = e.tallyNodes(p, ask)
	}
	return e.tallies[key]
}

func (e *Explainer) tallyNodes(p *index.Partition, ask *state.Ask) (c nodeTally) {
	nodes, opportunistic := p.Nodes, ask.Placement.GetOpportunistic()
	if ask.Grows != nil {
		nodes = []*state.Node{ask.Grows.Node}
	}
	for _, node := range nodes {
		if node != nil && node.Maintenance != "" && node.DrainedBy == "" { // it may well be switched off
			c.noteWindow(ask, node, e.State.WindowOn(node))
		}
		if node == nil || !node.Running() {
			continue
		}
		c.nodes++
		if node.Drained() {
			c.drained++
			continue
		}
		if !node.Open() {
			c.unhealthy++
			continue
		}
		free, room := node.Free(), rules.RoomFor(ask, node)
		if opportunistic {
			free = free.Beyond(node.Opportunistic)
			if node.Unstarted < rules.NodeQueueLength {
				free = free.Max(node.Capacity.Beyond(node.Masters))
			}
			room = free
		}
		refusal := e.Filter.Refuses(ask, node)
		if refusal == rules.RunsIntoWindow {
			c.noteWindow(ask, node, e.Filter.WindowInTheWay(ask, node, 0))
		}
		if refusal == rules.Accepted && ask.Size.Within(&node.Capacity) {
			c.besideMasters, c.masters = c.besideMasters+ask.Size.Copies(node.Capacity.Minus(node.Masters)), c.masters.Plus(node.Masters)
		}
		switch place := ask.Size.Lacking(free); {
		case refusal != rules.Accepted:
			c.refused[refusal]++
		case place >= 0:
			c.lacking[place]++
			c.mostFree[place] = max(c.mostFree[place], free[place])
		case ask.Grows == nil && !rules.TakesContainers(node):
			c.full++
		case !ask.Size.Within(&room):
			c.reserved++
		default:
			c.fit++
			c.places += min(ask.Size.Copies(room), rules.MaxNodeContainers-len(node.Containers))
		}
	}
	return c
}

func (e *Explainer) explainRoom(p *index.Partition, ask *state.Ask) explanation {
	c, names := e.tallyOf(p, ask), e.State.Resources
	if c.window != nil && max(c.besideMasters, c.places) < ask.PerGrant() {
		return e.explainWindow(ask, c.window)
	}
	if c.nodes == 0 {
		return explanation{weftv1.Wait_NO_NODES, "no node is running in " + p.Title(), "start a node manager"}
	}
	if c.unhealthy+c.drained == c.nodes {
		return explanation{weftv1.Wait_NO_NODES, "no node is accepting containers: " + strings.Join(c.causes(names, ask), ", "), "see why with `weft node list`"}
	}
	if q := rules.MaxBelow(p.Leaf(ask), ask.Size); q != nil {
		x := explanation{weftv1.Wait_TOO_LARGE, rules.DescribeExcess(names, ask.Size, q.Max, "the maximum of "+q.Path), "ask for less, or raise the maximum"}
		if e.AboveLimits(p, ask) == "" {
			x.cause, x.reason = weftv1.Wait_QUEUE_MAX, x.reason+" while nodes are unhealthy or drained"
		}
		return x
	}
	enough := c.fit > 0 && (!ask.Gang() || c.places >= ask.PerGrant())
	if enough && ask.Gang() && len(ask.Placement.GetConstraints()) > 0 {
		if e.FindGang(p, ask, new(demand.Cache)) == nil {
			return explanation{weftv1.Wait_NO_ROOM, fmt.Sprintf("%d of %d nodes have room, but its constraints cannot be met there for all %d of the gang", c.fit, c.nodes, ask.PerGrant()), "wait for containers to end, or loosen the constraints"}
		}
	}
	if enough {
		return explanation{weftv1.Wait_NONE, fmt.Sprintf("%d of %d nodes fit, and it is about to be placed", c.fit, c.nodes), ""}
	}
	x := explanation{weftv1.Wait_NO_ROOM, fmt.Sprintf("%d of %d nodes fit", c.fit, c.nodes), "wait for containers to end, ask for less, or add nodes"}
	if ask.Gang() {
		x.reason = fmt.Sprintf("there is room for %d of the gang's %d containers; %s", c.places, ask.PerGrant(), x.reason)
	}
	if causes := c.causes(names, ask); len(causes) > 0 {
		x.reason += ": " + strings.Join(causes, ", ")
	}
	if ask.Placement.GetOpportunistic() && c.lacking != [len(c.lacking)]int{} {
		x.reason += "; every node that could hold it has a full queue"
	}
	if c.besideMasters < ask.PerGrant() && !c.masters.IsZero() && !ask.Master() {
		x.reason += fmt.Sprintf("; on the nodes that are large enough, masters hold room that it needs (%s)", names.Size(c.masters))
		x.remedy = "ask for less, add nodes, or end some applications"
	}
	if c.refused[rules.Blacklisted]+c.refused[rules.WrongAttributes]+c.refused[rules.TooFar]+c.refused[rules.BreaksConstraint] == c.nodes {
		x.remedy = "loosen its blacklist, attributes, strictness or constraints, or add nodes that meet them"
	}
	return x
}

func (c nodeTally) causes(names state.Resources, ask *state.Ask) (causes []string) {
	add := func(n int, one, many, rest string) {
		if n == 1 {
			causes = append(causes, "1 "+one+" "+rest)
		} else if n > 1 {
			causes = append(causes, fmt.Sprintf("%d %s %s", n, many, rest))
		}
	}
	for place := range names.Len() {
		add(c.lacking[place], "lacks", "lack", fmt.Sprintf("%s (most free %s, asked %s)", names.Name(place), names.Amount(c.mostFree, place), names.Amount(ask.Size, place)))
	}
	add(c.unhealthy, "is", "are", "unhealthy")
	add(c.drained, "is", "are", "drained")
	if c.window != nil {
		add(c.refused[rules.RunsIntoWindow], "has", "have", fmt.Sprintf("%s from %s, which it would run into", c.window.Title(), state.Date(c.window.Start)))
	} else {
		add(c.refused[rules.RunsIntoWindow], "is", "are", "too small")
	}
	add(c.refused[rules.Shunned], "has", "have", "just failed to run its containers")
	add(c.refused[rules.HasSuspect], "runs", "run", "another task that was also on nodes that went down, and the two are kept apart for up to "+rules.IsolationTime.String())
	add(c.reserved, "is", "are", "reserved for other asks")
	add(c.full, "has", "have", fmt.Sprintf("%d containers already", rules.MaxNodeContainers))
	add(c.refused[rules.Blacklisted], "is", "are", "blacklisted")
	add(c.refused[rules.WrongAttributes], "does", "do", "not have "+rules.DescribeAttributes(ask.Placement.GetAttributes()))
	add(c.refused[rules.TooFar], "is", "are", "outside the hosts and racks that it requires")
	add(c.refused[rules.CrowdsOutTasks], "has", "have", "so many masters that another would leave no room for a task")
	add(c.refused[rules.BreaksConstraint], "breaks", "break", "its constraints")
	return causes
}
