package host

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/weftrm/weft/internal/backoff"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/service/stall"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/ids"
)

// Core is a connection to the account that holds the journal and all else that is stored.
type Core struct {
	*nats.Conn
	JS     jetstream.JetStream
	Stalls *stall.Watch
}

// Edge is a connection to the account of users, masters and nodes. A node manager's is made with its
// node's credentials and inbox prefix.
type Edge struct{ *nats.Conn }

// Audit is a connection to the account that holds the auditors' mirror of the history.
type Audit struct {
	*nats.Conn
	JS jetstream.JetStream
}

const (
	accountLoadTime = 250 * time.Millisecond

	// A dead link is noticed after three of these, which is no longer than NATS takes to elect a leader.
	pingInterval = 2 * time.Second
)

// dialer makes and owns the connections of one service.
type dialer struct {
	service  auth.Service
	cfg      config.Config
	monitor  *Monitor
	log      *zap.Logger
	server   nats.InProcessConnProvider // nil unless it is in this process
	conns    []*nats.Conn
	stalls   *stall.Watch
	watching sync.WaitGroup
}

func (d *dialer) core(ctx context.Context) (Core, error) {
	expectTraffic()
	conn, js, err := d.jetStream(ctx, auth.Core)
	if err == nil {
		d.watching.Go(func() {
			if err := d.stalls.Run(ctx, conn); err != nil {
				d.log.Warn("cannot watch for stalls", zap.Error(err))
			}
		})
	}
	return Core{conn, js, d.stalls}, err
}

func (d *dialer) audit(ctx context.Context) (Audit, error) {
	conn, js, err := d.jetStream(ctx, auth.Audit)
	return Audit{conn, js}, err
}

func (d *dialer) edge(ctx context.Context) (Edge, error) {
	folder := auth.Folder(d.cfg.Credentials)
	if d.service != auth.NodeManager {
		conn, err := d.dial(ctx, auth.Edge, folder.Service(d.service, auth.Edge))
		return Edge{conn}, err
	}
	node := d.cfg.Node.Name
	inbox := nats.CustomInboxPrefix(bus.Node.Inbox(ids.Token(node)))
	if creds := []byte(d.cfg.Node.CredsData); len(creds) > 0 {
		if err := d.check(creds); err != nil {
			return Edge{}, BadSetting(fmt.Errorf("node.creds_data: %w", err))
		}
		conn, err := d.connect(ctx, auth.Edge, "node.creds_data", Identity(func() ([]byte, error) { return d.cfg.NodeCredentials(), nil }), inbox)
		return Edge{conn}, err
	}
	conn, err := d.dial(ctx, auth.Edge, folder.Node(node), inbox)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%w; the node's name, %q, must be one that `weft init --nodes` or `weft creds add node` was given", err, node)
	}
	return Edge{conn}, err
}

func (d *dialer) jetStream(ctx context.Context, account auth.Account) (*nats.Conn, jetstream.JetStream, error) {
	conn, err := d.dial(ctx, account, auth.Folder(d.cfg.Credentials).Service(d.service, account))
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn)
	return conn, js, err
}

func (d *dialer) dial(ctx context.Context, account auth.Account, creds string, extra ...nats.Option) (*nats.Conn, error) {
	text, err := os.ReadFile(creds)
	if err != nil {
		return nil, BadFile(fmt.Errorf("find credentials: %w", err))
	}
	if err := d.check(text); err != nil {
		return nil, BadSetting(fmt.Errorf("%s: %w", creds, err))
	}
	return d.connect(ctx, account, creds, append(extra, nats.UserCredentials(creds))...)
}

// check finds what is wrong with credentials without waiting for NATS.
func (d *dialer) check(creds []byte) error {
	token, err := jwt.ParseDecoratedJWT(creds)
	if err == nil {
		_, err = jwt.DecodeUserClaims(token)
	}
	if err == nil {
		_, err = jwt.ParseDecoratedUserNKey(creds)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the credentials are damaged, so copy them again: %w", err)
	case d.service == auth.NodeManager:
		return auth.CheckHolder(creds, d.cfg.Node.Name)
	}
	return nil
}

func checkCA(c config.Config) error {
	if c.CA == "" {
		return nil
	}
	text, err := os.ReadFile(c.CA)
	if err == nil && certs.Only(text) == nil {
		err = fmt.Errorf("%s holds no certificate in PEM form", c.CA)
	}
	return err
}

