package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/yamlfile"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Config is a cluster's file for its services, checked, with defaults filled in and absolute paths.
type Config struct {
	URL         string // of NATS; several are separated by commas
	CA          string // the file of certificates that NATS is checked against, or ""
	Credentials string // the folder of service and node credentials
	Replicas    int
	Admins      []ids.User
	Timeouts    Timeouts
	Storage     Storage
	Node        NodeConfig
}

// Storage limits what the cluster keeps.
type Storage struct {
	Journal, History, Logs, Files resource.Memory
	HistoryAge, LogsAge           time.Duration
}

// DefaultStorage returns the limits of a cluster whose file sets none.
func DefaultStorage() Storage {
	const day = 24 * time.Hour
	return Storage{
		Journal: resource.GiB, History: 2 * resource.GiB, Logs: resource.GiB, Files: 4 * resource.GiB,
		HistoryAge: 90 * day, LogsAge: 7 * day,
	}
}

// Timeouts say how long the cluster waits before it gives something up.
type Timeouts struct {
	NodeExpiry   time.Duration // for a silent node
	MasterExpiry time.Duration // for a silent master
	LaunchExpiry time.Duration // for a container that is never launched
	Lease        time.Duration // for a silent leader
}

// NodeConfig is what only a node manager reads.
type NodeConfig struct {
	Name       ids.Node
	Dir, Rack  string
	Partition  string
	Attributes map[string]string
	Capacity   resource.Size
	KillGrace  time.Duration // from SIGTERM to SIGKILL
}

const (
	maxReplicas = 5                      // JetStream's own limit
	minTimeout  = 100 * time.Millisecond // the shortest life that JetStream gives a key
)

type duration = yamlfile.At[time.Duration]

// configFile is [Config] as it is written.
type configFile struct {
	URL         yamlfile.At[string]
	CA          string
	Credentials string
	Replicas    yamlfile.At[int]
	Admins      []ids.User
	Timeouts    struct {
		NodeExpiry   duration `yaml:"node_expiry"`
		MasterExpiry duration `yaml:"master_expiry"`
		LaunchExpiry duration `yaml:"launch_expiry"`
		Lease        duration
	}
	Storage struct {
		Journal, History, Logs, Files yamlfile.At[resource.Memory]
		HistoryAge                    duration `yaml:"history_age"`
		LogsAge                       duration `yaml:"logs_age"`
	}
	Node struct {
		Name       ids.Node
		Dir, Rack  string
		Partition  yamlfile.At[string]
		Attributes yamlfile.At[map[string]string]
		Resources  yamlfile.Size
		KillGrace  time.Duration `yaml:"kill_grace"`
	}
}

// LoadConfig reads a cluster's file. The fields of node that are set take the place of the file's.
func LoadConfig(path string, node NodeConfig) (Config, error) {
	var f configFile
	f.Replicas.Value = 1
	f.Timeouts.NodeExpiry.Value = 30 * time.Second
	f.Timeouts.MasterExpiry.Value = time.Minute
	f.Timeouts.LaunchExpiry.Value = 10 * time.Minute
	f.Timeouts.Lease.Value = 3 * time.Second
	f.Node.KillGrace = 5 * time.Second
	s, d := &f.Storage, DefaultStorage()
	s.Journal.Value, s.History.Value, s.Logs.Value, s.Files.Value = d.Journal, d.History, d.Logs, d.Files
	s.HistoryAge.Value, s.LogsAge.Value = d.HistoryAge, d.LogsAge
	if err := yamlfile.Load(path, &f); err != nil {
		return Config{}, err
	}
	if err := f.check(path); err != nil {
		return Config{}, err
	}
	home, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Config{}, err
	}
	if node, err = f.node(home, node); err != nil {
		return Config{}, err
	}
	t := f.Timeouts
	return Config{
		URL:         f.URL.Value,
		CA:          resolve(home, f.CA),
		Credentials: resolve(home, cmp.Or(f.Credentials, "credentials")),
		Replicas:    f.Replicas.Value,
		Admins:      f.Admins,
		Timeouts:    Timeouts{t.NodeExpiry.Value, t.MasterExpiry.Value, t.LaunchExpiry.Value, t.Lease.Value},
		Storage:     Storage{s.Journal.Value, s.History.Value, s.Logs.Value, s.Files.Value, s.HistoryAge.Value, s.LogsAge.Value},
		Node:        node,
	}, nil
}

