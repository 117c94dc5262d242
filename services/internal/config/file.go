package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

const (
	maxReplicas = 5                      // JetStream's own limit
	maxStorage  = 1024 * resource.TiB    // so that sums of bytes cannot overflow
	minTimeout  = 100 * time.Millisecond // the shortest life that JetStream gives a key
)

type (
	text     = yamlfile.At[string]
	choice   = yamlfile.At[word]
	duration = yamlfile.At[time.Duration]
	size     = yamlfile.At[resource.Memory]
)

// configFile is [Config] as it is written. Each key is also a variable and, if it has help, a flag: see [Settings].
type configFile struct {
	URL         text             `help:"the 'URLs' of NATS, separated by commas"`
	CA          text             `help:"the 'file' of certificates that NATS is checked against"`
	CAData      text             `yaml:"ca_data"`
	Credentials text             `help:"the 'folder' of credentials"`
	Index       text             `help:"the 'folder' of the index for queries over history (default: index, beside the file)"`
	Replicas    yamlfile.At[int] `help:"the 'number' of copies of each stream"`
	Timeouts    struct {
		NodeExpiry   duration `yaml:"node_expiry" help:"the 'time' after which a silent node is lost"`
		MasterExpiry duration `yaml:"master_expiry" help:"the 'time' after which a silent master fails"`
		LaunchExpiry duration `yaml:"launch_expiry" help:"the 'time' in which a container must be launched"`
		Lease        duration `help:"the 'time' after which a silent leader is replaced"`
	}
	Storage struct {
		Journal    size     `help:"the 'size' that the journal may reach"`
		History    size     `help:"the 'size' of the history that is kept"`
		Logs       size     `help:"the 'size' of the output that is kept"`
		Files      size     `help:"the 'size' that uploads and results may reach"`
		HistoryAge duration `yaml:"history_age" help:"the 'time' for which history is kept"`
		LogsAge    duration `yaml:"logs_age" help:"the 'time' for which output is kept"`
		FilesAge   duration `yaml:"files_age" help:"the 'time' for which unused uploads, and results, are kept"`
		Blobs      text     `help:"the 'URL' of an S3 store for uploads, results and output, as s3://bucket/prefix (default: NATS keeps them)"`
	}
	Monitor struct {
		Host text             `help:"the 'address' of health and metrics (default: 127.0.0.1)"`
		Port yamlfile.At[int] `help:"the 'port' of health and metrics; 0 is any (default: that of the service, or any if it is taken)"`
		Cert text             `help:"the 'file' of a TLS certificate for health and metrics; needed beyond loopback"`
		Key  text             `help:"the 'file' of the key of --monitor-cert"`
	}
	Web struct {
		Host text             `help:"the 'address' of the pages and the API (default: 127.0.0.1)"`
		Port yamlfile.At[int] `help:"their 'port'; 0 is any (default: 8088, or any if it is taken and there is no --web-url)"`
		Cert text             `help:"the 'file' of their TLS certificate; needed beyond loopback"`
		Key  text             `help:"the 'file' of the key of --web-cert"`
		URL  text             `help:"the 'URL' at which users reach them (default: where they listen)"`
	}
	Yarn struct {
		Host       text              `help:"the 'name' by which clients and nodes reach the Hadoop gateway; without one it is off"`
		Listen     text              `help:"the 'address' that the gateway binds (default: its host)"`
		Port       yamlfile.At[int]  `help:"its 'port' for clients (default: 8032)"`
		MasterPort yamlfile.At[int]  `yaml:"master_port" help:"its 'port' for masters (default: 8030)"`
		ProxyPort  yamlfile.At[int]  `yaml:"proxy_port" help:"its 'port' for the pages of masters (default: 8089)"`
		NodeHost   text              `yaml:"node_host" help:"the 'name' by which masters reach this node (default: the full name of this machine, or loopback if the gateway is there)"`
		NodeListen text              `yaml:"node_listen" help:"the 'address' that this node binds (default: its host, or --yarn-listen if that is a wildcard)"`
		NodePort   yamlfile.At[int]  `yaml:"node_port" help:"the 'port' of a node for masters (default: 8041)"`
		Networks   yamlfile.At[list] `help:"the 'networks' that may connect, separated by commas; anybody there can act as any listed user"`
		Users      yamlfile.At[list] `help:"the 'names' of the users whom the gateway acts for, separated by commas"`
		HDFS       text              `help:"the HDFS that jobs use by default: a 'place' such as hdfs://namenode:8020, or the folder that has its core-site.xml and hdfs-site.xml on every node"`
		Env        yamlfile.At[map[string]string]
		KeyLife    duration `yaml:"key_life" help:"the 'time' after which the key of its tokens is replaced (default: 24h)"`
	}
	Node struct {
		Name       ids.Node `help:"the 'name' in the credentials of the node (default: that of this machine)"`
		CredsData  string   `yaml:"creds_data"`
		Dir        text     `help:"the 'folder' for its containers (default: nodes/NAME beside the file or, for root, one in /var/lib/weft-nodes)"`
		Rack       string   `help:"the 'rack' of the node (default: /default-rack)"`
		Partition  text     `help:"the 'name' of its partition (default: none)"`
		Attributes yamlfile.At[map[string]string]
		Resources  yamlfile.At[yamlfile.Size]
		Limits     choice            `help:"the 'way' to hold containers to their sizes: auto, watch or off (default: auto)"`
		Processes  yamlfile.At[int]  `help:"the most processes and threads of one container, as a 'number'"`
		RunAs      text              `yaml:"run_as" help:"the 'account' of containers: submitter, self or a name (default: submitter)"`
		SharedDirs yamlfile.At[list] `yaml:"shared_dirs" help:"the 'folders' in /tmp and /dev/shm that containers see, separated by commas (default: none)"`
		OnStop     choice            `yaml:"on_stop" help:"the 'fate' of containers when the manager is stopped: keep or kill (default: keep)"`
		Images     choice            `help:"the 'engine' that runs images: docker or off (default: off)"`
		KillGrace  time.Duration     `yaml:"kill_grace" help:"the 'time' from SIGTERM to SIGKILL"`
		LogLimit   size              `yaml:"log_limit" help:"the 'size' of the output that is kept of one container"`
		FileCache  size              `yaml:"file_cache" help:"the 'size' of the uploads that are kept for later containers"`
		RoomWait   duration          `yaml:"room_wait" help:"the 'time' for which a task waits for room for its standard output or results, before it fails"`
		KeepAge    duration          `yaml:"keep_age" help:"the 'time' for which what the cluster could not take is kept, and offered again"`

		DiskLimit      text     `yaml:"disk_limit" help:"the 'percentage' of its disk at which it takes no more containers, or off (default: 90)"`
		HealthScript   text     `yaml:"health_script" help:"the 'program' that says whether it is healthy (default: none)"`
		HealthInterval duration `yaml:"health_interval" help:"the 'time' between checks of its disk, and between runs of its health script"`
		HealthTimeout  duration `yaml:"health_timeout" help:"the 'time' after which such a check has failed"`
	}
}

