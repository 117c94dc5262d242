package preempt

import (
	"iter"
	"slices"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/rules"
	"github.com/weftrm/weft/services/scheduler/internal/engine/share"
)

// choices is how many nodes that would do are compared.
const choices = 16

// request is an ask that cannot be placed.
type request struct {
	Ask          *state.Ask
	Leaf         *share.Queue
	Tree         *share.Tree
	Filter       *rules.Filter
	Fair         bool                  // take back up to the fair share, and not only the minimum
	Shared       bool                  // the partition lends room, which any of its own asks may take back
	Deadlock     bool                  // take only the masters of newer applications that have no task either, whatever their queue
	LostDeadlock bool                  // it is for a master whose last was preempted for an older application to break a deadlock
	Nodes        iter.Seq[*state.Node] // where to look
	PutBack      func(*state.App) bool
	SparedForNow func() // is told when only past use keeps the ask from some room
}

// Plan is room for the next grant to an ask.
type Plan struct {
	Ask       *state.Ask
	Nodes     []*state.Node // one for each container
	Victims   []*state.Container
	Displaced []*state.Reservation
}

type planner struct {
	request
	gain  state.Vector // all that the ask would get
	owed  bool
	taken map[*share.Queue]state.Vector // by the victims so far

	// takenMasters is the masters among those. It is nil unless the ask is a master that needs another's place under a limit.
	takenMasters map[*share.Queue]state.Vector
}

// makePlan returns a plan, if there is one.
func makePlan(r request) (Plan, bool) {
	p := &planner{request: r, gain: r.Ask.Size.Times(r.Ask.PerGrant())}
	promised := r.Leaf.Usage().Promised
	if block := rules.OwnLimit(r.Leaf, r.Ask, p.gain.Plus(promised)); block.Blocked() {
		if block.Queue == r.Leaf || !promised.IsZero() {
			return Plan{}, false
		}
		// Other queues' masters have used up a limit above. Only a guarantee is worth ending one of them.
		p.Fair, p.takenMasters = false, map[*share.Queue]state.Vector{}
	}
	p.owed = !r.Deadlock && p.starved()
	if !p.owed && !r.Shared && !r.Deadlock {
		return Plan{}, false
	}
	p.taken = map[*share.Queue]state.Vector{}
	if r.Ask.PerGrant() > 1 {
		return p.gang()
	}
	return p.single()
}

func (p *planner) single() (plan Plan, found bool) {
	var best []candidate
	compared := 0
	for node := range p.Nodes {
		if found && masters(best) == 0 && p.isHost(plan.Nodes[0]) && !p.isHost(node) {
			break // its hosts come first, and one of them will do
		}
		refusal := p.Filter.Refuses(p.Ask, node)
		if refusal != rules.Accepted && (refusal != rules.CrowdsOutTasks || p.takenMasters == nil) {
			continue
		}
		picked, ok := p.onNode(node, 1, 1, p.candidates(node))
		if !ok || !p.owed && len(picked) == 0 {
			continue
		}
		staying := node.Masters.Minus(p.takenMasters[p.Tree.Root])
		p.count(picked, -1)
		if refusal == rules.CrowdsOutTasks && p.Filter.CrowdsOutTasks(p.Ask, node, staying) {
			continue
		}
		if !found || compare(picked, best) < 0 {
			plan.Nodes, best, found = []*state.Node{node}, picked, true
		}
		// A master is the last resort, so while the best plan has one, the search goes on.
		compared++
		if compared >= choices && masters(best) == 0 {
			break
		}
	}
	return plan.with(best), found
}

func (p *planner) isHost(node *state.Node) bool {
	return slices.Contains(p.Ask.Hosts, string(node.Name))
}

