package client

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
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

	// FairShare is what it would have if the partition were divided afresh among what runs and what waits. It is never
	// more than the queue wants. Owed is the part that it lacks, if a waiting container fits in that and another queue
	// is above its share.
	FairShare resource.Size `json:"fair_share"`
	Owed      resource.Size `json:"owed"`

	// PastUse is its dominant share of the partition, from 0 to 1, averaged over the past. It is nil unless its parent has a half-life.
	PastUse *float64 `json:"past_use,omitempty"`

	// Only [Client.QueuesWithUsers] sets these.
	Users        []QueueUser `json:"users,omitempty"`         // of a leaf: those with live applications or past use, who use most first
	OmittedUsers int         `json:"omitted_users,omitempty"` // further ones, once the reply has 512 KiB of users
}

// QueueUser is a report on one user of a leaf.
type QueueUser struct {
	Name ids.User `json:"name"`
	Apps int      `json:"apps"` // live ones, in every partition

	// Share is the part of the queue's room, from 0 to 1, that is theirs if all its users with live applications
	// want more. It is nil if they have none, or if the queue is not divided among users.
	Share *float64 `json:"share"`

	Used    resource.Size `json:"used"`     // by guaranteed containers
	Use     float64       `json:"use"`      // the same, as a dominant share of the partition
	PastUse *float64      `json:"past_use"` // Use, averaged over the past; nil unless the queue has a half-life
}

// Queues returns every queue, each before its children. The empty partition is that of nodes with none.
func (c *Client) Queues(ctx context.Context, partition string) ([]Queue, error) {
	return c.listQueues(ctx, &weftv1.ListQueuesRequest{Partition: partition})
}

// QueuesWithUsers is [Client.Queues], with the users of each leaf.
func (c *Client) QueuesWithUsers(ctx context.Context, partition string) ([]Queue, error) {
	return c.listQueues(ctx, &weftv1.ListQueuesRequest{Partition: partition, Users: true})
}

func (c *Client) listQueues(ctx context.Context, request *weftv1.ListQueuesRequest) ([]Queue, error) {
	var reply weftv1.ListQueuesReply
	if err := c.conn.Call(ctx, "queue-list", request, &reply); err != nil {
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
			FairShare: resource.FromProto(q.GetFairShare()), Owed: resource.FromProto(q.GetOwed()),
			PastUse: q.PastUse, OmittedUsers: int(q.GetOmittedUsers()),
		}
		for _, u := range q.GetUsers() {
			queues[i].Users = append(queues[i].Users, QueueUser{
				Name: ids.User(u.GetName()), Apps: int(u.GetApps()), Share: u.Share, Used: resource.FromProto(u.GetUsed()), Use: u.GetUse(), PastUse: u.PastUse,
			})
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
