package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Requests in progress past these are refused, so that one user's flood leaves room for others.
	maxOfUser, maxOfAll = 64, 256

	// Past maxConnections the one that has been idle longest is closed. It is above maxOfAll, so there is one.
	maxConnections = 512
	maxIdle        = 5 * time.Minute
)

// connections keeps a connection to NATS for each token in use, so that it is the cluster that says what a
// request may do.
type connections struct {
	cluster client.Config

	mu      sync.Mutex
	byToken map[string]*connection
	ofUser  map[ids.User]int // requests in progress
	ofAll   int
}

type connection struct {
	open     func() (*client.Client, error) // dials once, however many requests wait for it
	requests int
	used     time.Time
}

func newConnections(cluster client.Config) *connections {
	return &connections{cluster: cluster, byToken: map[string]*connection{}, ofUser: map[ids.User]int{}}
}

// use calls work with the token's connection. NATS closes that of a token that it no longer takes, and to
// dial again is the way to learn whether that was why.
func (p *connections) use(ctx context.Context, token auth.Token, work func(*client.Client) error) error {
	err := p.try(ctx, token, work)
	if errors.Is(err, nats.ErrConnectionClosed) && ctx.Err() == nil {
		err = p.try(ctx, token, work)
	}
	return err
}

func (p *connections) try(ctx context.Context, token auth.Token, work func(*client.Client) error) error {
	conn, err := p.acquire(context.WithoutCancel(ctx), token, time.Now())
	if err != nil {
		return err
	}
	var broken bool
	defer func() { p.release(token, conn, broken) }()
	c, err := conn.open()
	broken = err != nil
	if errors.Is(err, nats.ErrAuthorization) {
		return apierr.New(Unauthenticated, "", "the cluster refuses the token: its credentials have been revoked, or it has just expired")
	} else if broken {
		return apierr.New(apierr.Unavailable, "", "web cannot reach the cluster: %v", err)
	}
	err = work(c)
	broken = errors.Is(err, nats.ErrConnectionClosed)
	return err
}

func (p *connections) acquire(ctx context.Context, token auth.Token, now time.Time) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ofUser[token.User] >= maxOfUser || p.ofAll >= maxOfAll {
		return nil, &apierr.Error{Code: apierr.Limit, Retry: true, Message: fmt.Sprintf(
			"too many requests are in progress; the limits are %d for a user, and %d for all", maxOfUser, maxOfAll)}
	}
	conn := p.byToken[token.Text]
	if conn == nil {
		if len(p.byToken) >= maxConnections {
			p.drop(p.idlest())
		}
		conn = &connection{open: sync.OnceValues(func() (*client.Client, error) { return client.OpenWithToken(ctx, p.cluster, token.Text) })}
		p.byToken[token.Text] = conn
	}
	conn.requests, conn.used = conn.requests+1, now
	p.ofUser[token.User]++
	p.ofAll++
	return conn, nil
}

func (p *connections) release(token auth.Token, conn *connection, broken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.requests--
	p.ofAll--
	p.ofUser[token.User]--
	if p.ofUser[token.User] == 0 {
		delete(p.ofUser, token.User)
	}
	if broken && p.byToken[token.Text] == conn {
		delete(p.byToken, token.Text)
	}
}

func (p *connections) idlest() (token string) {
	for text, conn := range p.byToken {
		if conn.requests == 0 && (token == "" || conn.used.Before(p.byToken[token].used)) {
			token = text
		}
	}
	return token
}

func (p *connections) drop(token string) {
	if c, err := p.byToken[token].open(); err == nil {
		c.Close()
	}
	delete(p.byToken, token)
}

func (p *connections) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byToken)
}

// Sweep closes idle connections until ctx ends.
func (p *connections) Sweep(ctx context.Context) {
	for ticks := time.Tick(maxIdle / 5); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			p.dropIf(func(conn *connection) bool { return conn.requests == 0 && now.Sub(conn.used) > maxIdle })
		}
	}
}

// Close closes every connection.
func (p *connections) Close() { p.dropIf(func(*connection) bool { return true }) }

func (p *connections) dropIf(spent func(*connection) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for token, conn := range p.byToken {
		if spent(conn) {
			p.drop(token)
		}
	}
}
