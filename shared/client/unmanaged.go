package client

import (
	"context"
	"errors"
	"os"

	"github.com/weftrm/weft/shared/ids"
)

// MasterEnv returns a master's variables, as NAME=VALUE, for the one attempt of an unmanaged application.
// It writes the master's credentials to new files in dir, which the caller removes when the master is done.
func (c *Client) MasterEnv(ctx context.Context, app ids.App, dir string) ([]string, error) {
	attempt := ids.Attempt{App: app, Number: 1}
	creds, err := c.conn.MasterCredentials(ctx, attempt)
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
