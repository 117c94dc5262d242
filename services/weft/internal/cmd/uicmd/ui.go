// Package uicmd has `weft ui`.
package uicmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/web"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
)

// Command returns `weft ui`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print a link that signs you in to the web pages",
		Long: `Print a link that signs you in to the web pages. Keep it secret: anyone who has it can read, kill, move and drain as
you, though not submit, until it expires or your credentials are revoked. To share a page, copy its address from the
browser.`,
		Example: `  weft ui
  curl -H "Authorization: Bearer $(weft ui --token)" http://127.0.0.1:8088/api/v1/nodes`,
		Args: cobra.NoArgs,
	}
	bare := cmd.Flags().Bool("token", false, "print only the token, for the HTTP API")
	lifetime := new(web.DefaultLifetime)
	cmd.Flags().Var((*cli.DurationFlag)(lifetime), "lifetime", "the link expires after `DURATION`, such as 90d")
	format := cli.FormatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("token", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *lifetime < time.Second || *lifetime > web.MaxLifetime {
			return cli.Usagef("--lifetime must be from 1s to %.0fh, not %v", web.MaxLifetime.Hours(), *lifetime)
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			token, err := c.WebToken(ctx, *lifetime)
			switch {
			case err != nil:
			case format.JSON:
				err = cli.JSONEncoder().Encode(token)
			case *bare:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Token)
			default: // a browser sends no fragment, so the token reaches no log on the way
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s/#token=%s\n", token.URL, token.Token)
			}
			return err
		})
	}
	return cmd
}
