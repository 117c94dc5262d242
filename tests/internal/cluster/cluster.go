// Package cluster runs real clusters for tests, out of the weft binary and a stock nats-server.
//
//	c := cluster.Start(t, cluster.Options{Nodes: 2})
//	id := c.MustRun("run", "--detach", "--", "sleep", "60")
//	c.Restart(cluster.Scheduler)
//
// A test that breaks nothing can use [Shared] instead. Any other cluster ends with its test, and leaves
// no process. The test fails if a process exits by itself or does not stop cleanly, and a test that
// fails prints the logs. Methods that start or end processes are for the test's own goroutine.
package cluster

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// The names of processes. A node manager's is its node's: node0, node1 and so on. Further copies of a
// service, and further servers, are scheduler-1, nats-1 and so on.
const (
	NATS            = "nats"
	Scheduler       = "scheduler"
	ResourceTracker = "resourcetracker"
	AppMaster       = "appmaster"
	HistoryWriter   = "historywriter"
	ClientAPI       = "clientapi"
	Web             = "web" // only with [Options.Web]
	Dev             = "dev" // the only one, with [Options.Dev]
)

// Services is every service but the node manager, web and the Hadoop gateway.
var Services = []string{Scheduler, ResourceTracker, AppMaster, HistoryWriter, ClientAPI}

// Options describe a cluster. The zero value is separate processes, with one node.
type Options struct {
	Dev            bool     // run `weft dev`, which starts sooner
	Nodes          int      // 1 by default
	Memory, VCores string   // of each node; 16G and 16 by default
	Resources      []string // of each node, such as gpu=2; not with Dev
	Users          []string // besides the admin
	Web            bool     // run web; see [Cluster.SignIn]
	Queues         string   // the text of a queue file

	Yarn *YarnOptions // run the Hadoop gateway; see [Cluster.Gateway]

	Settings string   // further lines for cluster.yaml
	Env      []string // further variables, each NAME=VALUE, for its processes; not for [Cluster.Command]

	Servers int  // of NATS: 1 by default, or 3; not with Dev
	Copies  int  // of each of [Services]; 1 by default; not with Dev
	TLS     bool // with the cluster's own authority; not with Dev
	Proxied bool // each process has a [Link]; not with Dev

	Binary   string // a build of weft to run in place of the usual one, and of the stock nats-server
	MayCrash bool   // a process that exits by itself does not fail the test; see [Cluster.Crashes]

	NodeFlags map[string][]string // further flags for node managers, by name; not with Dev

	BeforeStart func(*Cluster) // is called before any process starts: after `weft init`, or with Dev before there is a folder

	// Each is the product's default if it is zero.
	NodeExpiry, MasterExpiry, LaunchExpiry, Lease, KillGrace time.Duration
}

// Cluster is a running cluster.
type Cluster struct {
	Dir     string   // its folder
	Config  string   // the admin's client file, or with [Shared] that of the test's own user
	URL     string   // of NATS
	Nodes   []string // their names
	Servers []string // the names of the NATS servers
	Gateway Gateway  // with [Options.Yarn]

	t         testing.TB
	options   Options
	user      string // whom Config is for, on a cluster that is [Shared]
	ports     []int  // of the servers
	links     map[string]*Link
	listeners []io.Closer
	logs      string
	env       []string
	lines     map[string][]string // the command line of each process
	processes map[string]*process
	orphans   []*ps.Process // containers whose node manager was killed

	mu      sync.Mutex
	crashes []string
}

