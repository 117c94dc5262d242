package servicetest

import (
	"slices"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/ids"
)

// The fields of a submission that say what its master is.
const (
	Unmanaged = `"unmanaged": true`
	Managed   = `"master": {"launch": {"command": ["master"]}}`
)

// User speaks for a user.
type User struct{ *Caller }

// User returns one of any name.
func (c *Cluster) User(name ids.User) User { return User{dial(c, bus.Client, ids.Token(name))} }

// Submit submits an application with these fields, and returns its first attempt.
func (u User) Submit(fields string) ids.Attempt {
	u.t.Helper()
	reply := Get[weftv1.SubmitReply](u.Caller, "submit", `{"submission_id": %q, %s}`, uuid.NewString(), fields)
	app, err := ids.ParseApp(reply.GetApplicationId())
	must(u.t, err)
	return ids.Attempt{App: app, Number: 1}
}

// App returns the report on an application.
func (u User) App(id ids.App) *weftv1.Application {
	u.t.Helper()
	return Get[weftv1.ShowAppReply](u.Caller, "app-show", `{"application_id": "%s"}`, id).GetApplication()
}

// Node returns the report on a node.
func (u User) Node(name ids.Node) *weftv1.Node {
	u.t.Helper()
	return Get[weftv1.ShowNodeReply](u.Caller, "node-show", `{"node": %q}`, name).GetNode()
}

// AwaitLaunch returns the container of an attempt's master, once that is on a node.
func (u User) AwaitLaunch(id ids.Attempt) (container string) {
	u.t.Helper()
	waittest.Until(u.t, id.String()+" is launched", func() bool {
		return slices.ContainsFunc(u.App(id.App).GetAttempts(), func(a *weftv1.Attempt) bool {
			container = a.GetMasterContainerId()
			return a.GetId() == id.String() && a.GetState() == weftv1.AttemptState_LAUNCHED
		})
	})
	return container
}

// Master speaks for an attempt's master.
type Master struct {
	*Caller
	ids.Attempt
	Cursor string // after the updates that [Master.Updates] has returned
}

// Master returns that of any attempt.
func (c *Cluster) Master(id ids.Attempt) *Master {
	return &Master{Caller: dial(c, bus.Master, id.String()), Attempt: id}
}

// RegisteredMaster submits an unmanaged application, and registers as its master.
func (c *Cluster) RegisteredMaster(u User) *Master {
	c.t.Helper()
	m := c.Master(u.Submit(Unmanaged))
	m.Cursor = m.Register().GetCursor()
	return m
}

// Register returns the first page of what the application has.
func (m *Master) Register() *weftv1.RegisterReply {
	m.t.Helper()
	return Get[weftv1.RegisterReply](m.Caller, "register", "{}")
}

// Allocate ends the test if the request is refused.
func (m *Master) Allocate(format string, args ...any) *weftv1.AllocateReply {
	m.t.Helper()
	return Get[weftv1.AllocateReply](m.Caller, "allocate", format, args...)
}

// Checkpoint commits one at the master's cursor.
func (m *Master) Checkpoint(serial uint64, data []byte) {
	m.t.Helper()
	commit := &weftv1.Commit{Cursor: m.Cursor, Serial: serial, Checkpoint: data}
	must(m.t, m.Call("allocate", &weftv1.AllocateRequest{Commit: commit}, new(weftv1.Reply)))
}

// Updates waits for at least n more, and commits none.
func (m *Master) Updates(n int) (updates []*weftv1.Update) {
	m.t.Helper()
	for len(updates) < n {
		reply := m.Allocate(`{"cursor": %q, "manual_commit": true, "wait_ms": 60000}`, m.Cursor)
		updates, m.Cursor = append(updates, reply.GetUpdates()...), reply.GetCursor()
	}
	return updates
}

// Grant asks for one container with these fields, and returns its id.
func (m *Master) Grant(ask int, fields string) string {
	m.t.Helper()
	m.Allocate(`{"skip_updates": true, "asks": [{"id": %d, "count": 1, %s}]}`, ask, fields)
	for {
		for _, update := range m.Updates(1) {
			if update.GetGranted().GetAskId() == int64(ask) {
				return update.GetGranted().GetId()
			}
		}
	}
}

// Node speaks for a node's manager. It runs nothing, and sends no heartbeats by itself.
type Node struct {
	*Caller
	Name         ids.Node
	Registration *weftv1.RegisterNodeRequest // the last that was sent
	Session      uint64

	pushes *nats.Subscription
}

// Node returns one of 8 GiB and 8 vcores, which has not registered.
func (c *Cluster) Node(name ids.Node) *Node {
	c.t.Helper()
	n := &Node{Caller: dial(c, bus.Node, ids.Token(name)), Name: name, Registration: &weftv1.RegisterNodeRequest{
		MachineId: uuid.NewString(), Host: string(name) + ".test", Capacity: &weftv1.Resources{MemoryMib: 8 << 10, Vcores: 8},
	}}
	var err error
	n.pushes, err = n.Conn.SubscribeSync(bus.PushSubject(name))
	must(c.t, err)
	return n
}

// RegisteredNode returns one that has joined the cluster.
func (c *Cluster) RegisteredNode(name ids.Node, changes ...func(*weftv1.RegisterNodeRequest)) *Node {
	c.t.Helper()
	n := c.Node(name)
	for _, change := range changes {
		change(n.Registration)
	}
	must(c.t, n.Register())
	return n
}

// Register registers under the next incarnation.
func (n *Node) Register() error {
	n.Registration.Incarnation++
	var reply weftv1.RegisterNodeReply
	err := n.Call("register", n.Registration, &reply)
	if err == nil {
		n.Session = reply.GetSession()
	}
	return err
}

// Exit reports the end of a container.
func (n *Node) Exit(container string, status int32) {
	n.t.Helper()
	n.Must("report", `{"session": %d, "exits": [{"container_id": %q, "exit_status": %d}]}`, n.Session, container, status)
}

// Push waits for the next message from the tracker.
func (n *Node) Push() *weftv1.Push {
	n.t.Helper()
	msg, err := n.pushes.NextMsg(Patience)
	must(n.t, err)
	push := new(weftv1.Push)
	must(n.t, proto.Unmarshal(msg.Data, push))
	return push
}

// Order waits for the next order about a container, and passes over those before it.
func (n *Node) Order(container string) *weftv1.Order {
	n.t.Helper()
	for {
		for _, order := range n.Push().GetOrders() {
			if order.GetContainerId() == container {
				return order
			}
		}
	}
}

// Stop waits for the order to stop a container, and reports that it was carried out.
func (n *Node) Stop(container string) {
	n.t.Helper()
	for order := n.Order(container); order.GetStart() != nil || order.GetResize() != nil; {
		order = n.Order(container)
	}
	n.Must("report", `{"session": %d, "exits": [{"container_id": %q, "exit_status": 143, "stopped": true}]}`, n.Session, container)
}
