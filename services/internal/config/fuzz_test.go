package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
)

// FuzzClusterFile wants a file that is taken to leave no value that a service could not work with.
func FuzzClusterFile(f *testing.F) {
	fuzztest.Files(f, "cluster.yaml", []string{
		"url: nats://127.0.0.1:4222\nreplicas: 3\nadmins: [ann]\ntimeouts: {lease: 1s}\nstorage: {journal: 1G, logs_age: 1h}",
		"url: nats://localhost\nca: ca.pem\nnode: {name: a, dir: b, kill_grace: 1s, resources: {gpu: 1}, attributes: {a: b}}",
		"url: nats://localhost\nstorage: {history: 9000000T}",
	}, func(t *testing.T, path string) error {
		t.Helper()
		c, err := config.Load(path, config.Node{})
		if err != nil {
			return err
		}
		s := c.Storage
		if c.Replicas < 1 || c.Timeouts.Lease <= 0 || c.Node.KillGrace < 0 || c.Node.Capacity.Memory <= 0 || !filepath.IsAbs(c.Node.Dir) ||
			min(s.Journal, s.History, s.Logs, s.Files) <= 0 || max(s.Journal, s.History, s.Logs, s.Files) >= 1<<43 { // which overflows as bytes
			t.Fatalf("took %+v", c)
		}
		return nil
	})
}

// FuzzSettings wants a flag or a variable that is refused to be named.
func FuzzSettings(f *testing.F) {
	settings := config.Settings()
	for i := range settings {
		f.Add(uint8(i), []string{"1s", "a,b", "{gpu: 1}", "64M", "[", "nats://localhost"}[i%6])
	}
	f.Fuzz(func(t *testing.T, i uint8, text string) {
		setting := settings[int(i)%len(settings)]
		_, err := config.Sources{Overrides: []config.Override{
			{Setting: settings[0], Source: "WEFT_URL", Text: "nats://localhost"}, {Setting: setting, Source: setting.Variable, Text: text},
		}}.Load()
		if err != nil && !strings.Contains(err.Error(), setting.Variable) {
			t.Fatalf("%s=%q gives %v", setting.Variable, text, err)
		}
	})
}