func (f *configFile) check(path string) error {
	if err := checkURLs(f.URL.Value, f.CA != ""); err != nil {
		return yamlfile.Errorf(path, f.URL.Line, "url: %w", err)
	}
	if r := f.Replicas; r.Value < 1 || r.Value > maxReplicas {
		return yamlfile.Errorf(path, r.Line, "replicas must be from 1 to %d, not %d", maxReplicas, r.Value)
	}
	if err := check.Labels(f.Node.Partition.Value, nil); err != nil {
		return yamlfile.Errorf(path, f.Node.Partition.Line, "node.%w", err)
	}
	if err := check.Labels("", f.Node.Attributes.Value); err != nil {
		return yamlfile.Errorf(path, f.Node.Attributes.Line, "node.%w", err)
	}
	t := f.Timeouts
	for _, timeout := range []duration{t.NodeExpiry, t.MasterExpiry, t.LaunchExpiry, t.Lease} {
		if timeout.Value < minTimeout {
			return yamlfile.Errorf(path, timeout.Line, "a timeout must be %v or more, not %v", minTimeout, timeout.Value)
		}
	}
	s := f.Storage
	for _, size := range []yamlfile.At[resource.Memory]{s.Journal, s.History, s.Logs, s.Files} {
		if size.Value < resource.MiB {
			return yamlfile.Errorf(path, size.Line, "a size must be 1M or more")
		}
	}
	for _, age := range []duration{s.HistoryAge, s.LogsAge} {
		if age.Value < time.Second {
			return yamlfile.Errorf(path, age.Line, "an age must be 1s or more, not %v", age.Value)
		}
	}
	return nil
}

// checkURLs refuses a connection that could be read or changed on its way: it carries commands to run.
func checkURLs(list string, hasCA bool) error {
	if list == "" {
		return errors.New("it is missing; give that of NATS, such as nats://127.0.0.1:4222")
	}
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || !validPort(u.Port()) {
			return fmt.Errorf("%.80q is not a NATS URL, such as nats://127.0.0.1:4222", text)
		}
		ip, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme != "tls" && !hasCA && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
			return fmt.Errorf("%.80q is not a loopback address, so it needs TLS; write tls://, and set ca if the certificate is your own", u.Hostname())
		}
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

// node fills in what the caller left out: from the file, or else from the machine.
func (f *configFile) node(home string, node NodeConfig) (NodeConfig, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return node, fmt.Errorf("read this machine's name: %w", err)
	}
	machine, err := Machine()
	if err != nil {
		return node, err
	}
	size := f.Node.Resources
	others := map[string]int64{}
	maps.Copy(others, size.Others)
	maps.Copy(others, node.Capacity.Others)
	node.Capacity = resource.Size{
		Memory: cmp.Or(node.Capacity.Memory, size.Memory, machine.Memory),
		VCores: cmp.Or(node.Capacity.VCores, size.VCores, machine.VCores),
		Others: others,
	}
	node.Name = cmp.Or(node.Name, f.Node.Name, ids.Node(hostname))
	node.Rack = cmp.Or(node.Rack, f.Node.Rack, "/default-rack")
	node.Partition = cmp.Or(node.Partition, f.Node.Partition.Value)
	attributes := map[string]string{}
	maps.Copy(attributes, f.Node.Attributes.Value)
	maps.Copy(attributes, node.Attributes)
	node.Attributes = attributes
	node.KillGrace = cmp.Or(node.KillGrace, f.Node.KillGrace)
	node.Dir, err = filepath.Abs(cmp.Or(node.Dir, resolve(home, f.Node.Dir), filepath.Join(home, "nodes", ids.Token(node.Name))))
	return node, err
}

// Machine returns the memory and cores of this machine.
func Machine() (resource.Size, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return resource.Size{}, fmt.Errorf("measure this machine's memory: %w", err)
	}
	return resource.Size{Memory: resource.Memory(memory.Total >> 20), VCores: resource.Cores(runtime.NumCPU()) * resource.Core}, nil
}

// resolve reads path as relative to home.
func resolve(home, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(home, path)
}