// gang fills room that is free or leaving first, then takes tasks, and only then masters.
func (p *planner) gang() (plan Plan, found bool) {
	var nodes []*state.Node
	members, picks := map[*state.Node]int{}, map[*state.Node][]candidate{}
	defer func() {
		for _, node := range plan.Nodes {
			p.Filter.Assume(p.Ask, node, -1)
		}
	}()
	for _, may := range []func(candidate) bool{func(candidate) bool { return false }, func(h candidate) bool { return !h.master() }, func(candidate) bool { return true }} {
		for node := range p.Nodes {
			candidates := slices.DeleteFunc(p.candidates(node), func(h candidate) bool { return !may(h) && !slices.Contains(picks[node], h) })
			for len(plan.Nodes) < p.Ask.PerGrant() && p.Filter.Refuses(p.Ask, node) == rules.Accepted {
				p.count(picks[node], -1)
				picked, ok := p.onNode(node, members[node]+1, len(plan.Nodes)+1, candidates)
				if !ok {
					p.count(picks[node], 1)
					break
				}
				members[node]++
				if members[node] == 1 {
					nodes = append(nodes, node)
				}
				picks[node], plan.Nodes = picked, append(plan.Nodes, node)
				p.Filter.Assume(p.Ask, node, 1)
			}
			if len(plan.Nodes) == p.Ask.PerGrant() {
				for _, node := range nodes {
					plan = plan.with(picks[node])
				}
				return plan, p.owed || len(plan.Victims) > 0
			}
		}
	}
	return plan, false
}

func (plan Plan) with(picked []candidate) Plan {
	for _, h := range picked {
		if h.container != nil {
			plan.Victims = append(plan.Victims, h.container)
		} else {
			plan.Displaced = append(plan.Displaced, h.reservation)
		}
	}
	return plan
}

// onNode picks what to take so that a node holds some members, when the plan has all members so far.
// If it succeeds, what it picked is counted as taken.
func (p *planner) onNode(node *state.Node, members, all int, candidates []candidate) ([]candidate, bool) {
	if !node.Open() || len(node.Containers)+members > rules.MaxNodeContainers {
		return nil, false
	}
	for range 2 {
		picked, ok := p.pick(node, members, all, candidates)
		if !ok || !p.takesTooMuch(picked) {
			return picked, ok
		}
		p.count(picked, -1)
		candidates = largestFirst(candidates, node)
	}
	return nil, false
}

// pick takes candidates in order until there is room, and counts them as taken.
func (p *planner) pick(node *state.Node, members, all int, candidates []candidate) (picked []candidate, ok bool) {
	lack := p.Ask.Size.Times(members).Plus(node.Used).Plus(node.Reserved).Minus(node.Leaving).Minus(node.Capacity)
	for _, r := range node.Reservations {
		if r.Ask == p.Ask && !r.Promised {
			lack = lack.Minus(r.Ask.Size)
		}
	}
	for i, amount := range p.Ask.Size {
		if amount == 0 {
			lack[i] = 0
		}
	}
	for _, h := range candidates {
		if (h.size.Overlaps(lack) || p.lowersExcess(h, all)) && p.allowed(h) && !p.needsTags(node, picked, h) {
			picked, lack = append(picked, h), lack.Minus(h.size)
			p.count(picked[len(picked)-1:], 1)
		}
	}
	enough := func() bool { return lack.Lacking(state.Vector{}) < 0 && p.withinMaximums(all) }
	if !enough() {
		p.count(picked, -1)
		return nil, false
	}
	// A large victim that was picked late may make earlier ones needless.
	for i := range slices.Backward(picked) {
		p.count(picked[i:i+1], -1)
		lack = lack.Plus(picked[i].size)
		if enough() {
			picked = slices.Delete(picked, i, i+1)
		} else {
			p.count(picked[i:i+1], 1)
			lack = lack.Minus(picked[i].size)
		}
	}
	return picked, true
}

