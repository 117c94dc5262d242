// Package yarn is the gateway through which Hadoop's clients and masters use the cluster. It only translates:
// it calls the cluster with the credentials of users and attempts, as any program could, and stores nothing.
package yarn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/yarn/internal/allowlist"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/nodes"
	"github.com/weftrm/weft/services/yarn/internal/proxy"
	"github.com/weftrm/weft/services/yarn/internal/recent"
	"github.com/weftrm/weft/services/yarn/internal/session"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/launcher"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/transfer"
)

// callTime is how long a call waits for the cluster before its client is told to send it again.
const callTime = 45 * time.Second

// Service is the gateway. A cluster has one.
type Service struct {
	config  config.Yarn
	edge    host.Edge
	monitor *host.Monitor
	log     *zap.Logger

	mint    tokens.Mint
	nodes   nodes.Directory
	users   *users
	masters *masters

	transfers  transfer.Route
	jobs       recent.Cache[endedJob]
	logFolders recent.Cache[logFolder]
}

// New reads the gateway's keys, and starts nothing.
func New(cfg config.Config, edge host.Edge, monitor *host.Monitor, log *zap.Logger) (*Service, error) {
	if cfg.Yarn.Host == "" || len(cfg.Yarn.Users) == 0 {
		return nil, errors.New("the gateway is off; set yarn.host and yarn.users, as `weft init --yarn` does")
	}
	secrets, err := auth.Folder(cfg.Credentials).YarnSecrets()
	if err != nil {
		return nil, host.BadFile(err)
	}
	s := &Service{config: cfg.Yarn, edge: edge, monitor: monitor, log: log}
	s.mint = tokens.Mint{Secret: secrets.Current, OldSecret: oldSecret(cfg, secrets, log), Life: cfg.Yarn.KeyLife}
	if s.users, err = newUsers(cfg, log); err != nil {
		return nil, err
	}
	s.masters = newMasters(cfg, s.users, session.Gateway{Mint: s.mint, Nodes: &s.nodes, Inherited: s.config.Env, Link: s.proxyURL}, log)
	return s, nil
}

// oldSecret asks NATS each time whether the secret is still good. Only tokens from before a rotation come to that.
func oldSecret(cfg config.Config, secrets *auth.YarnSecrets, log *zap.Logger) func() (string, bool) {
	return func() (string, bool) {
		old, ok := secrets.Old()
		if !ok {
			return "", false
		}
		conn, err := host.Dial(cfg, auth.Yarn, nats.UserCredentialBytes([]byte(old.Creds)), "_INBOX", log)
		conn.Close()
		// In an outage nothing can be done with a token, and a master whose token is refused gives up.
		return old.Secret, !errors.Is(err, nats.ErrAuthorization)
	}
}

// Run serves until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	defer s.users.close()
	defer s.masters.close()
	defer s.transfers.Close()
	var listeners []net.Listener
	for _, port := range []int{s.config.Port, s.config.MasterPort, s.config.ProxyPort} {
		listener, err := allowlist.Listen(host.BindHost(s.config.Listen), port, s.config.Networks, s.log)
		if err != nil {
			return host.BadAddress(fmt.Errorf("%w; change yarn.listen, or the port", err))
		}
		defer listener.Close()
		listeners = append(listeners, listener)
	}
	pages := &http.Server{
		Handler: proxy.New(s.config, s.pagesOf, s.httpRoutes(), s.log), ErrorLog: zap.NewStdLog(s.log),
		MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}

	group, ctx := errgroup.WithContext(ctx)
	server := bus.NewServer(ctx, s.edge.Conn, "", s.monitor.Metrics, s.log)
	bus.Route(server, bus.Master, launcher.Welcome, s.welcome, bus.EmptyBody)
	server.Go(func(ctx context.Context) { s.clientServer().Serve(ctx, listeners[0]) })
	server.Go(func(ctx context.Context) { s.masterServer().Serve(ctx, listeners[1]) })
	server.Go(s.masters.watch)
	group.Go(func() error {
		if err := pages.Serve(listeners[2]); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer pages.Close()
		return server.Wait()
	})
	s.log.Info("serving Hadoop's clients", zap.Stringer("address", listeners[0].Addr()))
	s.monitor.Ready()
	return group.Wait()
}

// proxyURL returns where users see a master's pages.
func (s *Service) proxyURL(app ids.App) string {
	return "http://" + s.httpAddress() + "/proxy/" + app.String() + "/"
}

// route serves a method for callers that identify accepts, and turns Weft's errors into exceptions.
func route[C, M any, Q interface {
	*M
	proto.Message
}](server *ipc.Server, protocol, method string, identify func(context.Context, ipc.Caller) (C, error), handle func(context.Context, C, Q) (proto.Message, error),
) {
	ipc.Route(server, protocol, method, func(ctx context.Context, from ipc.Caller, request Q) (reply proto.Message, err error) {
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		caller, err := identify(ctx, from)
		if err == nil {
			reply, err = handle(ctx, caller, request)
		}
		return reply, exception(err)
	})
}

func exception(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, apierr.Unavailable):
		return ipc.Throw(ipc.Retriable, "the Weft cluster does not answer: %v", err)
	case errors.Is(err, apierr.Forbidden):
		return ipc.Throw(ipc.AccessDenied, "%v", err)
	case errors.Is(err, apierr.Stale):
		return ipc.Throw(ipc.AttemptNotFound, "%v", err)
	}
	return err
}

// orMissing gives a class to the error for an id that names nothing.
func orMissing(class ipc.Class, err error) error {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && refusal.Code == apierr.NotFound && refusal.Field != "queue" {
		return ipc.Throw(class, "%s", refusal.Message)
	}
	return err
}
