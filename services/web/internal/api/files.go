package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

const defaultHoldings, maxHoldings = 50, 1000

type filesQuery struct {
	User   ids.User `query:"user"`
	Limit  int      `query:"limit"`
	Offset int      `query:"offset"`
}

// listFiles gives the largest holdings first, since its reader wants to free room.
func listFiles(ctx context.Context, r *gate.Request, q filesQuery) (any, error) {
	if q.Limit > maxHoldings {
		return nil, apierr.New(apierr.Invalid, "limit", "must be at most %d, not %d", maxHoldings, q.Limit)
	}
	stored, err := r.Cluster.Storage(ctx, q.User)
	if errors.Is(err, context.DeadlineExceeded) { // NATS drops a request that a token has no right to, and says nothing
		return nil, apierr.New(apierr.Unavailable, "", "the cluster did not answer in time; if it was upgraded, an admin must run `weft creds rotate services` before the pages can list files")
	} else if err != nil {
		return nil, err
	}
	all := stored.Holdings
	size := func(h client.Holding) int64 { return h.Uploads + h.Results + h.Output + h.Logs }
	slices.SortStableFunc(all, func(a, b client.Holding) int { return cmp.Compare(size(b), size(a)) })
	rest := all[min(q.Offset, len(all)):]
	stored.Holdings = rest[:min(cmp.Or(q.Limit, defaultHoldings), len(rest))]
	names, err := namesOfHoldings(ctx, r.Cluster, stored.Holdings)
	return struct {
		*client.Storage
		Total int               `json:"total_holdings"`
		Names map[string]string `json:"names"`
	}{stored, len(all), names}, err
}

// namesOfHoldings does not ask history, so that room can be freed while that is down.
func namesOfHoldings(ctx context.Context, cluster *client.Client, holdings []client.Holding) (map[string]string, error) {
	var chosen []ids.App
	for _, h := range holdings {
		if id, err := ids.ParseApp(h.ID); err == nil { // or else it is an upload
			chosen = append(chosen, id)
		}
	}
	apps, err := cluster.AppsAmong(ctx, chosen)
	names := map[string]string{}
	for _, app := range apps {
		names[app.ID.String()] = app.Name
	}
	return names, err
}
