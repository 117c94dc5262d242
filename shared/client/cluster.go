package client

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Cluster is a report on the whole cluster.
type Cluster struct {
	// ID is the cluster part of new applications' ids: when it first started or was last restored, in Unix milliseconds.
	ID int64 `json:"id,string"`

	Apps               map[status.App]int64 `json:"apps"` // all that it has ever had
	PendingContainers  int64                `json:"pending_containers"`
	ReservedContainers int64                `json:"reserved_containers"`
}

// Cluster reports on the whole cluster.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	var r weftv1.ShowClusterReply
	if err := c.conn.Call(ctx, "cluster-show", &weftv1.ShowClusterRequest{}, &r); err != nil {
		return Cluster{}, err
	}
	apps := map[status.App]int64{
		status.AppAccepted: r.GetAcceptedApps(), status.AppRunning: r.GetRunningApps(),
		status.AppFinished: r.GetFinishedApps(), status.AppFailed: r.GetFailedApps(), status.AppKilled: r.GetKilledApps(),
	}
	return Cluster{r.GetId(), apps, r.GetPendingContainers(), r.GetReservedContainers()}, nil
}

// Rights are what a user may do beyond controlling their own applications. Queues are leaves, by their full names.
type Rights struct {
	Admin        bool     `json:"admin"`         // of the cluster
	AdminQueues  []string `json:"admin_queues"`  // where they may control anyone's applications
	SubmitQueues []string `json:"submit_queues"` // where they may submit or move applications to
}

// Rights returns what the client's user may do.
func (c *Client) Rights(ctx context.Context) (Rights, error) {
	var reply weftv1.ShowClusterReply
	if err := c.conn.Call(ctx, "cluster-show", &weftv1.ShowClusterRequest{Rights: true}, &reply); err != nil {
		return Rights{}, err
	}
	r := reply.GetRights()
	return Rights{r.GetAdmin(), append([]string{}, r.GetAdminQueues()...), append([]string{}, r.GetSubmitQueues()...)}, nil // never null in JSON
}

// AppID returns the id that the application with this number has, or would have. One from before a restore keeps
// the id that it had.
func (c *Client) AppID(ctx context.Context, number int32) (ids.App, error) {
	var r weftv1.ShowClusterReply
	if err := c.conn.Call(ctx, "cluster-show", &weftv1.ShowClusterRequest{}, &r); err != nil {
		return ids.App{}, err
	}
	for _, past := range r.GetPastEpochs() {
		if number <= past.GetLastApplication() {
			return ids.App{Cluster: past.GetId(), Number: number}, nil
		}
	}
	return ids.App{Cluster: r.GetId(), Number: number}, nil
}
