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
func HealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health URL",
		Short: "Ask a service whether it is alive or ready",
		Long: `Health gets a service's /healthz or /readyz, prints the answer, and exits with 0 only if its status is
200. It is for containers that have no curl.`,
		Example: "  weft health http://127.0.0.1:4281/readyz",
		Args:    cobra.ExactArgs(1),
	}
	ca := cmd.Flags().String("ca", "", "the `file` of certificates that https is checked against (default: the system's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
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
