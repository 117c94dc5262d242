package servecmd

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config"
)

// serveConfigVariable is not WEFT_CONFIG, which names a client file and is often set in the same shell.
const serveConfigVariable = "WEFT_SERVE_CONFIG"

// The sections of cluster.yaml, and single keys, that each kind of process reads.
var (
	nodeSections = []string{
		"url", "ca", "ca_data", "credentials", "monitor", "node",
		"yarn.host", "yarn.listen", "yarn.master_port", "yarn.node_host", "yarn.node_listen", "yarn.node_port", "yarn.networks", "yarn.hdfs",
	}
	centralSections = []string{"url", "ca", "ca_data", "credentials", "monitor", "index", "replicas", "timeouts", "storage"}
	webSections     = []string{"url", "ca", "ca_data", "credentials", "monitor", "web"}
	yarnSections    = []string{
		"url", "ca", "ca_data", "credentials", "monitor",
		"yarn.host", "yarn.listen", "yarn.port", "yarn.master_port", "yarn.proxy_port", "yarn.networks", "yarn.users", "yarn.env", "yarn.key_life",
	}
)

// settingFlags are the keys of cluster.yaml that a command also takes from flags and variables.
type settingFlags []config.Setting

func addSettings(cmd *cobra.Command, sections ...string) settingFlags {
	settings := slices.DeleteFunc(config.Settings(), func(s config.Setting) bool {
		return !slices.Contains(sections, s.Section) && !slices.Contains(sections, s.Key)
	})
	for _, s := range settings {
		if s.Flag != "" {
			cmd.Flags().String(s.Flag, "", fmt.Sprintf("%s [$%s]", s.Help, s.Variable))
		}
	}
	return settings
}

// overrides puts a flag before its variable. A variable that is empty is not set, since Compose and
// systemd pass those on.
func (f settingFlags) overrides(cmd *cobra.Command) []config.Override {
	var all []config.Override
	for _, s := range f {
		if flag := cmd.Flags().Lookup(s.Flag); flag != nil && flag.Changed {
			all = append(all, config.Override{Setting: s, Source: "--" + s.Flag, Text: flag.Value.String()})
		} else if text := strings.TrimSpace(os.Getenv(s.Variable)); text != "" {
			all = append(all, config.Override{Setting: s, Source: s.Variable, Text: text})
		}
	}
	return all
}
