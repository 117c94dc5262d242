package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/dev"
	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

func initCommand() *cobra.Command {
	var (
		dir          string
		port         uint16
		nodes, users []string
	)
	cmd := &cobra.Command{
		Use:   "init --dir D",
		Short: "Make the keys and files of a cluster whose services run apart",
		Long: `Init makes a cluster in a folder: its keys, the configuration of a stock nats-server and of the
services, and a client file for each user. Whoever runs it is the admin. It starts nothing, and
prints the commands that do.`,
		Example: "  weft init --dir /srv/weft --nodes a,b --users ann,bo",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "dir", "", "the `folder` to make the cluster in")
	flags.Uint16Var(&port, "port", 4222, "the `port` of NATS, on loopback")
	flags.StringSliceVar(&nodes, "nodes", nil, "the `names` of the nodes (default: this machine's)")
	flags.StringSliceVar(&users, "users", nil, "the `names` of further users")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if dir == "" {
			return usagef("say where to make the cluster, with --dir")
		}
		plan, err := planCluster(int(port), nodes, users)
		if err != nil {
			return err
		}
		folder := clusterdir.Dir(dir)
		if err := folder.Create(plan); err != nil {
			return err
		}
		if err := folder.WriteClient(plan.Admin, plan.Port); err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), nextSteps(folder, plan))
		return err
	}
	return cmd
}

func planCluster(port int, nodes, users []string) (plan clusterdir.Plan, err error) {
	if port == 0 {
		return plan, usagef("--port must be from 1 to 65535: the files that init writes have to name it")
	}
	if len(nodes) == 0 {
		hostname, err := os.Hostname()
		if err != nil {
			return plan, fmt.Errorf("read this machine's name: %w", err)
		}
		nodes = []string{hostname}
	}
	plan = clusterdir.Plan{Port: port, Admin: clusterdir.Caller()}
	if plan.Nodes, err = distinctNames[ids.Node]("--nodes", nodes); err != nil {
		return plan, err
	}
	plan.Users, err = distinctNames[ids.User]("--users", users)
	return plan, err
}

func distinctNames[Name ~string](flag string, typed []string) ([]Name, error) {
	names := make([]Name, len(typed))
	for i, name := range typed {
		name = strings.TrimSpace(name)
		if err := clusterdir.CheckName(name); err != nil {
			return nil, usagef("%s: %w", flag, err)
		}
		names[i] = Name(name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func nextSteps(dir clusterdir.Dir, plan clusterdir.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Start each of these, in any order:\n\n  nats-server -c %s\n", shellWord(dir.NATSConfig()))
	config := shellWord(dir.Config())
	for _, service := range dev.Services() {
		if service.Name != auth.NodeManager {
			fmt.Fprintf(&text, "  weft serve %s --config %s\n", service.Name, config)
		}
	}
	for _, node := range plan.Nodes {
		fmt.Fprintf(&text, "  weft serve %s --config %s --name %s\n", auth.NodeManager, config, shellWord(string(node)))
	}
	fmt.Fprintf(&text, "\nThen, as %s, the admin:\n\n  weft --config %s run -- echo hello\n\n", plan.Admin, shellWord(dir.Client()))
	for _, user := range plan.Users {
		fmt.Fprintf(&text, "The client file of %s is %s\n", user, shellWord(dir.UserClient(user)))
	}
	fmt.Fprintf(&text, "Auditors connect to %s with %s\n", clusterdir.URL(plan.Port), shellWord(dir.Credentials().Auditor()))
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w./-][\w./=-]*$`)

// shellWord quotes text so that a command with it in can be pasted.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
