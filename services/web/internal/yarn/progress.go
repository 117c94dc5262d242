package yarn

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	gatewayTime     = 500 * time.Millisecond // after which a reply does without the gateway
	maxGatewayReply = 8 << 20
)

// progress has what Hadoop's masters say that they have done, from 0 to 1. It changes with each of their heartbeats,
// so the cluster does not store it, and only the Hadoop gateway knows it.
type progress map[ids.App]float32

// askGateway returns nothing if there is no gateway, if it does not answer, or if none of the applications is running.
func askGateway(ctx context.Context, gateway config.Yarn, apps ...client.AppSummary) (said progress) {
	if gateway.Host == "" || !slices.ContainsFunc(apps, func(app client.AppSummary) bool { return app.State == status.AppRunning }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatewayTime)
	defer cancel()
	address := net.JoinHostPort(gateway.Host, strconv.Itoa(gateway.ProxyPort))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/ws/v1/weft/progress", nil)
	if err != nil {
		return nil
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // with no proxy, and no redirect
	if err != nil {
		return nil
	}
	defer reply.Body.Close()
	if json.NewDecoder(io.LimitReader(reply.Body, maxGatewayReply)).Decode(&said) != nil {
		return nil
	}
	return said
}

// MasterProgress returns what a running application's Hadoop master says that it has done, from 0 to 1, if the gateway knows.
func MasterProgress(ctx context.Context, gateway config.Yarn, app client.AppSummary) (done float32, known bool) {
	done, known = askGateway(ctx, gateway, app)[app.ID]
	return done, known
}

// percent is a Hadoop master's own word. For any other it is the share that has ended of the containers that it has
// had or waits for.
func (p progress) percent(app client.AppSummary) float32 {
	if app.State.Ended() {
		return 100
	}
	if said, known := p[app.ID]; known && app.State == status.AppRunning {
		return 100 * said
	}
	granted := -app.Usage.PreemptedContainers // their work is still to do
	for _, count := range app.Usage.Locality {
		granted += count.Containers
	}
	ended := max(granted-int64(app.Running), 0)
	return 100 * float32(ended) / float32(max(ended+int64(app.Running)+app.Pending, 1))
}
