package state

import (
	"fmt"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// NodeNumber is a node's place in State.Nodes.
type NodeNumber int32

// NodeSet has a bit for each node, by number.
type NodeSet []byte

// Has reports whether a node, which may be nil, is in the set.
func (s NodeSet) Has(n *Node) bool {
	return n != nil && int(n.Number/8) < len(s) && s[n.Number/8]&(1<<(n.Number%8)) != 0
}

func (s *NodeSet) add(n *Node) {
	*s = append(*s, make([]byte, max(int(n.Number/8)+1-len(*s), 0))...)
	(*s)[n.Number/8] |= 1 << (n.Number % 8)
}

// Session counts a node's registrations, so that a late request of an earlier one can be told.
type Session uint64

// Partition is the nodes with one label. Those with none are a partition too.
type Partition struct {
	Number   int
	Name     string
	Capacity Vector // what its queues share: see [Node.Shared]
	Whole    Vector // the capacity of its running nodes, open or not
	Open     int    // how many nodes take containers
}

// Title names the partition in a sentence.
func (p *Partition) Title() string {
	if p.Name == "" {
		return "the default partition"
	}
	return "the partition " + p.Name
}

// Partition returns the partition with this name, or nil if no node has ever been in it.
func (s *State) Partition(name string) *Partition {
	for _, p := range s.Partitions {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Node is a machine that has registered at some time.
type Node struct {
	Number      NodeNumber
	Name        ids.Node
	MachineID   string
	Incarnation uint64
	Host, Rack  string
	State       weftv1.NodeState_Value // RUNNING, LOST or SHUTDOWN; users see [Node.Status]
	Session     Session
	Orders      uint64 // orders given in this session: the node's position

	Crash          *journalpb.NodeCrash // set if it is lost, and one of its containers may be the cause
	LostContainers int32                // if it has left, how many it had then

	Condition
	Faults   int32         // how many launches in a row it has failed through its own fault
	FaultAt  time.Duration // when it last did
	Failures int32         // how many containers in a row have failed on it by themselves

	Own        Offer // what it registered with; the next three have its settings laid over that
	Partition  *Partition
	Attributes map[string]string
	Capacity   Vector

	Sums
	Containers      []*Container
	Reservations    []*Reservation
	FoldersOf       []*App            // the applications that have a folder on it, by number
	SuccessorQueues []*SuccessorQueue // by application
	FreedAt         time.Duration     // when it last gained room
	FreedFrom       time.Duration     // when the oldest container that gave it room then was granted
	LapsedAt        time.Duration     // when a reservation on it last lapsed, or 0

	InSpare   Vector // the opportunistic containers that have been started
	Unstarted int32  // the opportunistic containers that have not
	Queued    int32  // containers of either kind that wait for room on the node
}

// Node returns the node with this name, or nil.
func (s *State) Node(name ids.Node) *Node { return s.nodesByName[string(name)] }

// KnownNode is like [State.Node], with a NotFound error in place of nil.
func (s *State) KnownNode(name string) (*Node, error) {
	if node := s.nodesByName[name]; node != nil {
		return node, nil
	}
	return nil, apierr.New(apierr.NotFound, "node", "no node named %.80q has registered; `weft node list` shows those that have", name)
}

// NodeIn returns a node that is running in this session, or else a Stale error.
func (s *State) NodeIn(name ids.Node, session Session) (*Node, error) {
	switch node := s.Node(name); {
	case node == nil:
		return nil, apierr.New(apierr.Stale, "session", "node %s is not registered", name)
	case node.Session != session:
		return nil, apierr.New(apierr.Stale, "session", "is %d, and node %s is in session %d", session, name, node.Session)
	case !node.Running():
		return nil, apierr.New(apierr.Stale, "session", "has ended: node %s is %s", name, node.State)
	default:
		return node, nil
	}
}

// Running reports whether the node has a session. It may yet take no containers: see [Node.Open].
func (n *Node) Running() bool { return n.State == weftv1.NodeState_RUNNING }

// Occupied reports whether the node has any container or successor.
func (n *Node) Occupied() bool { return len(n.Containers)+len(n.SuccessorQueues) > 0 }

// Free returns the room that is left. It is never negative, even on a node that has shrunk.
func (n *Node) Free() Vector { return n.Capacity.Beyond(n.Used) }

func (s *State) nodeByNumber(number int32) (*Node, error) {
	if number < 0 || int(number) >= len(s.Nodes) {
		return nil, fmt.Errorf("node %d is unknown", number)
	}
	return s.Nodes[number], nil
}

func (s *State) addNode(name string) *Node {
	node := &Node{Number: NodeNumber(len(s.Nodes)), Name: ids.Node(name)}
	s.Nodes, s.nodesByName[name] = append(s.Nodes, node), node
	return node
}

func (s *State) registerNode(e *journalpb.NodeRegistered) Change {
	node := s.nodesByName[e.GetName()]
	if node == nil {
		node = s.addNode(e.GetName())
	}
	s.countNode(node, -1)
	node.MachineID, node.Incarnation, node.Host, node.Rack = e.GetMachineId(), e.GetIncarnation(), e.GetHost(), e.GetRack()
	node.State, node.Own, node.Orders = weftv1.NodeState_RUNNING, Offer{VectorOf(e.GetCapacity()), e.GetPartition(), e.GetAttributes()}, 0
	node.Problem, node.Aside, node.AsideUntil, node.Faults, node.Failures = e.GetProblem(), "", 0, 0, 0
	node.WeftVersion, node.Crash, node.LostContainers = e.GetWeftVersion(), nil, 0
	node.Session = max(node.Session+1, Session(s.Floor()))
	s.applySettings(node)
	s.countNode(node, 1)
	return Change{Node: node}
}

func (s *State) removeNode(e *journalpb.NodeLeft) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	s.countNode(node, -1)
	node.State, node.Crash, node.LostContainers = e.GetState(), e.GetCrash(), int32(len(node.Containers))
	node.dropFolders()
	return Change{Node: node}, nil
}

func (s *State) countNode(node *Node, sign int64) {
	if !node.Running() {
		return
	}
	shared := node.Shared()
	s.Capacity.add(&shared, sign)
	node.Partition.Capacity.add(&shared, sign)
	node.Partition.Whole.add(&node.Capacity, sign)
	if node.Open() {
		node.Partition.Open += int(sign)
	}
}

func (n *Node) freed(c *Container, now time.Duration) {
	if n.FreedAt != now || c.GrantedAt < n.FreedFrom {
		n.FreedAt, n.FreedFrom = now, c.GrantedAt
	}
}

func (n *Node) add(c *Container) {
	c.slot = int32(len(n.Containers))
	n.Containers = append(n.Containers, c)
}

func (n *Node) remove(c *Container) {
	last := len(n.Containers) - 1
	n.Containers[c.slot] = n.Containers[last]
	n.Containers[c.slot].slot = c.slot
	n.Containers[last] = nil
	n.Containers = n.Containers[:last]
}
