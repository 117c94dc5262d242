package api

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// maxMillis is the most that a [time.Duration] holds.
const maxMillis = math.MaxInt64 / int64(time.Millisecond)

// maxAmong is how many applications [client.Client.AppsAmong] takes.
const maxAmong = 1000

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
	// Records have the queue of the grant, and an application may have moved since.
	owners := map[ids.App]bool{}
	for _, c := range detail.Containers {
		owners[c.ID.App()] = true
	}
	apps := []client.AppSummary{}
	for some := range slices.Chunk(slices.Collect(maps.Keys(owners)), maxAmong) {
		found, err := r.Cluster.AppsAmong(ctx, some)
		if err != nil {
			return nil, err
		}
		apps = append(apps, found...)
	}
	return struct {
		Containers   []history.ContainerHistoryData `json:"containers"`
		Applications []client.AppSummary            `json:"applications"`
		NextPage     string                         `json:"next_page"`
	}{detail.Containers, apps, detail.NextPage}, nil
}

type drainBody struct {
	TimeoutMs *int64 `json:"timeout_ms"`
	NoTimeout bool   `json:"no_timeout"`
	Reason    string `json:"reason"`
}

func drainNode(ctx context.Context, r *gate.Request, b drainBody) (any, error) {
	name := ids.Node(r.Path("name"))
	switch ms := b.TimeoutMs; {
	case b.NoTimeout && ms != nil:
		return nil, apierr.New(apierr.Invalid, "no_timeout", "cannot go with timeout_ms")
	case b.NoTimeout:
		return none{}, r.Cluster.DrainNodeWithoutTimeout(ctx, name, b.Reason)
	case ms == nil:
		return none{}, r.Cluster.DrainNodeFor(ctx, name, b.Reason, nil)
	case *ms < 0 || *ms > maxMillis:
		return nil, apierr.New(apierr.Invalid, "timeout_ms", "must be from 0 to %d, not %d", maxMillis, *ms)
	default:
		return none{}, r.Cluster.DrainNodeFor(ctx, name, b.Reason, new(time.Duration(*ms)*time.Millisecond))
	}
}

func resumeNode(ctx context.Context, r *gate.Request, _ none) (any, error) {
	return none{}, r.Cluster.ResumeNode(ctx, ids.Node(r.Path("name")))
}