func defaults() *configFile {
	storage := DefaultStorage()
	var f configFile
	f.Replicas.Value = 1
	t, s := &f.Timeouts, &f.Storage
	t.NodeExpiry.Value, t.MasterExpiry.Value, t.LaunchExpiry.Value = 30*time.Second, time.Minute, 10*time.Minute
	t.Lease.Value = 3 * time.Second
	s.Journal.Value, s.History.Value, s.Logs.Value, s.Files.Value = storage.Journal, storage.History, storage.Logs, storage.Files
	s.HistoryAge.Value, s.LogsAge.Value = storage.HistoryAge, storage.LogsAge
	s.FilesAge.Value = storage.FilesAge
	f.Monitor.Host.Value, f.Web.Host.Value = "127.0.0.1", "127.0.0.1"
	y := &f.Yarn
	y.Port.Value, y.MasterPort.Value, y.ProxyPort.Value, y.NodePort.Value = YarnPort, YarnMasterPort, YarnProxyPort, YarnNodePort
	y.KeyLife.Value = 24 * time.Hour
	f.Node.Processes.Value = 8192
	f.Node.KillGrace = 5 * time.Second
	f.Node.LogLimit.Value = 128 * resource.MiB
	f.Node.FileCache.Value = 10 * resource.GiB
	f.Node.RoomWait.Value, f.Node.KeepAge.Value = 10*time.Minute, 24*time.Hour
	f.Node.DiskLimit.Value, f.Node.HealthInterval.Value, f.Node.HealthTimeout.Value = "90", 10*time.Second, time.Minute
	return &f
}

