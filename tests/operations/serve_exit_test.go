package operations

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// systemd starts a service again unless it exits with 2.
func TestAServiceExitsWith2OnlyIfItsSettingsCanNeverWork(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann"}})
	c.MustRun("creds", "add", "node", "spare", "--dir", c.Dir)
	other := t.TempDir()
	c.MustRun("init", "--dir", other, "--tls", "--port", strconv.Itoa(cluster.FreePort(t)))
	junk := filepath.Join(t.TempDir(), "junk")
	write := func(path, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(junk, "junk")

	// with returns a copy of the credentials in which a file has other content, or with none is missing.
	with := func(file, content string) string {
		folder := t.TempDir()
		if err := os.CopyFS(folder, os.DirFS(filepath.Join(c.Dir, "credentials"))); err != nil {
			t.Fatal(err)
		}
		if err := os.Remove(filepath.Join(folder, file)); err != nil {
			t.Fatal(err)
		}
		if content != "" {
			write(filepath.Join(folder, file), content)
		}
		return "--credentials=" + folder
	}
	keyless, _, _ := strings.Cut(string(testfile.Bytes(t, c.ServiceCreds(cluster.Scheduler, "core"))), "BEGIN USER NKEY")
	unmounted := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(t.TempDir(), "disk", "weft"), unmounted); err != nil {
		t.Fatal(err)
	}
	spare := []string{"nodemanager", "--name", "spare"}
	gateway := []string{"yarn", "--yarn-host", "127.0.0.1", "--yarn-users"}
	for _, tc := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"scheduler", with("services/scheduler/core.creds", "")}, 2, "no such file"},
		{[]string{"scheduler", with("services/scheduler/core.creds", "junk")}, 2, "are damaged"},
		{[]string{"scheduler", with("services/scheduler/core.creds", keyless)}, 2, "are damaged"},
		{[]string{"resourcetracker", "--credentials", filepath.Join(other, "credentials")}, 2, "of the same cluster"},
		{[]string{"appmaster", with("services/appmaster/master-key.json", "")}, 2, "master-key.json"},
		{[]string{"clientapi", with("services/clientapi/roles.json", "junk")}, 2, "roles.json is damaged"},
		{[]string{"web", with("services/web/token-key.json", "{}")}, 2, "holds no key"},
		{[]string{"web", "--web-cert", junk, "--web-key", junk}, 2, "read web.cert and web.key"},
		{slices.Concat(gateway, []string{"ann", with("services/yarn/token-secret.json", "")}), 2, "token-secret.json"},
		{slices.Concat(gateway, []string{"nobody"}), 2, `yarn.users lists "nobody"`},
		{[]string{"historywriter", "--ca", junk}, 2, "holds no certificate"},
		{[]string{"historywriter", "--ca", junk + ".pem"}, 2, "read ca: open"},
		{[]string{"historywriter", "--ca", filepath.Join(other, "ca.pem")}, 2, "check url and ca"},
		{[]string{"historywriter", "--storage-history", "1000T"}, 2, "cannot hold"},
		{[]string{"clientapi", "--storage-blobs", "s3://bucket/weft"}, 2, "only one of AWS_ACCESS_KEY_ID"},
		{[]string{"nodemanager", "--name", "stranger"}, 2, "must be one that `weft init --nodes`"},
		{slices.Concat(spare, []string{with("nodes/spare.creds", string(testfile.Bytes(t, filepath.Join(c.Dir, "credentials/nodes/node0.creds"))))}), 2, `those of "node0"`},
		{slices.Concat(spare, []string{"--dir", filepath.Dir(junk)}), 2, "already holds other things"},
		{slices.Concat(spare, []string{"--dir", filepath.Join(junk, "node")}), 2, "not a directory"},
		{slices.Concat(spare, []string{"--rack", strings.Repeat("r", 1000)}), 2, "register the node spare"},
		{slices.Concat(spare, []string{"--dir", filepath.Join(unmounted, "node")}), 1, "open the node's folder"},
		{[]string{"nodemanager", "--name", "node0"}, 1, "another node manager is using"},
	} {
		cmd := c.Command(slices.Concat([]string{"serve", "--config", c.ServiceConfig()}, tc.args)...)
		cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL="+strings.Replace(c.URL, "nats:", "http:", 1), "AWS_ACCESS_KEY_ID=half")
		if r := cluster.Run(t, cmd); r.Status != tc.status || !strings.Contains(r.Stderr, tc.want) {
			t.Errorf("%.200q: got %+v, want status %d and %q", tc.args, r, tc.status, tc.want)
		}
	}
}

func TestSeveralReplicasOnOneServerAreABadSetting(t *testing.T) {
	t.Parallel()
	config := cluster.Unstarted(t)
	cluster.ServeAlone(t, nil, "nats", "--config", filepath.Join(filepath.Dir(config), "nats", "nats.conf"))
	for _, service := range []string{cluster.Scheduler, cluster.AppMaster} { // the first makes a stream in order to size the others
		expect.Result(t, cluster.Run(t, cluster.Command(t, "serve", service, "--config", config, "--replicas", "3")), 2, "replicas is 3, and NATS has one server")
	}
}