// needsTags reports whether the ask's affinity to a node would end with a candidate, once those picked have gone.
func (p *planner) needsTags(node *state.Node, picked []candidate, h candidate) bool {
	if len(p.Ask.Placement.GetConstraints()) == 0 {
		return false
	}
	for _, gone := range append(slices.Clip(picked), h) {
		if c := gone.container; c != nil {
			p.Filter.Assume(c.Ask, node, -1)
			defer p.Filter.Assume(c.Ask, node, 1)
		}
	}
	return p.Filter.Refuses(p.Ask, node) != rules.Accepted
}

// hasOnlyMaster reports whether an application waits for containers, and has none but its master's.
func hasOnlyMaster(app *state.App) bool { return app.Pending > 0 && app.Running == 0 }

func (p *planner) allowed(h candidate) bool {
	if c := h.container; p.Deadlock {
		// Age decides, so that the oldest application always finishes.
		return c == nil || h.master() && hasOnlyMaster(c.App()) && c.App().Arrival > p.Ask.App.Arrival && !protected(c.App().Queue)
	}
	if c := h.container; p.LostDeadlock && c != nil && c.App().Arrival < p.Ask.App.Arrival {
		return false // that one could be kept out again, and would take the room back
	}
	if c := h.container; c != nil && (protected(c.App().Queue) || borrows(c)) {
		return !protected(c.App().Queue)
	}
	if h.master() && !h.container.App().KeepContainers && h.container.App().Running > 0 && !p.guaranteedAgainst(h.leaf) {
		return false // its tasks would go too, and leave its queue owed the room
	}
	return p.mayTake(h.leaf, h.size, h.container == nil)
}

// excess returns by how much a queue above the asker would be past its maximum, with this many members.
func (p *planner) excess(q *share.Queue, members int) state.Vector {
	return afterPreemption(q).Minus(p.taken[q]).Plus(p.Ask.Size.Times(members)).Beyond(q.Max)
}

func (p *planner) pastMasters(q *share.Queue) bool {
	return p.takenMasters != nil && rules.ExceedsMasterLimit(q, q.Usage().Masters.Minus(p.takenMasters[q]), p.Ask.Size)
}

func (p *planner) withinMaximums(members int) bool {
	for q := p.Leaf; q != nil; q = q.Parent {
		if q.Capped && p.Ask.Size.Overlaps(p.excess(q, members)) || p.pastMasters(q) {
			return false
		}
	}
	return true
}

func (p *planner) lowersExcess(h candidate, members int) bool {
	for q := p.Leaf; q != nil && h.container != nil; q = q.Parent {
		if h.leaf.Within(q.Queue) && (q.Capped && h.size.Overlaps(p.excess(q, members)) || h.master() && p.pastMasters(q)) {
			return true
		}
	}
	return false
}

func (p *planner) count(candidates []candidate, sign int) {
	for _, h := range candidates {
		for q := h.leaf; q != nil && h.container != nil; q = q.Parent {
			change := state.Vector.Plus
			if sign < 0 {
				change = state.Vector.Minus
			}
			p.taken[q] = change(p.taken[q], h.size)
			if p.takenMasters != nil && h.master() {
				p.takenMasters[q] = change(p.takenMasters[q], h.size)
			}
		}
	}
}

// Needed reports whether a doomed container's room is still wanted by what is promised on its node.
func Needed(c *state.Container, tree *share.Tree) bool {
	node, size := c.Node, c.Size()
	for _, r := range node.Reservations {
		if !r.Promised {
			continue
		}
		wanted := size.Min(r.Ask.Size)
		if wanted.Overlaps(node.Used.Minus(node.Leaving).Plus(node.Promised).Plus(size).Beyond(node.Capacity)) {
			return true
		}
		for q := tree.Of(r.Ask.App.Queue); q != nil; q = q.Parent {
			masterLimit := c.Ask.Master() && r.Ask.Master() && rules.ExceedsMasterLimit(q, q.Usage().Masters, r.Ask.Size)
			if c.App().Queue.Within(q.Queue) && (masterLimit || q.Capped && wanted.Overlaps(afterPreemption(q).Plus(size).Beyond(q.Max))) {
				return true
			}
		}
	}
	return false
}
