package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/transfer"
)

// webPatience is short since a cluster need not have a web at all.
const webPatience = time.Second

// WebToken signs a user in to the web pages and the HTTP API.
type WebToken struct {
	URL       string    `json:"url"` // of the pages, with no path
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// WebToken asks web for a token that lasts so long or, with 0, for 12 hours. It does not wait for a
// web that is not running.
func (c *Client) WebToken(ctx context.Context, lifetime time.Duration) (WebToken, error) {
	request := &weftv1.WebTokenRequest{Jwt: c.jwt, LifetimeMs: lifetime.Milliseconds()}
	var reply weftv1.WebTokenReply
	brief, cancel := context.WithTimeout(ctx, webPatience)
	defer cancel()
	err := c.conn.Call(brief, "web-token", request, &reply)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, rpc.ErrNoService) { // one is there, and slow
		err = c.conn.Call(ctx, "web-token", request, &reply)
	}
	if errors.Is(err, rpc.ErrNoService) {
		err = apierr.New(apierr.Unavailable, "", "the web service of the cluster at %s is not running; start it with `weft serve web`", c.config.URL)
	}
	if err != nil {
		return WebToken{}, err
	}
	return WebToken{reply.GetUrl(), reply.GetToken(), rpc.Time(reply.GetExpiresAt())}, nil
}

// OpenWithToken connects to the URL of config, trusting its CA, with a [WebToken] in place of credentials.
// Such a client reads, kills, moves, drains and resumes. Any other call of it is refused.
func OpenWithToken(ctx context.Context, config Config, token string) (*Client, error) {
	c := &Client{route: new(transfer.Route), config: config, jwt: token}
	if err := c.readName(); err != nil {
		return nil, fmt.Errorf("read the token: %w", err)
	}
	link := c.link()
	link.Bearer, link.Inbox = token, link.Inbox+".web"
	var err error
	if c.conn, err = rpc.Dial(ctx, link); err != nil {
		return nil, err
	}
	return c, nil
}
