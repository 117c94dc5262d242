package clusterdir_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesAndPathsStayText(t *testing.T) {
	home := filepath.Join(t.TempDir(), "a \"$HOME\" \\t 'é' #\n}")
	dir, admin, node := clusterdir.Dir(home), ids.User(`DOM\a "b": é`), ids.Node(`no: #\ "é"`)
	must(t, dir.Create(clusterdir.Plan{Port: 4333, Admin: admin, Users: []ids.User{"../x"}, Nodes: []ids.Node{"..", node}}))

	nats, err := server.ProcessConfigFile(dir.NATSConfig())
	must(t, err)
	if nats.StoreDir != filepath.Join(home, "nats") || nats.Host != "127.0.0.1" || nats.Port != 4333 || !nats.SyncAlways || nats.MaxPayload != 8<<20 {
		t.Errorf("NATS has %q, %s:%d, sync %t, payload %d", nats.StoreDir, nats.Host, nats.Port, nats.SyncAlways, nats.MaxPayload)
	}
	roster, err := dir.Roster()
	must(t, err)
	if users := roster.Roles.Users; len(users) != 1 || !users[admin].Admin {
		t.Errorf("the roles are %v", users)
	}
	cfg, err := config.Load(dir.Machine(node), config.Node{})
	must(t, err)
	if cfg.Node.Name != node {
		t.Errorf("the node's file names %q", cfg.Node.Name)
	}
	for _, path := range []string{"clients/=2E=2E=2Fx.yaml", "credentials/nodes/=2E=2E.creds"} {
		_, err := os.Stat(filepath.Join(home, path))
		must(t, err)
	}
}

func TestEveryFileIsPrivate(t *testing.T) {
	home := t.TempDir()
	must(t, clusterdir.Dir(home).Create(clusterdir.Plan{Admin: "ann", Nodes: []ids.Node{"a"}}))
	must(t, fs.WalkDir(os.DirFS(home), ".", func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		if err == nil && path != "." && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestCreateReplacesNothingAndLeavesNothing(t *testing.T) {
	for _, name := range []string{"cluster.yaml", "client.yaml", "keys.json", "credentials", "nats"} {
		home := t.TempDir()
		must(t, os.WriteFile(filepath.Join(home, name), []byte("mine"), 0o600))
		err := clusterdir.Dir(home).Create(clusterdir.Plan{Admin: "ann"})
		entries, _ := os.ReadDir(home)
		if text, _ := os.ReadFile(filepath.Join(home, name)); err == nil || len(entries) != 1 || string(text) != "mine" {
			t.Errorf("%s: got %v, and the folder has %v", name, err, entries)
		}
	}
	home := t.TempDir()
	err := clusterdir.Dir(home).Create(clusterdir.Plan{Admin: ids.User(strings.Repeat("a", 300))})
	if entries, _ := os.ReadDir(home); err == nil || len(entries) > 0 {
		t.Errorf("a name too long for a file: got %v, and the folder has %v", err, entries)
	}
}

func TestSetPortKeepsTheRest(t *testing.T) {
	dir := clusterdir.Dir(t.TempDir())
	must(t, dir.Create(clusterdir.Plan{Admin: "ann"}))
	must(t, os.WriteFile(dir.Config(), []byte("# mine\r\nreplicas: 3\r\nURL: nats://127.0.0.1:1 # why\r\n"), 0o600))
	must(t, dir.SetPort(2))
	text, err := os.ReadFile(dir.Config())
	must(t, err)
	for _, want := range []string{"# mine", "replicas: 3\nURL: nats://127.0.0.1:2 # why"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestNewFilesFollowAnySpellingThatServicesTake(t *testing.T) {
	dir := clusterdir.Dir(t.TempDir())
	must(t, dir.Create(clusterdir.Plan{Port: 4333, Admin: "ann", Nodes: []ids.Node{"a"}, TLS: true}))
	ca, err := os.ReadFile(dir.CA())
	must(t, err)
	for _, key := range []string{"ca_data", "CA-Data", "caData"} {
		must(t, os.WriteFile(dir.Config(), fmt.Appendf(nil, "\ufeffURL: tls://localhost:1\r\n%s: %q\r\n", key, ca), 0o600))
		must(t, dir.SetPort(4334))
		cfg, err := config.Load(dir.Machine("a"), config.Node{})
		must(t, err)
		if cfg.CAData == "" {
			t.Errorf("with %s, the node's file has no authority", key)
		}
	}
}
