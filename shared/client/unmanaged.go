package client

import (
	"context"
	"errors"
	"os"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// MasterEnv returns a master's variables, as NAME=VALUE, for the one attempt of an unmanaged application.
// It writes the master's credentials to new files in dir, which the caller removes when the master is done.
func (c *Client) MasterEnv(ctx context.Context, app ids.App, dir string) ([]string, error) {
	attempt := ids.Attempt{App: app, Number: 1}
	creds, err := c.credentials(ctx, attempt)
	if err != nil {
		return nil, err
	}
	credsFile, err := writeNew(dir, "master-*.creds", creds)
	if err != nil {
		return nil, err
	}
	caFile := c.config.CA
	if c.config.CAData != "" {
		if caFile, err = writeNew(dir, "ca-*.pem", []byte(c.config.CAData)); err != nil {
			return nil, err
		}
	}
	return []string{
		"WEFT_APP_ID=" + app.String(),
		"WEFT_ATTEMPT_ID=" + attempt.String(),
		"NATS_URL=" + c.config.URL,
		"NATS_CREDS=" + credsFile,
		"NATS_CA=" + caFile,
		"NATS_INBOX_PREFIX=_INBOX.am." + attempt.String(),
	}, nil
}

func writeNew(dir, pattern string, data []byte) (path string, err error) {
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// credentials makes a key, which never leaves this machine, and has the cluster vouch for it.
func (c *Client) credentials(ctx context.Context, attempt ids.Attempt) ([]byte, error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	seed, err := key.Seed()
	if err != nil {
		return nil, err
	}
	var reply weftv1.CredentialsReply
	if err := c.conn.Call(ctx, "credentials", &weftv1.CredentialsRequest{AttemptId: attempt.String(), PublicKey: public}, &reply); err != nil {
		return nil, err
	}
	return jwt.FormatUserConfig(reply.GetJwt(), seed)
}
