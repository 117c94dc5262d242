// Package client is how a program uses a cluster as a user: it submits applications, uploads their files,
// and reads reports, output and history.
//
// Calls ride out restarts and outages: they retry until their context ends. The exception is a cluster that
// has never answered this client, which is given up after a few seconds. A refusal is an [*apierr.Error].
package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/transfer"
)

// firstAnswer is long enough for a standby to take over from a leader that has just died.
const firstAnswer = 6 * time.Second

// Client is a user's connection to a cluster. It is safe for concurrent use.
type Client struct {
	config Config
	conn   *rpc.Conn
	jwt    string
	user   ids.User

	route        *transfer.Route
	missedOutput atomic.Bool
}

// Open connects to the cluster that a client.yaml describes. An empty path means the file that WEFT_CONFIG
// names, or else the one in [DefaultDir].
func Open(ctx context.Context, configPath string) (*Client, error) {
	config, err := readConfig(configPath)
	if err != nil {
		return nil, err
	}
	c := &Client{route: new(transfer.Route), config: config}
	if c.jwt, err = config.userJWT(); err == nil {
		err = c.readName()
	}
	if err != nil {
		return nil, fmt.Errorf("read the credentials in %s: %w", cmp.Or(config.Creds, "creds_data"), err)
	}
	if c.conn, err = rpc.Dial(ctx, c.link()); err != nil {
		return nil, fmt.Errorf("%w; check that the cluster is running (`weft dev` starts one here), and that these credentials are its own, and are not revoked, replaced, or held after a restore", err)
	}
	return c, nil
}

func (c *Client) link() rpc.Config {
	config, token := c.config, ids.Token(c.user)
	return rpc.Config{
		URL: config.URL, Creds: config.Creds, CA: config.CA, CredsData: config.CredsData, CAData: config.CAData,
		Subject: "weft.v1.client." + token, Inbox: "_INBOX.client." + token,
		FirstAnswer: firstAnswer,
	}
}

// Delay is a call that has gone unanswered, or has been retried, for a second or two.
type Delay struct {
	Operation string // as the protocol names it, such as submit
	Cause     error  // the latest
}

// OnDelay has report called, again and again, for as long as a call is held up. Waiting for something to happen, such as
// the end of an application, is no delay. It runs in the goroutine of the call, so it must not block.
func (c *Client) OnDelay(report func(Delay)) {
	c.conn.OnDelay(func(op string, cause error) { report(Delay{op, cause}) })
}

// User returns whom the client acts as.
func (c *Client) User() ids.User { return c.user }

// Close ends the connection, and with it every call in progress. Applications go on.
func (c *Client) Close() {
	c.conn.Close()
	c.route.Close()
}

func (c Config) userJWT() (encoded string, err error) {
	creds := []byte(c.CredsData)
	if c.Creds != "" {
		if creds, err = os.ReadFile(c.Creds); err != nil {
			return "", err
		}
	}
	return jwt.ParseDecoratedJWT(creds)
}

func (c *Client) readName() error {
	claims, err := jwt.DecodeUserClaims(c.jwt)
	if err == nil {
		c.user, err = ids.ParseToken[ids.User](claims.Name)
	}
	return err
}

func badReply(err error) error {
	return apierr.New(apierr.Internal, "", "the cluster's reply cannot be read: %v", err)
}
