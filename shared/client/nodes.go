package client

import (
	"context"
	"maps"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Node is a report on a node.
type Node struct {
	Name       ids.Node      `json:"name"`
	Rack       string        `json:"rack"`
	State      status.Node   `json:"state"`
	Capacity   resource.Size `json:"capacity"`
	Used       resource.Size `json:"used"` // by guaranteed containers
	Containers int           `json:"containers"`

	Partition     string            `json:"partition"` // empty if it has none
	Attributes    map[string]string `json:"attributes"`
	Reserved      resource.Size     `json:"reserved"`      // held for asks
	Opportunistic resource.Size     `json:"opportunistic"` // running or queued

	Host            string        `json:"host"`
	Version         string        `json:"version"`       // of Weft; empty if its manager has not said
	Reason          string        `json:"reason"`        // why it is unhealthy, or who drained it
	ClockSkewMillis int64         `json:"clock_skew_ms"` // how far its clock is ahead
	GraceMillis     *int64        `json:"grace_ms"`      // what a drain's timeout leaves its containers
	Settings        *NodeSettings `json:"settings"`      // nil if admins have set nothing
	Window          *Window       `json:"window"`        // the maintenance window that it is in, or else its next, or nil

	DrainedBy      ids.User    `json:"drained_by"`      // the admin who drained it, until it is resumed
	CoolingDown    bool        `json:"cooling_down"`    // after failed launches
	ManagerState   status.Node `json:"manager_state"`   // RUNNING, LOST or SHUTDOWN, which a drain hides in State
	LostContainers int         `json:"lost_containers"` // how many it had when it was lost or shut down
}

// NodeDetail is a report on a node, with its containers.
type NodeDetail struct {
	Node
	ContainerIDs []ids.Container `json:"container_ids"`
}

// NodeSettings take the place of what a node registers with. What they leave out stays the node's own.
type NodeSettings struct {
	Capacity          resource.Size     `json:"capacity"` // memory or vcores of 0 are left out
	Partition         *string           `json:"partition,omitempty"`
	Attributes        map[string]string `json:"attributes,omitempty"`
	RemovedAttributes []string          `json:"removed_attributes,omitempty"`
}

// Nodes returns every node, in the order in which they first registered.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	nodes := []Node{}
	for page := ""; ; {
		var reply weftv1.ListNodesReply
		if err := c.conn.Call(ctx, "node-list", &weftv1.ListNodesRequest{Page: page}, &reply); err != nil {
			return nil, err
		}
		for _, n := range reply.GetNodes() {
			nodes = append(nodes, nodeFromProto(n))
		}
		page = reply.GetNextPage()
		if !reply.GetMore() {
			return nodes, nil
		}
	}
}

func nodeFromProto(n *weftv1.Node) Node {
	node := Node{
		Name: ids.Node(n.GetName()), Rack: n.GetRack(), State: status.Node(n.GetState().String()),
		Capacity: resource.FromProto(n.GetCapacity()), Used: resource.FromProto(n.GetUsed()),
		Containers: int(n.GetContainers()), Partition: n.GetPartition(), Attributes: maps.Collect(maps.All(n.GetAttributes())), // never null in JSON
		Reserved: resource.FromProto(n.GetReserved()), Opportunistic: resource.FromProto(n.GetOpportunistic()),
		Host: n.GetHost(), Version: n.GetVersion(), Reason: n.GetReason(), ClockSkewMillis: n.GetClockSkewMs(),
		DrainedBy: ids.User(n.GetDrainedBy()), CoolingDown: n.GetCoolingDown(),
		ManagerState: status.Node(n.GetManagerState().String()), LostContainers: int(n.GetLostContainers()),
	}
	if n != nil {
		node.GraceMillis = n.GraceMs
	}
	if w := n.GetWindow(); w != nil {
		node.Window = new(windowFromProto(w))
	}
	if s := n.GetSettings(); s != nil {
		node.Settings = &NodeSettings{resource.FromProto(s.GetCapacity()), s.Partition, s.GetAttributes(), s.GetRemovedAttributes()}
	}
	return node
}

// Node returns one node.
func (c *Client) Node(ctx context.Context, name ids.Node) (*NodeDetail, error) {
	return c.showNode(ctx, name, 0)
}

// WaitDrained returns a node once it is not DECOMMISSIONING: it is empty, or it was resumed.
func (c *Client) WaitDrained(ctx context.Context, name ids.Node) (*NodeDetail, error) {
	var poll rpc.Poll
	for {
		node, err := c.showNode(ctx, name, poll.Wait(false))
		if err != nil || node.State != status.NodeDecommissioning && (node.State == status.NodeRunning || node.State == status.NodeUnhealthy || node.Containers == 0) {
			return node, err
		}
	}
}

func (c *Client) showNode(ctx context.Context, name ids.Node, wait time.Duration) (*NodeDetail, error) {
	var reply weftv1.ShowNodeReply
	if err := c.conn.Call(ctx, "node-show", &weftv1.ShowNodeRequest{Node: string(name), WaitMs: rpc.Millis(wait)}, &reply); err != nil {
		return nil, err
	}
	node := &NodeDetail{nodeFromProto(reply.GetNode()), []ids.Container{}}
	for _, text := range reply.GetContainerIds() {
		id, err := ids.ParseContainer(text)
		if err != nil {
			return nil, err
		}
		node.ContainerIDs = append(node.ContainerIDs, id)
	}
	return node, nil
}

// DrainNode makes a node take no containers until it is resumed. With a timeout, those that are left then
// are ended; with nil, any earlier timeout stands. It is for admins.
func (c *Client) DrainNode(ctx context.Context, name ids.Node, timeout *time.Duration) error {
	return c.DrainNodeFor(ctx, name, "", timeout)
}

// DrainNodeFor is [Client.DrainNode] with a reason, which reports show. If that is empty, any earlier one stands.
func (c *Client) DrainNodeFor(ctx context.Context, name ids.Node, reason string, timeout *time.Duration) error {
	request := &weftv1.DrainNodeRequest{Node: string(name), Reason: reason}
	if timeout != nil {
		request.TimeoutMs = new(timeout.Milliseconds())
	}
	return c.conn.Call(ctx, "node-drain", request, &weftv1.Reply{})
}

// DrainNodeWithoutTimeout is [Client.DrainNodeFor], but removes any earlier timeout, so that the containers may finish.
func (c *Client) DrainNodeWithoutTimeout(ctx context.Context, name ids.Node, reason string) error {
	return c.conn.Call(ctx, "node-drain", &weftv1.DrainNodeRequest{Node: string(name), Reason: reason, NoTimeout: true}, &weftv1.Reply{})
}

// ResumeNode ends a node's drain, and its cool-down after failed launches. It is for admins.
func (c *Client) ResumeNode(ctx context.Context, name ids.Node) error {
	return c.conn.Call(ctx, "node-resume", &weftv1.ResumeNodeRequest{Node: string(name)}, &weftv1.Reply{})
}

// SetNode lays settings over a node's earlier ones, or with reset replaces those. It is for admins.
func (c *Client) SetNode(ctx context.Context, name ids.Node, s NodeSettings, reset bool) error {
	return c.conn.Call(ctx, "node-set", &weftv1.SetNodeRequest{Node: string(name), Clear: reset, Settings: &weftv1.NodeSettings{
		Capacity: s.Capacity.Proto(), Partition: s.Partition, Attributes: s.Attributes, RemovedAttributes: s.RemovedAttributes,
	}}, &weftv1.Reply{})
}
