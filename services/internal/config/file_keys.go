package config

import (
	"time"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

type (
	text     = yamlfile.At[string]
	choice   = yamlfile.At[word]
	duration = yamlfile.At[time.Duration]
	size     = yamlfile.At[resource.Memory]
)

// configFile is [Config] as it is written. Its tags make the flags and docs/reference/settings.md:
//
//   - help says what a key means. Asterisks mark the word that names a flag's value.
//   - default is the value that [defaults] gives it, as it would be written. A test holds the two together.
//   - unset describes a default that is no fixed value.
//   - flag:"-" is for a key that has no flag.
type configFile struct {
	URL         text             `help:"the *URLs* of the NATS servers, separated by commas (required); any but loopback needs tls:// or a CA"`
	CA          text             `unset:"the system's" help:"the *file* of CA certificates that verify NATS; setting it turns TLS on"`
	CAData      text             `yaml:"ca_data" flag:"-" help:"the text of the CA file, instead of its path"`
	Credentials text             `default:"credentials" help:"the *folder* of service and node credentials"`
	Index       text             `default:"index" help:"the *folder* of the history writer's query index"`
	Replicas    yamlfile.At[int] `default:"1" help:"the *number* of NATS servers, up to 5, that hold each stream; a change does not affect existing streams"`
	Timeouts    struct {
		NodeExpiry   duration `yaml:"node_expiry" default:"30s" help:"the *time* after which a silent node is lost"`
		MasterExpiry duration `yaml:"master_expiry" default:"60s" help:"the *time* after which a silent master fails its attempt"`
		LaunchExpiry duration `yaml:"launch_expiry" default:"10m" help:"the *time* after which a container that was never launched is taken back"`
		Lease        duration `default:"3s" help:"the *time* after which a standby replaces a silent leading service"`
	}
	Storage struct {
		Journal    size     `default:"1G" help:"the maximum *size* of the scheduler's journal, at least 16M"`
		History    size     `default:"2G" help:"the *size* above which the oldest history is dropped"`
		HistoryAge duration `yaml:"history_age" default:"90d" help:"the *time* for which history is kept"`
		Logs       size     `default:"1G" help:"the *size* above which old logs are dropped"`
		LogsAge    duration `yaml:"logs_age" default:"7d" help:"the *time* for which logs are kept"`
		Files      size     `default:"4G" help:"the maximum *size* of uploads, results and tasks' standard output; with S3 the default is 1T"`
		FilesAge   duration `yaml:"files_age" default:"7d" help:"the *time* for which those files are kept once no application needs them"`
		Blobs      text     `help:"the *URL*, as s3://bucket/prefix, of an S3 store that holds files and logs instead of NATS"`
	}
	Monitor struct {
		Host text             `default:"127.0.0.1" help:"the *address* for health checks and metrics; any but loopback needs a certificate"`
		Port yamlfile.At[int] `unset:"the service's own" help:"the *port* for health checks and metrics; 0 picks a free one"`
		Cert text             `help:"the PEM *file* of a TLS certificate for that port"`
		Key  text             `help:"the PEM *file* of that certificate's key"`
	}
	Web struct {
		Host text             `default:"127.0.0.1" help:"the *address* for the web pages and HTTP API; any but loopback needs a certificate"`
		Port yamlfile.At[int] `unset:"8088" help:"the *port* for the pages; 0 picks a free one, as does the default if 8088 is taken and web.url is unset"`
		Cert text             `help:"the PEM *file* of a TLS certificate for the pages"`
		Key  text             `help:"the PEM *file* of that certificate's key"`
		URL  text             `unset:"where it listens" help:"the *URL*, with no path, at which users reach the pages; set it behind a proxy or when listening on 0.0.0.0"`
	}
	Node struct {
		Name       ids.Node                       `unset:"the host name" help:"the node's *name*, which must match its credentials"`
		CredsData  string                         `yaml:"creds_data" flag:"-" help:"the text of the node's credentials, instead of a file in credentials/nodes"`
		Dir        text                           `unset:"nodes/NAME or, for root, under /var/lib/weft-nodes" help:"the *folder* for containers' files; it must start empty, and belong to the manager or root"`
		Rack       string                         `default:"/default-rack" help:"the node's *rack*"`
		Partition  text                           `help:"the *name* of the node's partition"`
		Attributes yamlfile.At[map[string]string] `flag:"-" help:"labels that jobs can require, such as {disk: ssd}; --attribute adds one"`
		Resources  yamlfile.At[yamlfile.Size]     `flag:"-" unset:"the whole machine" help:"what the node offers, such as {memory: 48G, vcores: 12, gpu: 2}; --memory, --vcores and --resource each set one entry"`
		Limits     choice                         `default:"auto" help:"the *way* to enforce containers' sizes: auto (cgroups if possible), watch (polling) or off"`
		Processes  yamlfile.At[int]               `default:"8192" help:"the maximum *number* of processes and threads in a container"`
		RunAs      text                           `yaml:"run_as" default:"submitter" help:"the *account* that containers run as: submitter (needs root), self, or an account's name"`
		SharedDirs yamlfile.At[list]              `yaml:"shared_dirs" help:"the *folders* under the machine's /tmp and /dev/shm that containers may see"`
		OnStop     choice                         `yaml:"on_stop" default:"keep" help:"the *action* on running containers when the manager stops: keep or kill"`
		Images     choice                         `default:"off" help:"the *engine* that runs images: docker or off"`
		KillGrace  time.Duration                  `yaml:"kill_grace" default:"5s" help:"the *time* from SIGTERM to SIGKILL"`
		LogLimit   size                           `yaml:"log_limit" default:"128M" help:"the *size* of the logs kept for one container, half for each stream"`
		FileCache  size                           `yaml:"file_cache" default:"10G" help:"the *size* of the cache of input files, which is emptied at each start"`
		RoomWait   duration                       `yaml:"room_wait" default:"10m" help:"the *time* for which a task waits for storage space before it fails"`
		KeepAge    duration                       `yaml:"keep_age" default:"24h" help:"the *time* for which the node keeps and retries output that the cluster had no space for"`

		DiskLimit      text     `yaml:"disk_limit" default:"90" help:"the *percentage* of disk space or inodes in use, from 10 to 100, at which the node is unhealthy; or off"`
		HealthScript   text     `yaml:"health_script" help:"the *program* that checks the node's health"`
		HealthInterval duration `yaml:"health_interval" default:"10s" help:"the *time* between health checks"`
		HealthTimeout  duration `yaml:"health_timeout" default:"1m" help:"the *time* after which a health check is killed, and fails"`
	}
	Yarn struct {
		Host       text                           `help:"the *name* by which clients and nodes reach the Hadoop gateway; without one it is off"`
		Listen     text                           `unset:"yarn.host" help:"the *address* that the gateway binds"`
		Port       yamlfile.At[int]               `default:"8032" help:"the gateway's *port* for clients"`
		MasterPort yamlfile.At[int]               `yaml:"master_port" default:"8030" help:"the gateway's *port* for masters"`
		ProxyPort  yamlfile.At[int]               `yaml:"proxy_port" default:"8089" help:"the gateway's *port* for masters' pages, logs and progress"`
		NodeHost   text                           `yaml:"node_host" unset:"the full host name, or loopback if the gateway is on loopback" help:"the *name* by which masters reach this node"`
		NodeListen text                           `yaml:"node_listen" unset:"yarn.node_host, or yarn.listen if that is a wildcard" help:"the *address* that this node binds"`
		NodePort   yamlfile.At[int]               `yaml:"node_port" default:"8041" help:"a node's *port* for masters and the shuffle; nodes on one machine need different ones"`
		Networks   yamlfile.At[list]              `help:"the *networks* that may connect besides loopback; anybody there can act as any listed user"`
		Users      yamlfile.At[list]              `help:"the *names* of the users whom the gateway acts for; it needs at least one"`
		HDFS       text                           `help:"jobs' default HDFS: a *URL* such as hdfs://namenode:8020, or a folder with its core-site.xml and hdfs-site.xml on every node"`
		Env        yamlfile.At[map[string]string] `flag:"-" help:"variables for Hadoop's containers, such as JAVA_HOME and HADOOP_HOME"`
		KeyLife    duration                       `yaml:"key_life" default:"24h" help:"the *time* after which the gateway replaces the key of its tokens"`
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
