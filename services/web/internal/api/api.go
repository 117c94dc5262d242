// Package api owns the routes under /api/v1, which openapi.yaml describes. Their bodies are the structs of
// the public library, so they are what --json prints.
package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// Routes returns the whole API.
func Routes(gateway config.Yarn) []gate.Route {
	return append(slices.Clone(clusterRoutes), get("/apps/{id}/progress", masterProgress(gateway)))
}

// clusterRoutes need nothing but the cluster.
var clusterRoutes = []gate.Route{
	get("/session", session),
	get("/health", health),
	get("/nodes", listNodes),
	get("/nodes/{name}", showNode),
	get("/nodes/{name}/containers", listNodeContainers),
	post("/nodes/{name}/drain", drainNode),
	post("/nodes/{name}/resume", resumeNode),
	get("/windows", listWindows),
	get("/queues", listQueues),
	get("/files", listFiles),
	get("/apps", listApps),
	get("/apps/{id}", showApp),
	get("/apps/{id}/containers", listContainers),
	get("/apps/{id}/tasks", listTasks),
	get("/apps/{id}/pipeline", showPipeline),
	post("/apps/{id}/kill", killApp),
	post("/apps/{id}/move", moveApp),
	get("/usage", usage),
	get("/logs/{id}", readLog),
}

// get makes a route that reads its query into a Q.
func get[Q any](path string, handle func(context.Context, *gate.Request, Q) (any, error)) gate.Route {
	return gate.Route{Method: http.MethodGet, Path: "/api/v1" + path, Handle: func(ctx context.Context, r *gate.Request) (any, error) {
		var query Q
		if err := decodeQuery(r.Query, &query); err != nil {
			return nil, err
		}
		return handle(ctx, r, query)
	}}
}

// post makes a route that reads its body into a B, and takes no query.
func post[B any](path string, handle func(context.Context, *gate.Request, B) (any, error)) gate.Route {
	route := get(path, func(ctx context.Context, r *gate.Request, _ none) (any, error) {
		var body B
		if err := r.Body(&body); err != nil {
			return nil, err
		}
		return handle(ctx, r, body)
	})
	route.Method = http.MethodPost
	return route
}

type none struct{}

// Failure is a [gate.Failure].
func Failure(err *apierr.Error) any { return map[string]any{"error": err} }

// ofHistory names the service that is missing, since the rest of the cluster works without it.
func ofHistory(err error) error {
	if cause, ok := errors.AsType[*apierr.Error](err); ok && cause.Code == apierr.Unavailable {
		return apierr.New(apierr.Unavailable, "", "history cannot be read: %s", cause.Message)
	}
	return err
}

func session(ctx context.Context, r *gate.Request, _ none) (any, error) {
	rights, err := r.Cluster.Rights(ctx) // the request also shows whether the token has been revoked
	return struct {
		User      ids.User  `json:"user"`
		ExpiresAt time.Time `json:"expires_at"`
		client.Rights
	}{r.Token.User, r.Token.Expires, rights}, err
}

func health(ctx context.Context, r *gate.Request, _ none) (any, error) {
	services, err := r.Cluster.Health(ctx)
	return map[string][]client.ServiceHealth{"services": services}, err
}

type queuesQuery struct {
	Partition string `query:"partition"`
	Users     bool   `query:"users"`
}

func listQueues(ctx context.Context, r *gate.Request, q queuesQuery) (any, error) {
	list := r.Cluster.Queues
	if q.Users {
		list = r.Cluster.QueuesWithUsers
	}
	queues, err := list(ctx, q.Partition)
	return map[string][]client.Queue{"queues": queues}, err
}

type logQuery struct {
	Cursor string `query:"cursor"`
}

func readLog(ctx context.Context, r *gate.Request, q logQuery) (any, error) {
	return r.Cluster.LogPage(ctx, r.Path("id"), q.Cursor)
}