// Start returns a cluster that is ready.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	// The space checks that every path stays one word.
	dir := filepath.Join(t.TempDir(), "a cluster")
	c := &Cluster{
		Dir: dir, Config: filepath.Join(dir, "client.yaml"), Servers: copies(NATS, o.Servers), options: o, links: map[string]*Link{},
		t: t, logs: t.TempDir(), env: append(environment(t), o.Env...), lines: map[string][]string{}, processes: map[string]*process{},
	}
	var addresses []string
	for range c.Servers {
		port := FreeServerPort(t)
		c.ports, addresses = append(c.ports, port), append(addresses, loopback(port))
	}
	c.URL = "nats://" + strings.Join(addresses, ",nats://")
	for i := range cmp.Or(o.Nodes, 1) {
		c.Nodes = append(c.Nodes, "node"+strconv.Itoa(i))
	}
	t.Cleanup(c.cleanup)
	size := []string{"--memory", cmp.Or(o.Memory, "16G"), "--vcores", cmp.Or(o.VCores, "16")}
	if o.Dev {
		c.startDev(o, strconv.Itoa(c.ports[0]), size)
	} else {
		c.startApart(o, addresses, size)
	}
	c.WaitReady()
	if o.Yarn != nil {
		c.WaitGateway()
	}
	if o.Queues != "" && !o.Dev {
		c.MustRun("queue", "apply", c.QueueFile(o.Queues))
	}
	return c
}

// QueueFile writes a new queue file, and returns its path.
func (c *Cluster) QueueFile(text string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "queues.yaml")
	c.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *Cluster) startDev(o Options, port string, size []string) {
	c.t.Helper()
	if len(o.Resources)+len(o.NodeFlags)+o.Servers+o.Copies > 0 || o.Proxied {
		c.t.Fatal("weft dev is one process, with nodes that are plain and alike")
	}
	c.lines[Dev] = append([]string{c.weft(), "dev", "--dir", c.Dir, "--port", port, "--nodes", strconv.Itoa(len(c.Nodes))}, size...)
	if o.Web {
		c.lines[Dev] = append(c.lines[Dev], "--http", loopback(FreePort(c.t)))
	} else {
		c.lines[Dev] = append(c.lines[Dev], "--http", "off")
	}
	if o.Queues != "" {
		c.lines[Dev] = append(c.lines[Dev], "--queues", c.QueueFile(o.Queues))
	}
	c.beforeStart()
	_, section := c.planYarn(o)
	if settings := o.settings() + section; strings.TrimSpace(settings) != "" || len(o.Users) > 0 {
		c.prepareDev(port, settings)
	}
	if o.Yarn != nil {
		c.lines[Dev] = append(c.lines[Dev], "--yarn")
	}
	c.spawn(Dev)
}

// prepareDev makes the folder as an earlier `weft dev` would have left it, since that takes settings only from its file.
func (c *Cluster) prepareDev(port, settings string) {
	c.t.Helper()
	c.MustRun("init", "--dir", c.Dir, "--port", port, "--nodes", strings.Join(c.Nodes, ","), "--users", strings.Join(c.options.Users, ","))
	c.configure(settings)
	c.check(os.Remove(c.Config))
	c.check(os.WriteFile(filepath.Join(c.Dir, "dev.lock"), nil, 0o600))
}

func (c *Cluster) startApart(o Options, addresses, size []string) {
	c.t.Helper()
	where := []string{"--port", strconv.Itoa(c.ports[0])}
	if len(addresses) > 1 {
		where = []string{"--servers", strings.Join(addresses, ",")}
	}
	if o.TLS {
		where = append(where, "--tls")
	}
	yarnFlags, section := c.planYarn(o)
	c.MustRun(slices.Concat([]string{"init", "--dir", c.Dir, "--nodes", strings.Join(c.Nodes, ","), "--users", strings.Join(o.Users, ",")}, where, yarnFlags)...)
	c.configure(o.settings() + section)
	config := func(string) string { return c.ServiceConfig() }
	if o.Proxied {
		config = c.proxiedConfig
		c.proxyRoutes()
	}
	for i, server := range c.Servers {
		if o.Binary != "" {
			c.lines[server] = []string{o.Binary, "serve", "nats", "--config", c.natsConfig(i)}
		} else {
			c.lines[server] = []string{natsServer(c.t), "-c", c.natsConfig(i)}
		}
	}
	for _, service := range Services {
		for _, name := range c.Copies(service) {
			c.lines[name] = []string{c.weft(), "serve", service, "--config", config(name)}
		}
	}
	if o.Web {
		c.lines[Web] = []string{c.weft(), "serve", Web, "--config", config(Web), "--web-port", strconv.Itoa(FreePort(c.t))}
	}
	if o.Yarn != nil {
		c.lines[Yarn] = []string{c.weft(), "serve", Yarn, "--config", config(Yarn)}
	}
	for _, resource := range o.Resources {
		size = append(size, "--resource", resource)
	}
	for i, node := range c.Nodes {
		c.lines[node] = slices.Concat([]string{c.weft(), "serve", "nodemanager", "--config", config(node), "--name", node}, size, c.listenerFlags(i), o.NodeFlags[node])
	}
	c.beforeStart()
	for name := range c.lines {
		c.spawn(name)
	}
}

