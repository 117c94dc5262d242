package client

import (
	"context"
	"maps"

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
			attributes := map[string]string{} // never null in JSON
			maps.Copy(attributes, n.GetAttributes())
			nodes = append(nodes, Node{
				Name: ids.Node(n.GetName()), Rack: n.GetRack(), State: status.Node(n.GetState().String()),
				Capacity: resource.FromProto(n.GetCapacity()), Used: resource.FromProto(n.GetUsed()),
				Containers: int(n.GetContainers()), Partition: n.GetPartition(), Attributes: attributes,
				Reserved: resource.FromProto(n.GetReserved()), Opportunistic: resource.FromProto(n.GetOpportunistic()),
			})
		}
		if page = reply.GetNextPage(); !reply.GetMore() {
			return nodes, nil
		}
	}
}
