package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/natsext"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/ceilings"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/services/weft/internal/natsserver"
)

// otherServersTime is how long after one server's answer the others have for theirs.
const otherServersTime = 200 * time.Millisecond

// errServersDown is in the error for servers that may yet be started.
var errServersDown = errors.New("start its NATS servers")

// connection is a cluster's NATS, as the operator of each of its two accounts.
type connection struct {
	core, audit jetstream.JetStream
	server      *natsserver.Server // nil unless it runs in this process
	log         *zap.Logger
}

// dial connects to a cluster's servers. If it has one, which is this machine's and is stopped, dial runs
// that, where nobody else can connect to it.
//
// A stock server takes no lock on its store, so only a refused connection shows that there is none. But a
// folder that is new, or of `weft dev`, has had no stock server, and its port may be another cluster's.
func dial(dir clusterdir.Dir, cfg config.Config, isNew bool, log *zap.Logger) (*connection, error) {
	c, one := &connection{log: log}, clusterdir.Exists(dir.NATSConfig())
	if one && (isNew || clusterdir.Exists(dir.DevLock())) {
		if err := c.runServer(dir); !errors.Is(err, natsserver.ErrInUse) {
			return c, err
		}
	}
	var options []nats.Option
	if cfg.CA != "" {
		options = append(options, nats.RootCAs(cfg.CA))
	}
	err := c.connect(dir, cfg.URL, options...)
	if one && errors.Is(err, nats.ErrNoServers) && onThisMachine(cfg.URL) {
		if err := c.runServer(dir); !errors.Is(err, natsserver.ErrInUse) {
			return c, err
		}
	}
	if _, network := errors.AsType[net.Error](err); network || errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("the cluster in %s does not answer at %s (%w); %w", dir, cfg.URL, err, errServersDown)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s with the keys in %s: %w", cfg.URL, dir, err)
	}
	return c, nil
}

func onThisMachine(address string) bool {
	u, err := url.Parse(address)
	return err == nil && certs.Loopback(u.Hostname())
}

func (c *connection) runServer(dir clusterdir.Dir) (err error) {
	if c.server, err = natsserver.StartPrivate(dir.NATSConfig(), c.log); err != nil {
		return err
	}
	if err := c.connect(dir, "", nats.InProcessServer(c.server)); err != nil {
		return errors.Join(err, c.close())
	}
	return nil
}

func (c *connection) connect(dir clusterdir.Dir, address string, options ...nats.Option) error {
	for account, js := range map[auth.Account]*jetstream.JetStream{auth.Core: &c.core, auth.Audit: &c.audit} {
		operator, err := dir.Operator(account)
		if err != nil {
			return err
		}
		conn, err := nats.Connect(address, append(options, operator)...)
		if err != nil {
			return err
		}
		if *js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(writeTime)); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) close() error {
	for _, js := range []jetstream.JetStream{c.core, c.audit} {
		if js != nil {
			js.Conn().Close()
		}
	}
	if c.server == nil {
		return nil
	}
	return c.server.Stop()
}

// whileConnected returns a context that ends if NATS stays away. Services wait for ever, and a command must not.
func (c *connection) whileConnected(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	c.core.Conn().SetClosedHandler(func(*nats.Conn) { cancel(errors.New("the connection to NATS was lost")) })
	return ctx
}

func (c *connection) streamNames(ctx context.Context) (names []string, err error) {
	err = retry.Do(ctx, c.log, "list the streams", func(ctx context.Context) error {
		names = nil
		list := c.core.StreamNames(ctx)
		for name := range list.Name() {
			names = append(names, name)
		}
		return list.Err()
	})
	return names, err
}

// checkAlone fails if a service is connected to any server.
func (c *connection) checkAlone(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, retry.TryTime)
	defer cancel()
	replies, err := natsext.RequestMany(ctx, c.core.Conn(), "$SYS.REQ.ACCOUNT.PING.CONNZ", nil, natsext.RequestManyStall(otherServersTime))
	if err != nil {
		return err
	}
	for msg, err := range replies {
		var reply struct{ Data server.Connz }
		if err == nil {
			err = json.Unmarshal(msg.Data, &reply)
		}
		if err != nil {
			return fmt.Errorf("ask NATS who is connected: %w", err)
		}
		for _, conn := range reply.Data.Conns {
			if service, _ := strings.CutPrefix(conn.Name, "weft "); slices.Contains(auth.Services(), auth.Service(service)) {
				return fmt.Errorf("the %s at %s is still running; stop every service but the node managers", service, conn.IP)
			}
		}
	}
	return nil
}

// stores is a handle on all that a backup holds.
type stores struct {
	js       jetstream.JetStream
	journal  *journal.Journal
	ceilings *ceilings.Store
	files    *storage.Store
	log      *zap.Logger
}

// openStores makes those that are missing. Their services set their limits when they start.
func openStores(ctx context.Context, js jetstream.JetStream, replicas int, log *zap.Logger) (s *stores, err error) {
	s = &stores{js: js, log: log}
	if s.journal, err = journal.Make(ctx, js, replicas, log); err != nil {
		return nil, err
	}
	if s.ceilings, err = ceilings.Open(ctx, js, replicas, log); err != nil {
		return nil, err
	}
	if _, err := streams.Ensure(ctx, js, streams.Paged(streams.History, streams.HistoryPrefix, replicas), log); err != nil {
		return nil, err
	}
	s.files, err = storage.Open(ctx, js, storage.Options{Replicas: replicas}, log)
	return s, err
}
