package main

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/service/host"
)

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	NATS     string `json:"nats_server"` // the embedded one
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print Weft's version",
		Example: "  weft version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := versionReport{host.Version(), runtime.Version(), server.VERSION, runtime.GOOS + "/" + runtime.GOARCH}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(v)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "weft %s (%s, nats-server %s, %s)\n", v.Version, v.Go, v.NATS, v.Platform)
		return err
	}
	return cmd
}
