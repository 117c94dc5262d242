package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/resource"
)

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFlagsComeBeforeTheFileAndTheFileBeforeDefaults(t *testing.T) {
	path := writeConfig(t, `url: nats://localhost:1
ca: ca.pem
timeouts: {lease: 1s}
node: {name: a, run_as: self, disk_limit: 80%, health_script: check, rack: r1, partition: gpu, attributes: {OS: 22.10, disk: hdd}, resources: {memory: 1G, vcores: 3, gpu: 1, fpga: 1}}
`)
	got, err := config.Load(path, config.Node{
		Name: "b.example", Attributes: map[string]string{"disk": "ssd"}, Capacity: resource.Size{Memory: 5, Others: map[string]int64{"gpu": 4}},
	})
	home := filepath.Dir(path)
	want := config.Config{
		URL: "nats://localhost:1", CA: filepath.Join(home, "ca.pem"), Credentials: filepath.Join(home, "credentials"),
		Index: filepath.Join(home, "index"), Replicas: 1,
		Timeouts: config.Timeouts{NodeExpiry: 30 * time.Second, MasterExpiry: time.Minute, LaunchExpiry: 10 * time.Minute, Lease: time.Second},
		Storage:  config.DefaultStorage(), Monitor: config.Listener{Host: "127.0.0.1"}, Web: config.Web{Listener: config.Listener{Host: "127.0.0.1"}},
		Node: config.Node{
			Name: "b.example", Dir: filepath.Join(home, "nodes", "b=2Eexample"), Rack: "r1", KillGrace: 5 * time.Second,
			Partition: "gpu", Attributes: map[string]string{"OS": "22.10", "disk": "ssd"},
			Capacity:  resource.Size{Memory: 5, VCores: 3000, Others: map[string]int64{"gpu": 4, "fpga": 1}},
			Processes: 8192, RunAs: config.RunAsSelf, OnStop: config.OnStopKeep, ConfigFile: path,
			LogLimit: 128 * resource.MiB, FileCache: 10 * resource.GiB, RoomWait: 10 * time.Minute, KeepAge: 24 * time.Hour,
			Health: config.Health{DiskLimit: 80, Script: filepath.Join(home, "check"), Interval: 10 * time.Second, Timeout: time.Minute},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

// These files are only read. Nothing connects to what they name.
func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for text, allowed := range map[string]bool{
		"url: nats://127.0.0.1:4222":                    true,
		`url: "nats://[::1]:4222, nats://LOCALHOST"`:    true,
		"url: tls://nats.example:4222":                  true,
		"url: nats://nats.example\nca: ca.pem":          true,
		"url: nats://nats.example":                      false,
		"url: nats://0.0.0.0:4222":                      false,
		"url: nats://127.0.0.1.example":                 false,
		"url: nats://127.0.0.1@nats.example":            false,
		"url: nats://127.0.0.1:4222,nats://192.0.2.1:1": false,
	} {
		_, err := config.Load(writeConfig(t, text), config.Node{})
		if allowed && err != nil || !allowed && (err == nil || !strings.Contains(err.Error(), "needs TLS")) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestBadValuesAreRefusedAtTheirLine(t *testing.T) {
	const url = "url: nats://127.0.0.1:4222\n"
	for text, want := range map[string]string{
		"replicas: 1":                                      "url: it is missing",
		"url: 127.0.0.1:4222":                              "line 1: url: \"127.0.0.1:4222\" is not a NATS URL",
		"url: nats://127.0.0.1:99999":                      "line 1: url: \"nats://127.0.0.1:99999\" is not a NATS URL",
		url + "node: {attributes: {'': x}}":                "line 2: node.attributes: is required",
		url + "storage: {logs: 0}":                         "line 2: a size must be from 1 MiB to 1024 TiB",
		url + "storage: {logs: 9999999T}":                  "line 2: a size must be from 1 MiB to 1024 TiB",
		url + "storage: {logs_age: 1ms}":                   "line 2: an age must be 1s or more",
		url + "monitor: {host: 0.0.0.0}":                   "line 2: \"0.0.0.0\" is not a loopback address, so it needs TLS",
		url + "monitor: {host: ''}":                        "line 2: \"\" is not a loopback address, so it needs TLS",
		url + "monitor: {host: '127.0.0.1:80'}":            "line 2: \"127.0.0.1:80\" has a port",
		url + "monitor: {port: 65536}":                     "line 2: a port is from 0 to 65535",
		url + "monitor: {cert: a.pem}":                     "line 2: monitor.cert needs monitor.key",
		url + "node: {disk_limit: 0.9}":                    "line 2: node.disk_limit must be a whole percentage from 10 to 100, or off",
		url + "node: {disk_limit: 101}":                    "line 2: node.disk_limit must be",
		url + "node: {health_interval: 0s}":                "line 2: a timeout must be 100ms or more",
		url + "storage: {blobs: /srv/blobs}":               "line 2: storage.blobs must be s3://bucket/prefix",
		url + "storage: {blobs: 's3://key:secret@bucket'}": "line 2: storage.blobs must be",
		url + "storage: {blobs: 's3://bucket/a/../b'}":     "line 2: storage.blobs must be",
		url + "node: {room_wait: 0s}":                      "line 2: a timeout must be 100ms or more",
		url + "node: {keep_age: 0s}":                       "line 2: an age must be 1s or more",
		url + "replicas: 0":                                "line 2: replicas must be from 1 to 5",
		url + "timeouts:\n  lease: 0s":                     "line 3: a timeout must be 100ms or more",
		url + "timeouts: {node_expry: 1s}":                 `line 2: unknown key "node_expry"; the nearest known key is "node_expiry"`,
	} {
		_, err := config.Load(writeConfig(t, text), config.Node{})
		if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFilesInS3TakeNoRoomInNATS(t *testing.T) {
	for text, files := range map[string]resource.Memory{"": resource.TiB, "files: 4G": 4 * resource.GiB} {
		got, err := config.Load(writeConfig(t, "url: nats://localhost\nstorage: {blobs: 's3://bucket/a/b/', "+text+"}"), config.Node{})
		if s := got.Storage; err != nil || s.Blobs != "s3://bucket/a/b" || s.Files != files || s.Reserved() != 7424*resource.MiB {
			t.Errorf("%q: got %+v, %v", text, s, err)
		}
	}
}

// overrides takes pairs of a variable and its value.
func overrides(t *testing.T, pairs ...string) (all []config.Override) {
	t.Helper()
	settings := config.Settings()
	for pair := range slices.Chunk(pairs, 2) {
		i := slices.IndexFunc(settings, func(s config.Setting) bool { return s.Variable == pair[0] })
		if i < 0 {
			t.Fatalf("there is no variable %s", pair[0])
		}
		all = append(all, config.Override{Setting: settings[i], Source: pair[0], Text: pair[1]})
	}
	return all
}

func TestOverridesGiveWhatTheSameKeysDo(t *testing.T) {
	want, err := config.Load(writeConfig(t, `url: nats://localhost:1,nats://localhost:2
ca: /ca.pem
credentials: /creds
index: /index
timeouts: {lease: 1s, node_expiry: 7s}
storage: {journal: 1.5G}
monitor: {port: 0}
node: {name: "007", dir: /work, rack: "#1: x", attributes: {os: 22.10, disk: ssd}, resources: {memory: 2G, gpu: 1}}
`), config.Node{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := config.Sources{
		File: writeConfig(t, "timeouts: {lease: 9s, node_expiry: 7s}\nnode: {attributes: {os: 22.10, disk: hdd}, resources: {gpu: 1}}"),
		Overrides: overrides(t, "WEFT_URL", "nats://localhost:1,nats://localhost:2", "WEFT_CA", "/ca.pem", "WEFT_CREDENTIALS", "/creds",
			"WEFT_TIMEOUTS_LEASE", "1s", "WEFT_STORAGE_JOURNAL", "1536", "WEFT_MONITOR_PORT", "0", "WEFT_INDEX", "/index",
			"WEFT_NODE_NAME", "007", "WEFT_NODE_DIR", "/work", "WEFT_NODE_RACK", "#1: x",
			"WEFT_NODE_ATTRIBUTES", "{disk: ssd}", "WEFT_NODE_RESOURCES", "memory: 2G"),
	}.Load()
	want.Node.ConfigFile = got.Node.ConfigFile
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAPathInAnOverrideIsRelativeToTheCurrentFolder(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	path := writeConfig(t, "url: tls://localhost\nca: ca.pem")
	got, err := config.Sources{File: path, Overrides: overrides(t, "WEFT_CREDENTIALS", "mine")}.Load()
	if err != nil || got.Credentials != filepath.Join(here, "mine") || got.CA != filepath.Join(filepath.Dir(path), "ca.pem") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABadOverrideIsNamed(t *testing.T) {
	path := writeConfig(t, "url: nats://localhost")
	for pair, want := range map[[2]string]string{
		{"WEFT_TIMEOUTS_LEASE", "3"}:          "is not a duration",
		{"WEFT_TIMEOUTS_LEASE", "1ms"}:        "must be 100ms or more",
		{"WEFT_URL", "nats://nats.example"}:   "needs TLS",
		{"WEFT_NODE_RACK", "\xff"}:            "not UTF-8",
		{"WEFT_NODE_RESOURCES", "gpu=1"}:      "must be keys and values",
		{"WEFT_NODE_RESOURCES", "{mem: 1G}"}:  `the nearest known key is "memory"`,
		{"WEFT_NODE_ATTRIBUTES", "{disk: a"}:  "not valid YAML",
		{"WEFT_NODE_ATTRIBUTES", "# nothing"}: "must be keys and values",
	} {
		_, err := config.Sources{File: path, Overrides: overrides(t, pair[:]...)}.Load()
		if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !strings.HasPrefix(err.Error(), pair[0]+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pair, err, want)
		}
	}
}

// A service may be started from a container, or from a shell that also runs client commands.
func TestNoVariableHasAnotherMeaning(t *testing.T) {
	taken := []string{
		"WEFT_CONFIG", "WEFT_NODE", "WEFT_APP_ID", "WEFT_ATTEMPT_ID", "WEFT_CONTAINER_ID", "WEFT_CONTAINER_DIR",
		"WEFT_ASK_ID", "WEFT_ASK_INDEX", "WEFT_TASK_INDEX",
	}
	for _, s := range config.Settings() {
		if slices.Contains(taken, s.Variable) {
			t.Errorf("%s means two things", s.Variable)
		}
		taken = append(taken, s.Variable)
	}
}

func TestChoicesAreTakenInAnyCase(t *testing.T) {
	got, err := config.Load(writeConfig(t, "url: nats://localhost:1\nnode: {limits: WATCH, on_stop: Kill, images: Docker}"), config.Node{})
	if n := got.Node; err != nil || n.Limits != config.LimitsWatch || n.OnStop != config.OnStopKill || !n.Images {
		t.Errorf("got %+v, %v", n, err)
	}
}