func (c *Cluster) beforeStart() {
	if c.options.BeforeStart != nil {
		c.options.BeforeStart(c)
	}
}

func (c *Cluster) weft() string {
	if c.options.Binary != "" {
		return c.options.Binary
	}
	return Weft(c.t)
}

func (c *Cluster) natsConfig(server int) string {
	if len(c.Servers) == 1 {
		return filepath.Join(c.Dir, "nats", "nats.conf")
	}
	return filepath.Join(c.Dir, "nats", strconv.Itoa(server), "nats.conf")
}

// Copies returns the names of the processes of one of [Services].
func (c *Cluster) Copies(service string) []string { return copies(service, c.options.Copies) }

func copies(first string, n int) []string {
	names := []string{first}
	for i := 1; i < n; i++ {
		names = append(names, first+"-"+strconv.Itoa(i))
	}
	return names
}

// ServiceConfig returns the file that the services read.
func (c *Cluster) ServiceConfig() string { return filepath.Join(c.Dir, "cluster.yaml") }

func (o Options) settings() string {
	var timeouts []string
	for key, value := range map[string]time.Duration{
		"node_expiry": o.NodeExpiry, "master_expiry": o.MasterExpiry, "launch_expiry": o.LaunchExpiry, "lease": o.Lease,
	} {
		if value != 0 {
			timeouts = append(timeouts, fmt.Sprintf("%s: %v", key, value))
		}
	}
	var text string
	if len(timeouts) > 0 {
		text += fmt.Sprintf("timeouts: {%s}\n", strings.Join(timeouts, ", "))
	}
	if o.KillGrace != 0 {
		text += fmt.Sprintf("node: {kill_grace: %v}\n", o.KillGrace)
	}
	return text + o.Settings + "\n"
}

// yarnSection is what `weft init --yarn` writes.
var yarnSection = regexp.MustCompile(`(?m)^yarn:\n(  .*\n)+`)

// configure adds settings to the services' file. They take the place of its section yarn.
func (c *Cluster) configure(settings string) {
	c.t.Helper()
	text, err := os.ReadFile(c.ServiceConfig())
	c.check(err)
	c.check(os.WriteFile(c.ServiceConfig(), append(yarnSection.ReplaceAll(text, nil), settings...), 0o600))
}

// WaitReady waits until each service that serves requests answers, and every node is listed as RUNNING.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	Eventually(c.t, "client.yaml", func() bool { _, err := os.Stat(c.Config); return err == nil })
	admin, node := c.Admin(), c.Node(c.Nodes[0])
	defer admin.Close()
	defer node.Close()
	Eventually(c.t, HistoryWriter, func() bool { return admin.answers("history-read") })
	Eventually(c.t, AppMaster, func() bool { return admin.answers("credentials") })
	Eventually(c.t, ResourceTracker, func() bool { return node.answers("sync") })
	Eventually(c.t, "every node to be RUNNING", func() bool {
		var reply weftv1.ListNodesReply
		running := 0
		err := admin.Call("node-list", &weftv1.ListNodesRequest{}, &reply)
		for _, node := range reply.GetNodes() {
			if node.GetState() == weftv1.NodeState_RUNNING {
				running++
			}
		}
		return err == nil && running >= len(c.Nodes)
	})
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
