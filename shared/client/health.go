package client

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// ServiceState says whether a service works.
type ServiceState string

// The states of a service.
const (
	ServiceUp      ServiceState = "UP"      // its leader answers
	ServiceDown    ServiceState = "DOWN"    // it has no leader
	ServiceHung    ServiceState = "HUNG"    // its leader is connected, and does not answer
	ServiceUnknown ServiceState = "UNKNOWN" // its leader is of a version that answers no checks
)

// ServiceHealth is a report on one of the cluster's own services.
type ServiceHealth struct {
	Name   string       `json:"name"`
	State  ServiceState `json:"state"`
	Effect string       `json:"effect"` // what does not work while it is down or hung
}

// Health checks scheduler, resourcetracker, appmaster and historywriter. Any answer shows that NATS and clientapi work.
func (c *Client) Health(ctx context.Context) (services []ServiceHealth, _ error) {
	var reply weftv1.ShowClusterReply
	if err := c.conn.Call(ctx, "cluster-show", &weftv1.ShowClusterRequest{Services: true}, &reply); err != nil {
		return nil, err
	}
	if len(reply.GetServices()) == 0 {
		return nil, apierr.New(apierr.Conflict, "", "the cluster's clientapi is too old to check the other services; finish the upgrade")
	}
	for _, s := range reply.GetServices() {
		services = append(services, ServiceHealth{s.GetName(), ServiceState(s.GetState().String()), s.GetEffect()})
	}
	return services, nil
}
