// Package rpc owns a caller's connection to a cluster, and the retries that make a request over it reliable.
// It leans on one rule of the protocol: every request is safe to repeat.
//
// The library in shared/ uses it through [Dial]. A service that calls as a node, a user or a master uses [Attach].
package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/internal/backoff"
)

// Config says where a cluster is, and who calls it.
type Config struct {
	URL   string
	Creds string // a file
	CA    string // a file, or empty

	CredsData, CAData string // in place of those files
	Bearer            string // in place of credentials: a JWT that needs no key

	Subject string // the caller's subjects, without the operation
	Inbox   string // the prefix under which it may hear replies

	// FirstAnswer is how long a call is retried while the cluster has never answered on this connection.
	// With 0 there is no such limit, and Dial too waits for a server that is down.
	FirstAnswer time.Duration

	// Ping is how often the link is tested; three failures end it. By default it leaves time for uploads on a slow one.
	Ping time.Duration

	// Renewed says that somebody renews the file Creds, so that a connection that is refused keeps trying.
	Renewed bool
}

// Conn is a connection that outlives outages. It is safe for concurrent use.
type Conn struct {
	config   Config
	policy   policy
	warn     func(op string, cause error) // only from Attach
	nats     *nats.Conn
	answered atomic.Bool
	onDelay  atomic.Pointer[func(op string, cause error)]
	denials  denials

	mu      sync.Mutex
	changed chan struct{} // closed, and replaced, when the link comes back or closes for good, or a service has a new leader
}

// accountLoadTime is the pause before a refusal is believed. A server that has just started may check a
// client against an account that it has only half loaded.
const accountLoadTime = 250 * time.Millisecond

// Dial connects to a cluster.
func Dial(ctx context.Context, config Config) (*Conn, error) {
	c := &Conn{config: config, policy: forUsers, changed: make(chan struct{})}
	options := []nats.Option{
		nats.Name(config.Subject),
		nats.CustomInboxPrefix(config.Inbox),
		nats.MaxReconnects(-1),
		nats.CustomReconnectDelay(backoff.Reconnect.Delay),
		nats.ReconnectBufSize(-1), // Call sends again by itself, so a buffer would only hold copies
		nats.PingInterval(cmp.Or(config.Ping, 10*time.Second)),
		nats.ReconnectHandler(c.wake),
		nats.ClosedHandler(c.wake),
		nats.ErrorHandler(c.denials.hear), // the default prints; Call reports
	}
	options = append(options, config.keys()...)
	if config.Renewed {
		options = append(options, nats.IgnoreAuthErrorAbort())
	}
	for tries, refused := 0, false; ; tries++ {
		var err error
		if c.nats, err = nats.Connect(config.URL, options...); err == nil {
			c.hearLeaders()
			return c, nil
		}
		pause := backoff.Default.Delay(tries)
		if errors.Is(err, nats.ErrAuthorization) && !refused {
			pause, refused = accountLoadTime, true
		} else if config.FirstAnswer != 0 || !isOutage(err) {
			return nil, fmt.Errorf("connect to %s: %w", config.URL, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("connect to %s: %w: %w", config.URL, err, ctx.Err())
		}
	}
}

// Attach makes calls on a service's own connection, which has the credentials and the inbox of the caller whose
// subjects these are. It calls warn now and then about a request that keeps failing.
func Attach(conn *nats.Conn, subject string, warn func(op string, cause error)) *Conn {
	c := &Conn{config: Config{Subject: subject, Inbox: conn.Opts.InboxPrefix}, policy: forServices, warn: warn, nats: conn, changed: make(chan struct{})}
	c.hearLeaders()
	return c
}

// LeaderSubject returns where the caller with this inbox prefix hears that its service has a new leader.
func LeaderSubject(inbox string) string { return inbox + ".leader" }

// hearLeaders has every call in progress sent again when there is a new leader. The last one may have died with
// a request, whose caller would otherwise wait out its whole poll.
func (c *Conn) hearLeaders() {
	_, _ = c.nats.Subscribe(LeaderSubject(c.config.Inbox), func(*nats.Msg) { c.wake(c.nats) }) // without it, calls time out and are sent again
}

func (c Config) keys() []nats.Option {
	identity := nats.UserCredentials(c.Creds)
	if c.CredsData != "" {
		identity = nats.UserCredentialBytes([]byte(c.CredsData))
	}
	if c.Bearer != "" {
		identity = nats.UserJWT(func() (string, error) { return c.Bearer, nil }, func([]byte) ([]byte, error) { return nil, nil })
	}
	switch {
	case c.CA != "":
		return []nats.Option{identity, nats.RootCAs(c.CA)}
	case c.CAData != "":
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(c.CAData)) // with none in it, no server passes
		return []nats.Option{identity, nats.Secure(&tls.Config{RootCAs: roots})}
	}
	return []nats.Option{identity}
}

// isOutage tells a server that is down from credentials or certificates that will never do.
func isOutage(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// Close ends the connection and, if it is from [Dial], every call in progress.
func (c *Conn) Close() { c.nats.Close() }

func (c *Conn) wake(*nats.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Conn) linkChanged() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}
