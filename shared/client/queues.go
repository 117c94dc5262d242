package client

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/resource"
)

// Queue is a report on a queue. Its sizes are about one partition, as that is now.
type Queue struct {
	Name          string        `json:"name"` // in full
	Leaf          bool          `json:"leaf"`
	Weight        float64       `json:"weight"`
	Draining      bool          `json:"draining"` // it has been removed, and stays until its applications end
	Min           resource.Size `json:"min"`
	Max           resource.Size `json:"max"`
	Used          resource.Size `json:"used"`    // by guaranteed containers
	Masters       resource.Size `json:"masters"` // the part of Used that masters have
	Reserved      resource.Size `json:"reserved"`
	Opportunistic resource.Size `json:"opportunistic"`
	Apps          int           `json:"apps"`          // live ones, in every partition
	AdmittedApps  int           `json:"admitted_apps"` // those of them that max_apps has let in

	// What its asks wait for, masters included. An ask counts in the partition that it names.
	Pending           resource.Size `json:"pending"`
	PendingContainers int64         `json:"pending_containers"`
}

// Queues returns every queue, each before its children. The empty partition is that of nodes with none.
func (c *Client) Queues(ctx context.Context, partition string) ([]Queue, error) {
	var reply weftv1.ListQueuesReply
	if err := c.conn.Call(ctx, "queue-list", &weftv1.ListQueuesRequest{Partition: partition}, &reply); err != nil {
		return nil, err
	}
	queues := make([]Queue, len(reply.GetQueues()))
	for i, q := range reply.GetQueues() {
		queues[i] = Queue{
			Name: q.GetName(), Leaf: q.GetLeaf(), Weight: q.GetWeight(), Draining: q.GetDraining(),
			Min: resource.FromProto(q.GetMin()), Max: resource.FromProto(q.GetMax()),
			Used: resource.FromProto(q.GetUsed()), Masters: resource.FromProto(q.GetMasters()),
			Reserved: resource.FromProto(q.GetReserved()), Opportunistic: resource.FromProto(q.GetOpportunistic()),
			Apps: int(q.GetApps()), AdmittedApps: int(q.GetAdmittedApps()),
			Pending: resource.FromProto(q.GetPending()), PendingContainers: q.GetPendingContainers(),
		}
	}
	return queues, nil
}

// QueueConfig returns what was last applied. Only an admin's has groups, placement, and the submit and admin lists.
func (c *Client) QueueConfig(ctx context.Context) (*weftv1.QueueConfig, error) {
	var reply weftv1.QueueConfigReply
	err := c.conn.Call(ctx, "queue-config", &weftv1.QueueConfigRequest{}, &reply)
	return reply.GetConfig(), err
}

// ApplyQueues replaces the cluster's queues, whole or not at all. One that is left out drains. It is for admins.
func (c *Client) ApplyQueues(ctx context.Context, config *weftv1.QueueConfig) error {
	return c.conn.Call(ctx, "queue-apply", &weftv1.ApplyQueuesRequest{Config: config}, &weftv1.Reply{})
}
