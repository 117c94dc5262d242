package yarn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// users are those for whom the gateway acts. Each is connected when first needed.
type users struct {
	config config.Config
	log    *zap.Logger

	mu    sync.Mutex
	links map[ids.User]*rpc.Conn // nil until then
}

// user calls the cluster with one user's own credentials.
type user struct {
	*rpc.Conn
	name ids.User
}

func newUsers(cfg config.Config, log *zap.Logger) (*users, error) {
	u := &users{config: cfg, log: log, links: map[ids.User]*rpc.Conn{}}
	for _, name := range cfg.Yarn.Users {
		if _, err := os.Stat(auth.Folder(cfg.Credentials).User(name)); err != nil {
			return nil, host.BadFile(fmt.Errorf("yarn.users lists %q, so the gateway needs the file that `weft creds add user` wrote: %w", name, err))
		}
		u.links[name] = nil
	}
	return u, nil
}

// claimed believes the name that a client gives, as Hadoop does, if it is listed.
func (u *users) claimed(_ context.Context, from ipc.Caller) (user, error) {
	return u.get(ids.User(from.User))
}

func (u *users) get(name ids.User) (user, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	link, listed := u.links[name]
	switch {
	case !listed && strings.Contains(string(name), "@"): // a principal
		return user{}, ipc.ErrKerberos
	case !listed:
		return user{}, apierr.New(apierr.Forbidden, "", "the Hadoop gateway does not act for %.80q; add that user to yarn.users, or set HADOOP_USER_NAME", name)
	case link == nil:
		token := ids.Token(name)
		conn, err := dial(u.config, nats.UserCredentials(auth.Folder(u.config.Credentials).User(name)), bus.Client.Inbox(token), u.log)
		if err != nil {
			return user{}, err
		}
		link = bus.Client.Attach(conn, token, u.log)
		u.links[name] = link
	}
	return user{link, name}, nil
}

// reader returns a user by whom to read reports, which are the same for all.
func (u *users) reader() (reader user, err error) {
	for _, name := range u.config.Yarn.Users {
		if reader, err = u.get(name); !errors.Is(err, apierr.Forbidden) {
			break
		}
	}
	return reader, err
}

func (u *users) close() {
	for _, link := range u.links {
		if link != nil {
			link.Close()
		}
	}
}

func dial(cfg config.Config, identity nats.Option, inbox string, log *zap.Logger) (*nats.Conn, error) {
	conn, err := host.Dial(cfg, auth.Yarn, identity, inbox, log)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, apierr.New(apierr.Forbidden, "", "NATS refused the credentials that the Hadoop gateway has for this caller; they may be revoked")
	} else if err != nil {
		return nil, apierr.New(apierr.Unavailable, "", "connect to NATS: %v", err)
	}
	return conn, nil
}
