// Package gate owns the way from an HTTP request to the cluster: where it may come from, its token, the
// connection that is made with that token, its limits, and the status of its reply. It decides no rights.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

// Unauthenticated is the code of a request whose token is missing, bad, expired or revoked.
const Unauthenticated apierr.Code = "UNAUTHENTICATED"

const (
	workTime = 10 * time.Second
	maxBody  = 4 << 10
)

// Route is one operation. Its handler returns what is sent as JSON, and may be called twice for one request.
type Route struct {
	Method, Path string // as [http.ServeMux] takes them
	Handle       func(context.Context, *Request) (any, error)
}

// Failure returns the body of the reply to a request that has failed.
type Failure func(*apierr.Error) any

// Gate serves routes to the holders of tokens.
type Gate struct {
	*connections
	issuer  *auth.TokenIssuer
	origins http.CrossOriginProtection
	times   *prometheus.HistogramVec
	log     *zap.Logger
}

// New returns a gate to a cluster, whose config needs no credentials.
func New(issuer *auth.TokenIssuer, cluster client.Config, metrics prometheus.Registerer, log *zap.Logger) *Gate {
	g := &Gate{connections: newConnections(cluster), issuer: issuer, log: log}
	g.times = promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "weft_web_request_seconds", Help: "Requests to the HTTP API by route and status, and the time until their reply.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"route", "status"})
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "weft_web_connections", Help: "Connections to NATS that are kept for tokens in use.",
	}, func() float64 { return float64(g.count()) })
	return g
}

// Guard serves the routes, and fails any other request in the same form as they do.
func (g *Gate) Guard(routes []Route, failure Failure) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.Path, g.serve(route, failure))
	}
	mux.Handle("/", g.serve(Route{Path: "other", Handle: func(_ context.Context, r *Request) (any, error) {
		return nil, apierr.New(apierr.NotFound, "", "there is no route %.200q", r.http.URL.Path)
	}}, failure))
	return mux
}

func (g *Gate) serve(route Route, failure Failure) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began, status := time.Now(), http.StatusOK
		reply, err := g.answer(route, w, r)
		if err != nil {
			cause := explain(err)
			status, reply = statusOf(err, cause), failure(cause)
		}
		switch status {
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusMethodNotAllowed:
			w.Header().Set("Allow", route.Method)
		case http.StatusInternalServerError:
			g.log.Error("a request failed", zap.String("route", route.Path), zap.Error(err))
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply) // it fails only if the caller has gone
		g.times.WithLabelValues(route.Path, strconv.Itoa(status)).Observe(time.Since(began).Seconds())
	}
}

func (g *Gate) answer(route Route, w http.ResponseWriter, r *http.Request) (any, error) {
	asWrite := *r // the check passes every read, but no other site has reason to read either
	asWrite.Method = http.MethodPost
	if g.origins.Check(&asWrite) != nil {
		return nil, apierr.New(apierr.Forbidden, "", "requests from other sites are refused")
	}
	token, err := g.token(r)
	if err != nil {
		return nil, err
	}
	if route.Method != "" && r.Method != route.Method && (r.Method != http.MethodHead || route.Method != http.MethodGet) {
		return nil, withStatus{apierr.New(apierr.Invalid, "", "this route takes only %s", route.Method), http.StatusMethodNotAllowed}
	}
	request, err := readRequest(w, r, token)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), workTime)
	defer cancel()
	var reply any
	err = g.use(ctx, token, func(c *client.Client) (err error) {
		request.Cluster = c
		reply, err = route.Handle(ctx, request)
		return err
	})
	return reply, err
}

func (g *Gate) token(r *http.Request) (auth.Token, error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return auth.Token{}, apierr.New(Unauthenticated, "", "send the header Authorization: Bearer TOKEN, with a token from `weft ui --token`")
	}
	token, err := g.issuer.Check(strings.TrimSpace(text), time.Now())
	if err != nil {
		return token, apierr.New(Unauthenticated, "", "%v; get another with `weft ui`", err)
	}
	return token, nil
}

func explain(err error) *apierr.Error {
	if cause, ok := errors.AsType[*apierr.Error](err); ok {
		return cause
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.Is(err, nats.ErrConnectionClosed) {
		return &apierr.Error{Code: apierr.Unavailable, Retry: true, Message: "the cluster did not answer in time, and may have applied the request"}
	}
	return &apierr.Error{Code: apierr.Internal, Message: err.Error()}
}

// withStatus is an error for which HTTP has a closer status than that of its code.
type withStatus struct {
	error
	status int
}

func (e withStatus) Unwrap() error { return e.error }

var statuses = map[apierr.Code]int{
	apierr.Invalid: http.StatusBadRequest, Unauthenticated: http.StatusUnauthorized, apierr.Forbidden: http.StatusForbidden,
	apierr.NotFound: http.StatusNotFound, apierr.Conflict: http.StatusConflict, apierr.Stale: http.StatusGone,
	apierr.Limit: http.StatusUnprocessableEntity, apierr.Unavailable: http.StatusServiceUnavailable,
}

func statusOf(err error, cause *apierr.Error) int {
	if e, ok := errors.AsType[withStatus](err); ok {
		return e.status
	}
	if cause.Code == apierr.Limit && cause.Retry {
		return http.StatusTooManyRequests
	}
	if status, ok := statuses[cause.Code]; ok {
		return status
	}
	return http.StatusInternalServerError
}