// config takes the path of the file, or "" if there was none.
func (f *configFile) config(path string, node Node) (Config, error) {
	f.URL.Source = cmp.Or(f.URL.Source, path, "--config or --url")
	if err := cmp.Or(f.checkCluster(), f.checkBlobs(), f.checkNode(), f.monitor().check(), f.checkWeb()); err != nil {
		return Config{}, err
	}
	node, err := f.node(path, node)
	if err != nil {
		return Config{}, err
	}
	yarn, err := f.yarn(path)
	if err != nil {
		return Config{}, err
	}
	t := f.Timeouts
	cfg := Config{
		URL:         f.URL.Value,
		CA:          resolve(path, f.CA),
		CAData:      f.CAData.Value,
		Credentials: cmp.Or(resolve(path, f.Credentials), filepath.Join(filepath.Dir(path), "credentials")),
		Index:       cmp.Or(resolve(path, f.Index), filepath.Join(filepath.Dir(path), "index")),
		Replicas:    f.Replicas.Value,
		Timeouts:    Timeouts{t.NodeExpiry.Value, t.MasterExpiry.Value, t.LaunchExpiry.Value, t.Lease.Value},
		Storage:     f.storage(),
		Monitor:     f.monitor().listener(path),
		Web:         Web{f.web().listener(path), strings.TrimSuffix(f.Web.URL.Value, "/")},
		Yarn:        yarn,
		Node:        node,
	}
	// Containers are given these, and run in other folders.
	for _, file := range []*string{&cfg.CA, &cfg.Credentials} {
		if *file != "" && err == nil {
			*file, err = filepath.Abs(*file)
		}
	}
	return cfg, err
}

// resolve reads a path in the file as relative to the file, and leaves one from a flag or a variable as it is.
func resolve(file string, path text) string {
	if path.Source != file || path.Value == "" || filepath.IsAbs(path.Value) {
		return path.Value
	}
	return filepath.Join(filepath.Dir(file), path.Value)
}

func (f *configFile) checkCluster() error {
	if err := checkURLs(f.URL.Value, f.CA.Value+f.CAData.Value != ""); err != nil {
		return f.URL.Errorf("url: %w", err)
	}
	if data := f.CAData; data.Value != "" && f.CA.Value != "" {
		return data.Errorf("give ca or ca_data, not both")
	} else if data.Value != "" && certs.Only([]byte(data.Value)) == nil {
		return data.Errorf("ca_data holds no certificate in PEM form")
	}
	if r := f.Replicas; r.Value < 1 || r.Value > maxReplicas {
		return r.Errorf("replicas must be from 1 to %d, not %d", maxReplicas, r.Value)
	}
	t, s := f.Timeouts, f.Storage
	for _, timeout := range []duration{t.NodeExpiry, t.MasterExpiry, t.LaunchExpiry, t.Lease, f.Node.HealthInterval, f.Node.HealthTimeout, f.Node.RoomWait} {
		if timeout.Value < minTimeout {
			return timeout.Errorf("a timeout must be %v or more, not %v", minTimeout, timeout.Value)
		}
	}
	for _, limit := range []size{s.Journal, s.History, s.Logs, s.Files, f.Node.FileCache, f.Node.LogLimit} {
		if limit.Value < resource.MiB || limit.Value > maxStorage {
			return limit.Errorf("a size must be from 1 MiB to %v, not %v", maxStorage, limit.Value)
		}
	}
	if s.Journal.Value < MinJournal {
		return s.Journal.Errorf("the journal needs %v or more, not %v", MinJournal, s.Journal.Value)
	}
	for _, age := range []duration{s.HistoryAge, s.LogsAge, s.FilesAge, f.Node.KeepAge} {
		if age.Value < time.Second {
			return age.Errorf("an age must be 1s or more, not %v", age.Value)
		}
	}
	return nil
}

// checkURLs refuses a connection that could be read or changed on its way: it carries commands to run.
func checkURLs(list string, hasCA bool) error {
	if list == "" {
		return errors.New("it is missing; give that of NATS, such as nats://127.0.0.1:4222")
	}
	for entry := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(entry))
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || !validPort(u.Port()) {
			return fmt.Errorf("%.80q is not a NATS URL, such as nats://127.0.0.1:4222", entry)
		}
		if u.Scheme != "tls" && !hasCA && !certs.Loopback(u.Hostname()) {
			return fmt.Errorf("%.80q is not a loopback address, so it needs TLS; write tls://, and set ca if the certificate is your own", u.Hostname())
		}
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}
