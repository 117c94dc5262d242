// Package cli has what the groups of commands share: the connection to a cluster, printing, flags, signals, and the
// error that means wrong usage. It has no command of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// Cluster is the one that the command line chooses. Its path is known only once flags have been parsed.
type Cluster struct{ ConfigPath *string }

// Use calls work with a connection.
func (c Cluster) Use(ctx context.Context, work func(context.Context, *client.Client) error) error {
	host.ExpectBulk()
	conn, err := client.Open(ctx, *c.ConfigPath)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.OnDelay(Delays.report)
	return work(ctx, conn)
}

// queryFlags has the flag that fills each field of a query.
var queryFlags = map[string]string{
	"user": "user", "queue": "queue", "name": "name", "tag": "tag", "since": "since", "until": "until", "page": "page",
	"order": "sort", "kinds": "kind", "cursor": "after", "application_id": "app",
}

// Query is Use for a command whose request is made of its flags, so that a refusal names the flag, and an
// invalid one is wrong usage.
func (c Cluster) Query(ctx context.Context, work func(context.Context, *client.Client) error) error {
	err := c.Use(ctx, work)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok {
		if field, _, _ := strings.Cut(refusal.Field, "["); queryFlags[field] != "" {
			err = apierr.New(refusal.Code, "--"+queryFlags[field], "%s", refusal.Message)
		}
	}
	if errors.Is(err, apierr.Invalid) {
		return UsageError{Err: err}
	}
	return err
}

// UseApp is Use for a command whose one argument is an application's id.
func (c Cluster) UseApp(cmd *cobra.Command, work func(context.Context, *client.Client, ids.App) error) {
	c.UseAppAnd(cmd, "", nil, work)
}

// UseAppAnd is UseApp for a command with a second argument, if parse is given.
func (c Cluster) UseAppAnd(cmd *cobra.Command, second string, parse func(string) error, work func(context.Context, *client.Client, ids.App) error) {
	var app AppRef
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case parse == nil && len(args) != 1:
			return fmt.Errorf("give one application id, not %d arguments", len(args))
		case parse != nil && len(args) != 2:
			return fmt.Errorf("give an application id and %s", second)
		}
		if app, err = ParseAppRef(args[0]); err != nil || parse == nil {
			return err
		}
		return parse(strings.TrimSpace(args[1]))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.Use(cmd.Context(), func(ctx context.Context, conn *client.Client) error {
			id, err := app.Resolve(ctx, conn)
			if err != nil {
				return err
			}
			return work(ctx, conn, id)
		})
	}
}
