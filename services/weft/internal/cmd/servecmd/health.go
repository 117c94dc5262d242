package servecmd

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
)

const healthTime = 5 * time.Second

// HealthCommand returns `weft health`.
func HealthCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health [URL]",
		Short: "Check that the cluster's services are working",
		Long: `Check that the cluster's own services are working, and say what stops while one is not. The exit status is 1
if a service is down or hung.

With a URL, fetch one process's /healthz or /readyz instead, and exit with 0 only if the HTTP status is 200. Use that as
the health check of a container that has no curl.`,
		Example: "  weft health\n  weft health http://127.0.0.1:4281/readyz",
		Args:    cobra.MaximumNArgs(1),
	}
	format := cli.FormatFlag(cmd)
	ca := cmd.Flags().String("ca", "", "the `file` of certificates that https is checked against (default: the system's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && *ca != "":
			return cli.Usagef("--ca needs a URL")
		case len(args) == 0:
			return checkServices(cmd.Context(), cluster, format)
		case format.JSON:
			return cli.Usagef("--json cannot go with a URL")
		}
		if u, err := url.Parse(args[0]); err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return cli.Usagef("%.80q is not a URL, such as http://127.0.0.1:4281/readyz", args[0])
		}
		trust := &tls.Config{}
		if *ca != "" {
			pem, err := os.ReadFile(*ca)
			if err != nil {
				return cli.Usagef("--ca: %w", err)
			}
			trust.RootCAs = x509.NewCertPool()
			if !trust.RootCAs.AppendCertsFromPEM(pem) {
				return cli.Usagef("--ca: %s has no certificate in PEM form", *ca)
			}
		}
		client := http.Client{Timeout: healthTime, Transport: &http.Transport{TLSClientConfig: trust}}
		reply, err := client.Get(args[0])
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode == http.StatusOK {
			_, err := io.Copy(cmd.OutOrStdout(), reply.Body)
			return err
		}
		why, _ := io.ReadAll(io.LimitReader(reply.Body, 500)) // the status says enough without it
		return fmt.Errorf("status %d: %q", reply.StatusCode, strings.TrimSpace(string(why)))
	}
	return cmd
}
