package api

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

type usageQuery struct {
	From   time.Time `query:"from"`
	To     time.Time `query:"to"`
	StepMs int64     `query:"step_ms"`
	By     []string  `query:"by"`
	User   ids.User  `query:"user"`
	Queue  string    `query:"queue"`
	App    string    `query:"app"`
}

func usage(ctx context.Context, r *gate.Request, q usageQuery) (_ any, err error) {
	query := history.UsageQuery{User: q.User, Queue: q.Queue}
	if query.Edges, err = q.edges(time.Now()); err != nil {
		return nil, err
	}
	for _, by := range q.By {
		switch by {
		case "group":
			query.ByGroup = true
		case "user":
			query.ByUser = true
		case "queue":
			query.ByQueue = true
		default:
			return nil, apierr.New(apierr.Invalid, "by", "must be any of group, user and queue, not %.80q", by)
		}
	}
	if q.App != "" {
		if query.App, err = check.ID("app", q.App, ids.ParseApp); err != nil {
			return nil, err
		}
	}
	sums, err := r.Cluster.HistoryUsage(ctx, query)
	return map[string][]history.Usage{"usage": sums}, ofHistory(err)
}

// edges makes the last period short if the step does not divide the whole.
func (q usageQuery) edges(now time.Time) ([]time.Time, error) {
	switch {
	case q.From.IsZero() && q.StepMs > 0:
		return nil, apierr.New(apierr.Invalid, "from", "is needed with step_ms")
	case q.From.IsZero() && q.To.IsZero():
		return nil, nil
	case q.From.IsZero():
		q.From = time.Unix(0, 0)
	case q.To.IsZero():
		q.To = now.Add(10 * time.Second) // edges are rounded down, and no sum goes past now
	}
	if !q.From.Before(q.To) {
		return nil, apierr.New(apierr.Invalid, "from", "must be before to, which is now by default")
	}
	edges := []time.Time{q.From}
	if step := time.Duration(min(q.StepMs, maxMillis)) * time.Millisecond; step > 0 {
		for at := q.From.Add(step); at.Before(q.To); at = at.Add(step) {
			edges = append(edges, at)
			if len(edges) > check.MaxPeriods {
				return nil, apierr.New(apierr.Limit, "step_ms", "it gives more than %d periods; take a longer step, or a shorter time", check.MaxPeriods)
			}
		}
	}
	return append(edges, q.To), nil
}
