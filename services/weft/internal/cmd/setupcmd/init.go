// Package setupcmd has the commands that make or save a whole cluster: `weft init`, `backup` and `restore`.
package setupcmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

type initFlags struct {
	dir, listen, admin, ca string
	port                   uint16
	servers, public, web   []string
	nodes, users           []string
	certs, keys            []string
	tls, ifMissing, yarn   bool
}

// InitCommand returns `weft init`.
func InitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --dir DIR",
		Short: "Create the keys and configuration of a new cluster",
		Long: `Create a cluster's folder, with its keys, its configuration, and a file for each user and node. Nothing is started:
init prints the commands to run next.

Any address other than loopback turns on TLS, with generated certificates unless you give your own. Several NATS
servers also connect to each other, on their port plus 2000.`,
		Example: `  weft init --dir /srv/weft --nodes a,b --users ann,bo
  weft init --dir /srv/weft --servers n0.example:4222,n1.example:4222,n2.example:4222`,
		Args: cobra.NoArgs,
	}
	var f initFlags
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.dir, "dir", "", "create the cluster in `DIR`")
	flags.BoolVar(&f.ifMissing, "if-missing", false, "do nothing, and succeed, if DIR already has a cluster")
	flags.StringVar(&f.admin, "admin", "", "`NAME` of the first admin (default: yours)")
	flags.StringSliceVar(&f.users, "users", nil, "`NAMES` of other users, separated by commas")
	flags.StringSliceVar(&f.nodes, "nodes", nil, "`NAMES` of the nodes (default: this machine's)")
	cli.TitleFlags(flags, "Cluster")

	flags.StringSliceVar(&f.servers, "servers", nil, "`HOST:PORT` of each of 1, 3 or 5 NATS servers")
	flags.Uint16Var(&f.port, "port", clusterdir.DefaultPort, "without --servers, the `PORT` of one server on loopback")
	flags.StringSliceVar(&f.public, "public", nil, "`HOST:PORT` at which users reach each server (default: --servers)")
	flags.StringVar(&f.listen, "listen", "", "IP `ADDRESS` that the servers bind, such as 0.0.0.0 (default: each one's host)")
	flags.StringSliceVar(&f.web, "web-hosts", nil, "serve the web pages on the first of `HOSTS`, with a certificate for all; turns on TLS")
	flags.BoolVar(&f.tls, "tls", false, "use TLS even on loopback")
	flags.StringArrayVar(&f.certs, "tls-cert", nil, "`FILE` with your own certificate; give one for all servers, or one for each")
	flags.StringArrayVar(&f.keys, "tls-key", nil, "`FILE` with the key of each --tls-cert")
	flags.StringVar(&f.ca, "tls-ca", "", "`FILE` with the authority that signed --tls-cert")
	cli.TitleFlags(flags, "Network and TLS")

	addYarnFlags(cmd, &f.yarn)
	cli.TitleFlags(flags, "Hadoop gateway")
	cmd.MarkFlagsMutuallyExclusive("port", "servers")
	cmd.MarkFlagsMutuallyExclusive("web-hosts", "tls-cert")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key", "tls-ca")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.dir == "" {
			return cli.Usagef("say where to make the cluster, with --dir")
		}
		plan, err := f.plan()
		if err == nil {
			err = planYarn(cmd, f.yarn, &plan)
		}
		if err != nil {
			return cli.UsageError{Err: err}
		}
		folder := clusterdir.Dir(f.dir)
		if err := folder.Create(plan); f.ifMissing && errors.Is(err, clusterdir.ErrExists) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s holds a cluster already, and is left as it is.\n", folder)
			return nil
		} else if err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), nextSteps(folder, plan))
		return err
	}
	return cmd
}

func (f *initFlags) plan() (plan clusterdir.Plan, err error) {
	if f.port == 0 {
		return plan, errors.New("--port must be from 1 to 65535: the files that init writes have to name it")
	}
	plan = clusterdir.Plan{Port: int(f.port), Listen: f.listen, TLS: f.tls, WebHosts: f.web}
	if plan.Servers, err = parseAddresses("--servers", f.servers); err != nil {
		return plan, err
	}
	if plan.Public, err = parseAddresses("--public", f.public); err != nil {
		return plan, err
	}
	if err := cmp.Or(f.readNames(&plan), f.readCertificates(&plan)); err != nil {
		return plan, err
	}
	return plan, plan.Check()
}

