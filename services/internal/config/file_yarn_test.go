package config_test

import (
	"errors"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/ids"
)

// loadYarn only reads. Nothing binds, or connects to, what the section names.
func loadYarn(t *testing.T, section string, pairs ...string) (config.Yarn, error) {
	t.Helper()
	cfg, err := config.Sources{File: writeConfig(t, "url: nats://localhost\nyarn: {"+section+"}"), Overrides: overrides(t, pairs...)}.Load()
	return cfg.Yarn, err
}

func TestYarnListsAreTakenWithBracketsOrCommas(t *testing.T) {
	want := config.Yarn{
		Host: "gw.example", Listen: "gw.example", Port: 8032, MasterPort: 8030, ProxyPort: 8089,
		NodeHost: "a.example", NodeListen: "a.example", NodePort: 8041,
		Networks: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8::1/128")},
		Users:    []ids.User{"007", "bo"}, Env: map[string]string{"JAVA_HOME": "/jdk"}, KeyLife: 24 * time.Hour,
	}
	const rest = "host: gw.example, node_host: a.example, env: {JAVA_HOME: /jdk}, "
	got, err := loadYarn(t, rest+"networks: [192.0.2.0/24, '2001:db8::1'], users: [007, bo, bo]")
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("from the file: %+v, %v", got, err)
	}
	got, err = loadYarn(t, rest+"networks: [0.0.0.0/0], users: [root]", "WEFT_YARN_NETWORKS", "192.0.2.0/24,2001:db8::1", "WEFT_YARN_USERS", "007, bo")
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("from variables: %+v, %v", got, err)
	}
}

func TestANodeListensWhereMastersCanReachIt(t *testing.T) {
	const open = "host: gw.example, networks: 192.0.2.0/24"
	plain, err := loadYarn(t, open)
	machine := plain.NodeHost // with its domain, if it has one
	if short, _ := os.Hostname(); err != nil || !strings.HasPrefix(machine+".", short+".") {
		t.Fatalf("%s is called %s: %v", short, machine, err)
	}
	for section, want := range map[string][2]string{
		"users: [ann]":    {},
		"host: localhost": {"127.0.0.1", "127.0.0.1"},
		"host: localhost, node_host: a.test, node_listen: 127.0.0.2": {"a.test", "127.0.0.2"},
		open:                         {machine, machine},
		open + ", listen: 192.0.2.1": {machine, machine},
		open + ", listen: 0.0.0.0":   {machine, "0.0.0.0"},
		open + ", node_listen: '::'": {machine, "::"},
	} {
		if got, err := loadYarn(t, section); err != nil || [2]string{got.NodeHost, got.NodeListen} != want {
			t.Errorf("%s: got %+v, %v", section, got, err)
		}
	}
}

func TestBadYarnSettingsAreRefusedAtTheirLine(t *testing.T) {
	const local, why = "host: 127.0.0.1, ", "believes any user name; list in yarn.networks"
	for section, want := range map[string]string{
		"host: gw.example":                        why,
		local + "listen: 0.0.0.0":                 why,
		local + "node_host: a.example":            why,
		local + "node_listen: '::', networks: []": why,
		"host: 0.0.0.0, networks: 192.0.2.0/24":   "nobody can connect to 0.0.0.0",
		"host: 'localhost:8032'":                  "yarn.host must be a name or an address with no port",
		local + "networks: [lan]":                 `"lan" is not a network`,
		local + "networks: [192.0.2.1/24]":        "the network 192.0.2.0/24 or the machine 192.0.2.1",
		local + "port: 0":                         "from 1 to 65535",
		local + "port: 8030":                      "two are 8030",
		local + "key_life: 10ms":                  "1s or more",
		local + "env: {A=B: c}":                   "is not a name for a variable",
	} {
		_, err := loadYarn(t, section)
		if bad, ok := errors.AsType[*yamlfile.Error](err); !ok || bad.Line != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}
