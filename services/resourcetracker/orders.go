package resourcetracker

import (
	"cmp"
	"context"
	"maps"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// fullOrders is the size in bytes at which a push or a sync takes no further order.
const fullOrders = 512 << 10

// order returns what a node should be told about a container that has been started.
func order(s *state.State, c *state.Container) *weftv1.Order {
	o := &weftv1.Order{ContainerId: c.ID().String()}
	if c.Phase == state.PhaseStarted {
		o.Start = start(s, c.Node, c.Ask, c.Index, c.Size(), c.Launch)
		if c.Version > 0 {
			o.Start.SuccessorGroup = 0
		}
	}
	return o
}

// successorOrder returns what a node should be told about one of a queue.
func successorOrder(s *state.State, q *state.SuccessorQueue, next *state.Successor) *weftv1.Order {
	o := &weftv1.Order{ContainerId: next.ID().String(), Recall: q.Recalled}
	if !q.Recalled {
		o.Successor = start(s, q.Node, next.Ask, next.Index, next.Ask.Size, next.Ask.Launch)
	}
	return o
}

func start(s *state.State, node *state.Node, ask *state.Ask, index int32, size state.Vector, launch *weftv1.Launch) *weftv1.Start {
	if len(ask.Instances) > 0 {
		launch = withInstance(launch, ask.Instances[index])
	}
	if limit := state.Sooner(ask.TimeLimit, state.Millis(launch.GetTimeoutMs())).Milliseconds(); limit != launch.GetTimeoutMs() {
		launch = proto.CloneOf(launch)
		launch.TimeoutMs = &limit
	}
	if launch.GetPort() && !node.GivesPorts() { // it would pass over the field, and start the program without one
		launch = &weftv1.Launch{Command: []string{"/bin/sh", "-c", "echo 'weft: this node is too old to give a port; upgrade its manager' >&2; exit 1"}}
	}
	var rendezvous *weftv1.Rendezvous
	if ask.HasRendezvous() {
		rendezvous = cmp.Or(ask.Rendezvous, &weftv1.Rendezvous{})
	}
	return &weftv1.Start{
		User: string(ask.App.User), Master: ask.Master(), AskId: ask.PublicID(), AskIndex: index,
		Resources: s.Resources.Proto(size), Launch: launch, SuccessorGroup: uint64(ask.SuccessorGroup()), Rendezvous: rendezvous,
		ShareMemory: ask.App.Batch.GetBatch().GetMpi() || ask.App.Batch.GetBatch().GetShareMemory(), Restarts: ask.RestartsOf(index),
	}
}

func resize(s *state.State, c *state.Container) *weftv1.Order {
	return &weftv1.Order{ContainerId: c.ID().String(), Resize: s.Resources.Proto(c.Size())}
}

// withInstance lays a container's instance over its ask's launch.
func withInstance(launch *weftv1.Launch, instance *weftv1.Instance) *weftv1.Launch {
	launch = proto.CloneOf(launch)
	if len(instance.GetCommand()) > 0 {
		launch.Command = instance.GetCommand()
	}
	if instance.GetCwd() != "" {
		launch.Cwd = instance.Cwd
	}
	if len(instance.GetOutputs()) > 0 {
		launch.Outputs = instance.GetOutputs()
	}
	if launch.Env == nil {
		launch.Env = map[string]string{}
	}
	maps.Copy(launch.Env, instance.GetEnv())
	return launch
}

// pushes gathers the orders of one batch. Only the follower's goroutine uses it.
type pushes struct {
	all  []*push
	last map[*state.Node]*push
}

type push struct {
	node    ids.Node
	message *weftv1.Push
	bytes   int
}

// add takes the orders that have just raised the node's position.
func (p *pushes) add(node *state.Node, orders ...*weftv1.Order) {
	last := p.last[node]
	if last == nil || last.bytes >= fullOrders || state.Session(last.message.GetSession()) != node.Session {
		if p.last == nil {
			p.last = map[*state.Node]*push{}
		}
		last = &push{node: node.Name, message: &weftv1.Push{Session: uint64(node.Session), Previous: node.Orders - uint64(len(orders))}}
		p.all, p.last[node] = append(p.all, last), last
	}
	last.message.Orders = append(last.message.Orders, orders...)
	for _, o := range orders {
		last.bytes += proto.Size(o)
	}
}

// addSync asks a node to sync, after the orders so far.
func (p *pushes) addSync(node *state.Node) {
	p.all = append(p.all, &push{node: node.Name, message: &weftv1.Push{Session: uint64(node.Session), Previous: node.Orders, Sync: true}})
	delete(p.last, node)
}

func (t *Tracker) flush(*state.State, journal.Position, int) {
	for _, p := range t.pushes.all {
		t.send(p.node, p.message)
	}
	t.pushes = pushes{}
}

// announce tells each node the new term and its position, so that one that missed orders syncs at once.
func (t *Tracker) announce(s *state.State) {
	for _, node := range s.Nodes {
		if node.Running() {
			t.send(node.Name, &weftv1.Push{Session: uint64(node.Session), Previous: node.Orders})
		}
	}
}

func (t *Tracker) send(node ids.Node, message *weftv1.Push) {
	message.Term = t.term.Load()
	data, err := proto.Marshal(message)
	if err == nil {
		err = t.edge.Publish(bus.PushSubject(node), data)
	}
	if err != nil {
		t.log.Debug("a push was lost, which the node's heartbeats will show", zap.String("node", string(node)), zap.Error(err))
	}
}

func (t *Tracker) sync(ctx context.Context, name ids.Node, r *weftv1.SyncRequest) (proto.Message, error) {
	stopping := map[ids.Container]bool{} // has every container that the node holds
	hold := func(told bool) func(string) error {
		return func(text string) error {
			id, err := check.ID("", text, ids.ParseContainer)
			stopping[id] = told
			return err
		}
	}
	if err := check.Each("containers", r.GetContainers(), hold(false)); err != nil {
		return nil, err
	}
	if err := check.Each("stopping", r.GetStopping(), hold(true)); err != nil {
		return nil, err
	}
	var apps []ids.App
	if err := check.Each("applications", r.GetApplications(), func(text string) error {
		id, err := check.ID("", text, ids.ParseApp)
		apps = append(apps, id)
		return err
	}); err != nil {
		return nil, err
	}
	reply := &weftv1.SyncReply{Term: t.term.Load()}
	return reply, t.journal.ReadFresh(ctx, func(s *state.State) error {
		node, err := s.NodeIn(name, state.Session(r.GetSession()))
		if err == nil {
			reply.Position, reply.EndedApplications = node.Orders, ended(s, apps)
			reply.Orders, reply.More = difference(s, node, stopping)
		}
		return err
	})
}

// ended returns those of some applications that have ended, or that the state no longer has.
func ended(s *state.State, apps []ids.App) (names []string) {
	for _, id := range apps {
		if app, err := s.App("", id); err != nil || app.Ended() {
			names = append(names, id.String())
		}
	}
	return names
}

// difference returns the orders that bring a node to the state. Stops and resizes come first, since they free room.
func difference(s *state.State, node *state.Node, stopping map[ids.Container]bool) (orders []*weftv1.Order, more bool) {
	for id, told := range stopping {
		if c := s.Container(id); !told && (c == nil || c.Node != node) && s.Successor(node, id) == nil {
			orders = append(orders, &weftv1.Order{ContainerId: id.String()})
		}
	}
	for _, c := range node.Containers {
		switch told, held := stopping[c.ID()]; {
		case told:
		case c.Phase == state.PhaseStopping:
			orders = append(orders, order(s, c))
		case held && c.Phase == state.PhaseStarted && c.Version > 0: // a node does not say what size it has
			orders = append(orders, resize(s, c))
		}
	}
	bytes := 0
	for _, c := range node.Containers {
		if _, held := stopping[c.ID()]; c.Phase == state.PhaseStarted && !held {
			if bytes >= fullOrders {
				return orders, true
			}
			orders = append(orders, order(s, c))
			bytes += proto.Size(orders[len(orders)-1])
		}
	}
	for _, q := range node.SuccessorQueues {
		for _, next := range q.Successors {
			if told, held := stopping[next.ID()]; told || held && !q.Recalled {
				continue
			}
			if bytes >= fullOrders && !q.Recalled { // a node ignores the recall of one that has started, so that is never more to come
				return orders, true
			}
			orders = append(orders, successorOrder(s, q, next))
			bytes += proto.Size(orders[len(orders)-1])
		}
	}
	return orders, false
}
