// Package web is the service behind the pages and the HTTP API. It keeps nothing, and has no rights of its
// own: it gives users tokens, and asks the cluster with the token of each request. Any number of copies may run.
package web

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// How long a token lasts.
const (
	DefaultLifetime = 12 * time.Hour
	MaxLifetime     = 366 * 24 * time.Hour
)

const (
	ownPort   = 8088 // that of YARN's pages
	replyTime = time.Minute
)

// Service is one copy of the service.
type Service struct {
	config  config.Config
	edge    host.Edge
	issuer  *auth.TokenIssuer
	monitor *host.Monitor
	log     *zap.Logger
	url     string
}

// New starts nothing.
func New(cfg config.Config, edge host.Edge, issuer *auth.TokenIssuer, monitor *host.Monitor, log *zap.Logger) *Service {
	return &Service{config: cfg, edge: edge, issuer: issuer, monitor: monitor, log: log}
}

// Run serves until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	where := s.config.Web
	if where.URL != "" && where.Port == nil { // the URL would not lead to another port
		where.Port = new(ownPort)
	}
	site, err := host.Listen(where.Listener, "web", ownPort, replyTime, s.log)
	if err != nil {
		return fmt.Errorf("serve the pages: %w", err)
	}
	if site.TLSConfig != nil {
		ends := site.TLSConfig.Certificates[0].Leaf.NotAfter
		s.monitor.Gauge("weft_web_certificate_expiry_timestamp_seconds", "When the pages' TLS certificate ends.", nil, func() float64 { return float64(ends.Unix()) })
	}
	s.url = cmp.Or(where.URL, site.URL(where.Host))
	entrance := gate.New(s.issuer, client.Config{URL: s.config.URL, CA: s.config.CA, CAData: s.config.CAData}, s.monitor.Metrics, s.log)
	defer entrance.Close()
	site.Handler = s.handler(entrance, site.TLSConfig)

	group, ctx := errgroup.WithContext(ctx)
	server := bus.NewServer(ctx, s.edge.Conn, "web", s.monitor.Metrics, s.log)
	bus.Route(server, bus.Client, "web-token", s.issue)
	server.Go(entrance.Sweep)
	group.Go(site.Run)
	group.Go(func() error {
		defer site.Close() // every request is safe to send again, so none is waited for
		return server.Wait()
	})
	s.log.Info("serving the pages", zap.String("url", s.url))
	s.monitor.Ready()
	return group.Wait()
}

func (s *Service) issue(_ context.Context, user ids.User, r *weftv1.WebTokenRequest) (proto.Message, error) {
	ms := cmp.Or(r.GetLifetimeMs(), DefaultLifetime.Milliseconds())
	if ms < time.Second.Milliseconds() || ms > MaxLifetime.Milliseconds() {
		return nil, apierr.New(apierr.Invalid, "lifetime_ms", "must be from 1000 to %d, not %d", MaxLifetime.Milliseconds(), ms)
	}
	token, err := s.issuer.Issue(user, r.GetJwt(), time.Now().Add(time.Duration(ms)*time.Millisecond).Round(time.Second))
	return &weftv1.WebTokenReply{Url: s.url, Token: token.Text, ExpiresAt: timestamppb.New(token.Expires)}, err
}
