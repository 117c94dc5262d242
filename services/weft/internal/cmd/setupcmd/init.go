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
		Use:   "init --dir D",
		Short: "Make the keys and files of a cluster whose services run apart",
		Long: `Init makes a cluster in a folder: its keys, the configuration of NATS and of the services, and one
file for each user and each node. It starts nothing, and prints the commands that do.

Any address that is not loopback turns TLS on. The cluster makes its own certificates unless it is
given yours. Several servers also listen for each other, 2000 above their ports.`,
		Example: `  weft init --dir /srv/weft --nodes a,b --users ann,bo
  weft init --dir /srv/weft --servers n0.example:4222,n1.example:4222,n2.example:4222
  weft init --dir /srv/weft --servers n0.example --yarn --yarn-host n0.example --yarn-networks 10.1.0.0/16 --yarn-users etl`,
		Args: cobra.NoArgs,
	}
	var f initFlags
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", "", "the `folder` to make the cluster in")
	flags.BoolVar(&f.ifMissing, "if-missing", false, "succeed, and change nothing, if the folder holds a cluster")
	flags.Uint16Var(&f.port, "port", clusterdir.DefaultPort, "the `port` of one NATS server on loopback")
	flags.StringSliceVar(&f.servers, "servers", nil, "one, three or five NATS servers, each as `HOST:PORT`")
	flags.StringSliceVar(&f.public, "public", nil, "where users reach each server, as `HOST:PORT` (default: as --servers)")
	flags.StringVar(&f.listen, "listen", "", "the IP `address` that the servers bind, such as 0.0.0.0 (default: each one's host)")
	flags.BoolVar(&f.tls, "tls", false, "use TLS even on loopback")
	flags.StringArrayVar(&f.certs, "tls-cert", nil, "the `file` of your own certificate; once for all servers, or once for each")
	flags.StringArrayVar(&f.keys, "tls-key", nil, "the `file` of its key")
	flags.StringVar(&f.ca, "tls-ca", "", "the `file` of the authority that signed it")
	flags.StringSliceVar(&f.web, "web-hosts", nil, "make web a certificate for these `hosts`, and have it listen on the first; it turns TLS on")
	flags.StringVar(&f.admin, "admin", "", "the `name` of the first admin (default: yours)")
	flags.StringSliceVar(&f.nodes, "nodes", nil, "the `names` of the nodes (default: this machine's)")
	flags.StringSliceVar(&f.users, "users", nil, "the `names` of further users")
	addYarnFlags(cmd, &f.yarn)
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
