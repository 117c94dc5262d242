package host_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/services/internal/yamlfile"
	"github.com/weftrm/weft/shared/ids"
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
admins: [ann]
timeouts: {lease: 1s}
node: {name: a, rack: r1, partition: gpu, attributes: {OS: 22.10, disk: hdd}, resources: {memory: 1G, vcores: 3, gpu: 1, fpga: 1}}
`)
	got, err := host.LoadConfig(path, host.NodeConfig{
		Name: "b.example", Attributes: map[string]string{"disk": "ssd"}, Capacity: resource.Size{Memory: 5, Others: map[string]int64{"gpu": 4}},
	})
	home := filepath.Dir(path)
	want := host.Config{
		URL: "nats://localhost:1", CA: filepath.Join(home, "ca.pem"), Credentials: filepath.Join(home, "credentials"),
		Replicas: 1, Admins: []ids.User{"ann"},
		Timeouts: host.Timeouts{NodeExpiry: 30 * time.Second, MasterExpiry: time.Minute, LaunchExpiry: 10 * time.Minute, Lease: time.Second},
		Storage:  host.DefaultStorage(),
		Node: host.NodeConfig{
			Name: "b.example", Dir: filepath.Join(home, "nodes", "b=2Eexample"), Rack: "r1", KillGrace: 5 * time.Second,
			Partition: "gpu", Attributes: map[string]string{"OS": "22.10", "disk": "ssd"},
			Capacity: resource.Size{Memory: 5, VCores: 3000, Others: map[string]int64{"gpu": 4, "fpga": 1}},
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
		_, err := host.LoadConfig(writeConfig(t, text), host.NodeConfig{})
		if allowed && err != nil || !allowed && (err == nil || !strings.Contains(err.Error(), "needs TLS")) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestBadValuesAreRefusedAtTheirLine(t *testing.T) {
	const url = "url: nats://127.0.0.1:4222\n"
	for text, want := range map[string]string{
		"admins: [a]":                       "url: it is missing",
		"url: 127.0.0.1:4222":               "line 1: url: \"127.0.0.1:4222\" is not a NATS URL",
		"url: nats://127.0.0.1:99999":       "line 1: url: \"nats://127.0.0.1:99999\" is not a NATS URL",
		url + "node: {attributes: {'': x}}": "line 2: node.attributes: is required",
		url + "replicas: 0":                 "line 2: replicas must be from 1 to 5",
		url + "timeouts:\n  lease: 0s":      "line 3: a timeout must be 100ms or more",
		url + "timeouts: {node_expry: 1s}":  `line 2: unknown key "node_expry"; the nearest known key is "node_expiry"`,
	} {
		_, err := host.LoadConfig(writeConfig(t, text), host.NodeConfig{})
		if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
