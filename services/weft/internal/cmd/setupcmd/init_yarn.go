package setupcmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

// initYarnKeys are the settings that init takes as flags, and writes.
var initYarnKeys = []string{
	"yarn.host", "yarn.listen", "yarn.port", "yarn.master_port", "yarn.proxy_port", "yarn.node_port", "yarn.networks", "yarn.users", "yarn.hdfs",
}

func addYarnFlags(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "yarn", false, "set up the gateway for Spark and MapReduce; by default on loopback, for every user")
	for _, s := range config.Settings() {
		if slices.Contains(initYarnKeys, s.Key) {
			cmd.Flags().String(s.Flag, "", s.Help)
		}
	}
}

// planYarn checks the flags as the gateway will check the file, and gives the gateway's users credentials.
func planYarn(cmd *cobra.Command, on bool, plan *clusterdir.Plan) error {
	var standIns, given []config.Override
	for _, s := range config.Settings() {
		if text, ok := map[string]string{"url": clusterdir.URL(clusterdir.DefaultPort), "yarn.host": "127.0.0.1"}[s.Key]; ok {
			standIns = append(standIns, config.Override{Setting: s, Source: "--yarn", Text: text})
		}
		if slices.Contains(initYarnKeys, s.Key) && cmd.Flags().Changed(s.Flag) {
			if !on {
				return fmt.Errorf("--%s needs --yarn", s.Flag)
			}
			given = append(given, config.Override{Setting: s, Source: "--" + s.Flag, Text: cmd.Flag(s.Flag).Value.String()})
		}
	}
	if !on {
		return nil
	}
	cfg, err := config.Sources{Overrides: slices.Concat(standIns, given)}.Load()
	if err != nil {
		return err
	}
	y := cfg.Yarn
	if len(y.Users) == 0 && certs.Loopback(y.Listen) {
		y.Users = slices.Compact(slices.Sorted(slices.Values(append([]ids.User{plan.Admin}, plan.Users...))))
	}
	if err := y.CheckGateway(); err != nil {
		return fmt.Errorf("%w; beyond loopback, give --yarn-host and --yarn-users", err)
	}
	for _, user := range y.Users {
		if err := clusterdir.CheckName(string(user)); err != nil {
			return fmt.Errorf("--yarn-users: %w", err)
		}
		if !slices.Contains(plan.Users, user) {
			plan.Users = append(plan.Users, user)
		}
	}
	plan.Yarn = y
	return clusterdir.CheckHDFS(y.HDFS)
}
