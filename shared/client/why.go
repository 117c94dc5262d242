package client

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Explanation says what an application waits for.
type Explanation struct {
	Waits   []Wait `json:"waits"`   // the first 100, in the order of service
	Omitted int    `json:"omitted"` // how many more there are
}

// Wait is something that waits, and why.
type Wait struct {
	Ask       ids.Ask       `json:"ask_id"`                // 0 for a master
	Container ids.Container `json:"container_id,omitzero"` // set if it is this that waits: for its resize, or to start
	Pending   int           `json:"pending"`               // how many containers wait
	Resources resource.Size `json:"resources"`             // the size of each, or what a resize adds
	Cause     status.Wait   `json:"cause"`
	Reason    string        `json:"reason"` // the cause, with numbers
	Remedy    string        `json:"remedy"` // what would help

	// MissedOpportunities is how often room was passed up for it, and for asks like it, since one of them got a place that it named.
	MissedOpportunities int64 `json:"missed_opportunities"`

	// LatestStart is by when its next container will be granted, if time limits tell.
	LatestStart time.Time `json:"latest_start,omitzero"`
}

// Why asks the scheduler what an application waits for.
func (c *Client) Why(ctx context.Context, id ids.App) (*Explanation, error) {
	var reply weftv1.WhyReply
	err := c.conn.Call(ctx, "app-why", &weftv1.WhyRequest{ApplicationId: id.String()}, &reply)
	if err != nil {
		return nil, err
	}
	why := &Explanation{Waits: []Wait{}, Omitted: int(reply.GetOmitted())}
	for _, p := range reply.GetWaits() {
		wait := Wait{
			Ask: ids.Ask(p.GetAskId()), Pending: int(p.GetPending()), Resources: resource.FromProto(p.GetResources()),
			Cause: status.Wait(p.GetCause().String()), Reason: p.GetReason(), Remedy: p.GetRemedy(), MissedOpportunities: p.GetMissedOpportunities(),
			LatestStart: rpc.Time(p.GetLatestStart()),
		}
		if p.GetContainerId() != "" {
			if wait.Container, err = ids.ParseContainer(p.GetContainerId()); err != nil {
				return nil, badReply(err)
			}
		}
		why.Waits = append(why.Waits, wait)
	}
	return why, nil
}
