package yarn

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A client names its user in this parameter. Those of `yarn logs` do so only once, in an OPTIONS request, and then
// send the cookie that they got. Like a name on the client port, either is a bare claim.
const (
	userParameter = "user.name"
	userCookie    = "hadoop.auth"
)

type object map[string]any

// httpRoutes are what Hadoop's commands ask of the ResourceManager, of nodes and of HDFS over HTTP. They only read.
func (s *Service) httpRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("OPTIONS /ws/", func(w http.ResponseWriter, r *http.Request) {
		if name := r.URL.Query().Get(userParameter); name != "" {
			claim := url.Values{"u": {name}, "p": {name}, "t": {"simple"}, "e": {"-1"}} // clients parse it: user, principal, type and expiry
			//nolint:gosec // it is no secret, and this port has no TLS
			http.SetCookie(w, &http.Cookie{Name: userCookie, Value: claim.Encode(), Path: "/ws/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
		}
	})
	anybody := func(*http.Request) (user, error) { return s.users.reader() }
	mux.Handle("GET /ws/v1/cluster/info", serve(anybody, clusterInfo))
	mux.Handle("GET /ws/v1/cluster/apps/{app}/appattempts", serve(anybody, s.masterContainers))
	mux.Handle("GET /ws/v1/weft/progress", serve(anybody, func(context.Context, user, http.ResponseWriter, *http.Request) (any, error) {
		return s.masters.progress(), nil
	}))
	mux.Handle("GET /ws/v1/node/containers/{container}/logs", serve(s.claimedOverHTTP, listLogs))
	mux.Handle("GET /ws/v1/node/containers/{container}/logs/{file}", serve(s.claimedOverHTTP, s.showLog))
	mux.Handle("GET /webhdfs/v1/{path...}", serve(s.claimedOverHTTP, s.webHDFS))
	return mux
}

// httpAddress returns the host and port of the proxy and of these routes.
func (s *Service) httpAddress() string {
	return net.JoinHostPort(s.config.Host, strconv.Itoa(s.config.ProxyPort))
}

func (s *Service) claimedOverHTTP(r *http.Request) (user, error) {
	name := r.URL.Query().Get(userParameter)
	if cookie, err := r.Cookie(userCookie); err == nil && name == "" {
		claim, _ := url.ParseQuery(cookie.Value) // a damaged one names nobody
		name = claim.Get("u")
	}
	return s.users.get(ids.User(name))
}

// serve sends a handler's reply as JSON. One that returns neither a reply nor an error has sent its own.
func serve(identify func(*http.Request) (user, error), handle func(context.Context, user, http.ResponseWriter, *http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), callTime)
		defer cancel()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		var reply any
		u, err := identify(r)
		if err == nil {
			reply, err = handle(ctx, u, w, r)
		}
		status := http.StatusOK
		if err != nil {
			status, reply = remoteException(err)
		}
		if reply != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply) // it fails only if the caller has gone
		}
	})
}

func remoteException(err error) (status int, reply object) {
	status, class := http.StatusServiceUnavailable, "java.io.IOException"
	switch {
	case errors.Is(err, apierr.NotFound):
		status, class = http.StatusNotFound, "java.io.FileNotFoundException"
	case errors.Is(err, apierr.Invalid):
		status = http.StatusBadRequest
	case ipc.ExceptionOf(exception(err)).Class == ipc.AccessDenied:
		status, class = http.StatusForbidden, string(ipc.AccessDenied)
	}
	return status, object{"RemoteException": object{"javaClassName": class, "message": err.Error()}}
}

// clusterInfo is where `yarn top` gets the cluster's age.
func clusterInfo(ctx context.Context, u user, _ http.ResponseWriter, _ *http.Request) (any, error) {
	var cluster weftv1.ShowClusterReply
	err := u.Call(ctx, "cluster-show", &weftv1.ShowClusterRequest{}, &cluster)
	return object{"clusterInfo": object{"id": cluster.GetId(), "startedOn": cluster.GetId(), "state": "STARTED", "haState": "ACTIVE"}}, err
}

// masterContainers is where `yarn logs -am` finds masters.
func (s *Service) masterContainers(ctx context.Context, u user, _ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := check.ID("application", r.PathValue("app"), ids.ParseApp)
	if err != nil {
		return nil, err
	}
	app, err := u.recall(ctx, id)
	if err != nil {
		return nil, err
	}
	view, err := s.nodes.View(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	attempts := []object{}
	for _, attempt := range app.GetAttempts() {
		if attempt.GetMasterContainerId() != "" {
			attempts = append(attempts, object{
				"appAttemptId": attempt.GetId(), "containerId": attempt.GetMasterContainerId(),
				"nodeId": wire.Address(view.ID(attempt.GetNode())), "nodeHttpAddress": s.httpAddress(),
			})
		}
	}
	return object{"appAttempts": object{"appAttempt": attempts}}, nil
}