// connect waits until NATS answers. What waiting cannot mend is an error, but only at this first
// connection: a service that is running outlasts a server that is set up wrongly for a while.
func (d *dialer) connect(ctx context.Context, account auth.Account, creds string, identity ...nats.Option) (*nats.Conn, error) {
	if err := checkCA(d.cfg); err != nil {
		return nil, BadFile(fmt.Errorf("read ca: %w", err))
	}
	log := d.log.With(zap.String("account", string(account)))
	options := append(connectOptions(d.cfg, d.service, log), identity...)
	if d.server != nil {
		options = append(options, nats.InProcessServer(d.server), nats.PingInterval(nats.DefaultPingInterval))
	}
	for tries := 1; ; tries++ {
		conn, err := open(d.cfg.URL, options)
		switch {
		case err == nil:
			d.conns = append(d.conns, conn)
			d.watch(account, conn)
			return conn, nil
		case errors.Is(err, nats.ErrAuthorization):
			err = fmt.Errorf("NATS at %s refused %s; check that both are of the same cluster, and that it is not revoked, replaced, "+
				"or held after a restore until `weft creds confirm`: %w", d.cfg.URL, creds, err)
			if d.service == auth.NodeManager { // a restored cluster holds nodes' credentials for a time, and refuses them in the same words
				return nil, err
			}
			return nil, BadSetting(err)
		case badTLS(err):
			return nil, BadSetting(fmt.Errorf("connect to NATS at %s: %w; check url and ca", d.cfg.URL, err))
		case !isTransient(err):
			return nil, fmt.Errorf("connect to NATS at %s with %s: %w", d.cfg.URL, creds, err)
		case tries%60 == 1:
			log.Warn("waiting for NATS", zap.String("url", d.cfg.URL), zap.Error(err))
		}
		if err := retry.Pause(ctx, backoff.Reconnect.Delay(tries)); err != nil {
			return nil, err
		}
	}
}

// watch makes a connection part of the service's readiness and metrics.
func (d *dialer) watch(account auth.Account, conn *nats.Conn) {
	d.monitor.Require(func() error {
		if !conn.IsConnected() {
			return errors.New("it has lost NATS")
		}
		return nil
	})
	d.monitor.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "weft_nats_reconnects_total", Help: "Times that a connection to NATS was made again.",
		ConstLabels: prometheus.Labels{"account": string(account)},
	}, func() float64 { return float64(conn.Stats().Reconnects) }))
}

// isTransient tells a server that is down, starting or busy from a bad key or certificate.
func isTransient(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, nats.ErrMaxConnectionsExceeded) || strings.Contains(err.Error(), "Authentication Timeout")
}

// Dial connects a service with a caller's credentials, and does not wait for NATS. Once made, the connection outlasts outages.
func Dial(c config.Config, service auth.Service, identity nats.Option, inbox string, log *zap.Logger) (*nats.Conn, error) {
	return open(c.URL, append(connectOptions(c, service, log), identity, nats.CustomInboxPrefix(inbox)))
}

// open believes a refusal only the second time. A server loads an account when its first client comes, and
// may check a second client, who comes meanwhile, against the half of it that it has.
func open(url string, options []nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(url, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		time.Sleep(accountLoadTime)
		return nats.Connect(url, options...)
	}
	return conn, err
}

func connectOptions(c config.Config, service auth.Service, log *zap.Logger) []nats.Option {
	seldom := rate.Sometimes{Interval: time.Minute}
	options := []nats.Option{
		nats.Name("weft " + string(service)),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(backoff.Reconnect.Delay),
		nats.PingInterval(pingInterval),
		nats.NoCallbacksAfterClientClose(),
		nats.SyncQueueLen(2 * streams.PageMessages), // each page allocates such a queue, which by default takes 512 KiB
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", zap.Error(err)) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if badTLS(err) {
				seldom.Do(func() { log.Warn("cannot reconnect to NATS; check ca, and the server's certificate", zap.Error(err)) })
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS reported an error", zap.Error(err))
		}),
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	} else if c.CAData != "" {
		options = append(options, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) { return certs.Pool(c.InlineRoots()), nil }))
	}
	return options
}

// close is for when the context of the connections has ended.
func (d *dialer) close() {
	d.watching.Wait()
	for _, conn := range d.conns {
		conn.Close()
	}
}