func parseAddresses(flag string, typed []string) (addresses []clusterdir.Address, err error) {
	addresses = make([]clusterdir.Address, len(typed))
	for i, text := range typed {
		if addresses[i], err = clusterdir.ParseAddress(text); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return addresses, nil
}

func (f *initFlags) readNames(plan *clusterdir.Plan) error {
	admins, err := cli.DistinctNames[ids.User]("--admin", []string{cmp.Or(f.admin, string(host.CurrentUser()))})
	if err != nil {
		return err
	}
	plan.Admin = admins[0]
	if len(f.nodes) == 0 {
		hostname, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("read this machine's name, for want of --nodes: %w", err)
		}
		f.nodes = []string{hostname}
	}
	if plan.Nodes, err = cli.DistinctNames[ids.Node]("--nodes", f.nodes); err != nil {
		return err
	}
	plan.Users, err = cli.DistinctNames[ids.User]("--users", f.users)
	return err
}

func (f *initFlags) readCertificates(plan *clusterdir.Plan) (err error) {
	if len(f.certs) != len(f.keys) {
		return fmt.Errorf("--tls-cert is given %d times and --tls-key %d; give a key for each certificate", len(f.certs), len(f.keys))
	}
	for i := range f.certs {
		pair, err := clusterdir.ReadPair(f.certs[i], f.keys[i])
		if err != nil {
			return err
		}
		plan.Pairs = append(plan.Pairs, pair)
	}
	if len(f.certs) > 0 {
		plan.CA, err = os.ReadFile(f.ca)
	}
	return err
}

func nextSteps(dir clusterdir.Dir, plan clusterdir.Plan) string {
	var text strings.Builder
	text.WriteString("Start each of these, in any order:\n\n")
	servers := plan.Addresses()
	for i, server := range servers {
		fmt.Fprintf(&text, "  weft serve nats --config %s", cli.ShellWord(dir.ServerConfig(i, len(servers))))
		if !certs.Loopback(server.Host) {
			fmt.Fprintf(&text, "    # on %s, which needs only that file's folder", server.Host)
		}
		text.WriteString("\n")
	}
	config := cli.ShellWord(dir.Config())
	for _, service := range auth.Services() {
		if service != auth.Yarn || plan.Yarn.Host != "" {
			fmt.Fprintf(&text, "  weft serve %s --config %s\n", service, config)
		}
	}
	port := plan.Yarn.NodePort
	for i, node := range plan.Nodes {
		fmt.Fprintf(&text, "  weft serve %s --config %s --name %s", auth.NodeManager, config, cli.ShellWord(string(node)))
		if y := plan.Yarn; i > 0 && certs.Loopback(y.Host) { // then all nodes are on this machine
			port++
			for slices.Contains([]int{y.Port, y.MasterPort, y.ProxyPort}, port) {
				port++
			}
			fmt.Fprintf(&text, " --yarn-node-port %d", port)
		}
		text.WriteString("\n")
	}
	text.WriteString("\nRun each node manager as root, so that it keeps users apart. To run all tasks as yourself instead, add --run-as self.\n")
	fmt.Fprintf(&text, "\nThen, as %s, the admin:\n\n  weft --config %s run -- echo hello\n\n", plan.Admin, cli.ShellWord(dir.Client()))
	if plan.Yarn.Host != "" {
		fmt.Fprintf(&text, "Spark and YARN's other clients need this folder, or a copy, which holds no secret:\n\n  export HADOOP_CONF_DIR=%s\n\n", cli.ShellWord(dir.HadoopConf()))
	}
	fmt.Fprintf(&text, "This lists the one file that each user, auditor and node needs on another machine:\n\n  weft creds list --dir %s\n", cli.ShellWord(string(dir)))
	return text.String()
}
