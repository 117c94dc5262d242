package api

import (
	"context"
	"math"
	"time"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// maxMillis is the most that a [time.Duration] holds.
const maxMillis = math.MaxInt64 / int64(time.Millisecond)

func listNodes(ctx context.Context, r *gate.Request, _ none) (any, error) {
	nodes, err := r.Cluster.Nodes(ctx)
	return map[string][]client.Node{"nodes": nodes}, err
}

func showNode(ctx context.Context, r *gate.Request, _ none) (any, error) {
	node, err := r.Cluster.Node(ctx, ids.Node(r.Path("name")))
	if err != nil {
		return nil, err
	}
	return node.Node, nil
}

type pageQuery struct {
	Limit int32  `query:"limit"`
	Page  string `query:"page"`
}

// listNodeContainers is apart from the node, so that one can be seen and drained while history is behind.
func listNodeContainers(ctx context.Context, r *gate.Request, q pageQuery) (any, error) {
	node, err := r.Cluster.Node(ctx, ids.Node(r.Path("name"))) // history cannot tell an unknown node from an idle one
	if err != nil {
		return nil, err
	}
	detail, err := r.Cluster.ShowHistory(ctx, history.Selection{Node: node.Name, Limit: q.Limit, Page: q.Page})
	if err != nil {
		return nil, ofHistory(err)
	}
	return struct {
		Containers []history.ContainerHistoryData `json:"containers"`
		NextPage   string                         `json:"next_page"`
	}{detail.Containers, detail.NextPage}, nil
}

type drainBody struct {
	TimeoutMs *int64 `json:"timeout_ms"`
}

func drainNode(ctx context.Context, r *gate.Request, b drainBody) error {
	var timeout *time.Duration
	if ms := b.TimeoutMs; ms != nil {
		if *ms < 0 || *ms > maxMillis {
			return apierr.New(apierr.Invalid, "timeout_ms", "must be from 0 to %d, not %d", maxMillis, *ms)
		}
		timeout = new(time.Duration(*ms) * time.Millisecond)
	}
	return r.Cluster.DrainNode(ctx, ids.Node(r.Path("name")), timeout)
}

func resumeNode(ctx context.Context, r *gate.Request, _ none) error {
	return r.Cluster.ResumeNode(ctx, ids.Node(r.Path("name")))
}
