package security

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/stage"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// spread is a cluster whose processes share no file with the operator's folder. Its first node has just the one file.
type spread struct {
	*cluster.Cluster
	t             *testing.T
	folder, node0 string
}

func newSpread(t *testing.T, o cluster.Options) *spread {
	t.Helper()
	s := &spread{t: t, folder: t.TempDir(), node0: filepath.Join(t.TempDir(), "node.yaml")}
	o.NodeFlags = map[string][]string{"node0": {"--config", s.node0}}
	o.BeforeStart = func(c *cluster.Cluster) {
		copyOver(t, c.Dir, s.folder)
		copyOver(t, c.Dir+"/machines/node0.yaml", s.node0)
	}
	s.Cluster = cluster.Start(t, o)
	return s
}

// copyOver copies a file or a folder, as cp does.
func copyOver(t *testing.T, from, to string) {
	t.Helper()
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := to + strings.TrimPrefix(path, from)
		return errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, testfile.Bytes(t, path), 0o600)) //nolint:gosec // both are the test's own
	})
	if err != nil {
		t.Fatal(err)
	}
}

// handOut copies what matches some patterns from the operator's folder to where it is used.
func (s *spread) handOut(patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(s.folder, pattern)) // they are well formed
		for _, path := range paths {
			copyOver(s.t, path, s.Dir+strings.TrimPrefix(path, s.folder))
		}
	}
	copyOver(s.t, s.Dir+"/machines/node0.yaml", s.node0)
}

func (s *spread) rotate(line string) cluster.Result {
	s.t.Helper()
	return cluster.RunCreds(s.t, s.folder, append([]string{"rotate"}, strings.Fields(line)...)...)
}

// startLoad starts a batch with four long tasks, and short ones that follow each other. The function that it returns ends
// that, and checks that every task ran once, under the first master.
func startLoad(t *testing.T, c *cluster.Cluster, flags ...string) (end func()) {
	t.Helper()
	const tasks = 40
	dir := t.TempDir()
	const script = `echo $WEFT_TASK_INDEX >> "$0/runs"; left=$((WEFT_TASK_INDEX < 4 ? 6000 : 20))
		until [ -e "$0/go" ] || [ $((left -= 1)) = 0 ]; do sleep 0.2; done; echo done`
	id := c.Detach(append(flags, "-n", fmt.Sprint(tasks), "--max-running", "6", "--", "sh", "-c", script, dir)...)
	cluster.AwaitRunning(t, c, id, 6)
	return func() {
		t.Helper()
		testfile.Put(t, dir, "go", "")
		if got := c.MustRun("app", "attach", id); got != strings.Repeat("done\n", tasks) {
			t.Errorf("the batch printed %q", got)
		}
		if runs := strings.Fields(testfile.Text(t, dir, "runs")); len(runs) != tasks {
			t.Errorf("these tasks ran: %v", runs)
		}
		if attempts := cluster.ReportOf[client.App](t, c, "app", "show", id).Attempts; len(attempts) != 1 {
			t.Errorf("the attempts are %+v", attempts)
		}
	}
}

func wantMirrorToFollow(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	end, auditor := cluster.Held(t, c.Core(), "WEFT_HISTORY").LastSeq, c.Auditor()
	cluster.Eventually(t, "the auditors' mirror", func() bool { return cluster.Held(t, auditor, "WEFT_HISTORY").LastSeq >= end })
}

// stealServices returns a file for each way in which a thief of the services' folders could connect.
func stealServices(t *testing.T, dir string) (stolen []string) {
	t.Helper()
	services, loot := filepath.Join(dir, "credentials", "services"), t.TempDir()
	files, _ := filepath.Glob(services + "/*/*.creds") // it is well formed
	for _, file := range files {
		stolen = append(stolen, testfile.Put(t, loot, filepath.Base(filepath.Dir(file))+"-"+filepath.Base(file), testfile.Text(t, file)))
	}
	for _, name := range []string{"appmaster/master-key.json", "web/token-key.json"} {
		var signer struct{ Account, Key string }
		if err := json.Unmarshal(testfile.Bytes(t, filepath.Join(services, name)), &signer); err != nil {
			t.Fatal(err)
		}
		key, err := nkeys.FromSeed([]byte(signer.Key))
		user, _ := nkeys.CreateUser() // nothing fails on a new key
		public, _ := user.PublicKey()
		seed, _ := user.Seed()
		claims := jwt.NewUserClaims(public)
		claims.Name, claims.IssuerAccount, claims.UserPermissionLimits = "anyone", signer.Account, jwt.UserPermissionLimits{}
		token, unsigned := claims.Encode(key)
		text, unformatted := jwt.FormatUserConfig(token, seed)
		if err := errors.Join(err, unsigned, unformatted); err != nil {
			t.Fatal(err)
		}
		stolen = append(stolen, testfile.Put(t, loot, filepath.Base(name), string(text)))
	}
	return stolen
}

func TestTheServicesKeysAreReplacedUnderLoad(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers")
	t.Parallel()
	s := newSpread(t, cluster.Options{Servers: 3, Web: true, Yarn: &cluster.YarnOptions{}})
	urls, stolen, token, end := strings.Split(s.URL, ","), stealServices(t, s.Dir), s.SignIn(s.Config), startLoad(t, s.Cluster)
	secret, unmanaged := testfile.Text(t, s.Dir, "credentials/services/yarn/token-secret.json"), s.Unmanaged()

	expect.Result(t, s.rotate("services"), 0, "rotate services --finish")
	keys, midway := testfile.Text(t, s.folder, "keys.json"), t.TempDir()
	copyOver(t, s.folder, midway)
	if expect.Result(t, s.rotate("services"), 0); testfile.Text(t, s.folder, "keys.json") != keys {
		t.Error("to repeat the first step made keys again")
	}
	expect.Result(t, cluster.RunCreds(t, s.folder, "list"), 0, "old keys still work")
	expect.Result(t, cluster.RunCreds(t, s.Dir, "sync"), 1, "changes that this folder lacks")
	for _, creds := range stolen {
		mustDial(t, urls[0], creds).Close()
	}
	expect.Result(t, s.rotate("services --finish"), 1, "nothing was changed", "scheduler is connected from 127.0.0.1 with its old keys")

	s.handOut("credentials/services")
	expect.Result(t, s.rotate("services --finish"), 1, unmanaged.App.String()+" has an unmanaged master")
	s.MustRun("app", "kill", unmanaged.App.String())
	if got := tokenStatus(t, token); got != http.StatusOK {
		t.Errorf("before the finish, an old token gets %d", got)
	}
	expect.Result(t, s.rotate("services --finish"), 0, "Every server refuses the old keys")
	expect.Result(t, s.rotate("services --finish"), 0, "No rotation is under way")
	expect.Result(t, cluster.RunCreds(t, midway, "sync"), 1, "changes that this folder lacks")
	for _, url := range urls {
		for _, creds := range stolen {
			wantShutOut(t, url, creds)
		}
	}
	if old, fresh := tokenStatus(t, token), tokenStatus(t, s.SignIn(s.Config)); old != http.StatusUnauthorized || fresh != http.StatusOK {
		t.Errorf("an old token gets %d, and a new one %d", old, fresh)
	}
	if testfile.Text(t, s.Dir, "credentials/services/yarn/token-secret.json") == secret {
		t.Error("the gateway has its old secret")
	}
	end()
	wantMirrorToFollow(t, s.Cluster)

	// The servers' own files still name the old keys.
	s.Restart(s.Servers...)
	for _, url := range urls {
		wantShutOut(t, url, stolen[0])
	}
	s.WaitReady()
}

func TestUsersAndNodesGetNewKeysUnderLoad(t *testing.T) {
	t.Parallel()
	const queues = `queues: [{name: default}, {name: prod, submit: ["@data"]}]`
	s := newSpread(t, cluster.Options{Queues: queues})
	ann := testfile.HandOver(t, cluster.MustCreds(t, s.folder, "add", "admin", "ann", "--groups", "data"))
	end := startLoad(t, s.Cluster, "--config", ann, "--queue", "prod")
	oldAnn, oldNode := testfile.HandOver(t, s.folder+"/credentials/users/ann.creds"), testfile.HandOver(t, s.folder+"/credentials/nodes/node0.creds")

	expect.Result(t, s.rotate("node node0"), 0, "rotate node node0 --finish")
	expect.Result(t, s.rotate("node node0 --finish"), 1, "node0 is connected from 127.0.0.1 with the old key")
	s.Signal("node0", syscall.SIGSTOP)
	expect.Result(t, s.rotate("node node0 --finish"), 1, "node0 was connected from 127.0.0.1 with the old key, and has not connected again")
	s.Signal("node0", syscall.SIGCONT)
	s.handOut("machines")
	expect.Result(t, s.rotate("node node0 --finish"), 0)
	wantShutOut(t, s.URL, oldNode)

	fresh := cluster.MustCreds(t, s.folder, "rotate", "user", "ann")
	s.MustRun("--config", fresh, "app", "list")
	conn := mustDial(t, s.URL, oldAnn)
	expect.Result(t, s.rotate("user ann --finish"), 1, "ann is connected")
	expect.Result(t, s.rotate("user ann --finish --force"), 0)
	cluster.Eventually(t, "the old key to be cut", conn.IsClosed)
	expect.Result(t, s.Run("--config", ann, "app", "list"), 1, "replaced")
	s.MustRun("--config", fresh, "queue", "apply", s.QueueFile(queues))
	expect.JSON(t, cluster.ReportOf[any](t, s.Cluster, "creds", "list", "--dir", s.folder), map[string]any{"0.name": "ann", "0.kind": "admin", "0.groups.0": "data"})

	// Both keys of a rotation that is under way are stolen.
	for _, last := range []string{"rotate user ann --now", "revoke user ann"} {
		first := testfile.HandOver(t, s.folder+"/credentials/users/ann.creds")
		expect.Result(t, s.rotate("user ann"), 0)
		second := testfile.HandOver(t, s.folder+"/credentials/users/ann.creds")
		cluster.MustCreds(t, s.folder, strings.Fields(last)...)
		wantShutOut(t, s.URL, first)
		wantShutOut(t, s.URL, second)
		if strings.HasPrefix(last, "rotate") {
			end()
		}
	}
}

func TestTheReleasesFolderGetsNewKeys(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true, Nodes: 2})
	stage.OpenFolder(t, c, stage.StoredFolder+"/format-1-dev.tar.gz")
	end := startLoad(t, c, "--queue", "default")
	for _, steps := range [][]string{{"services", "services --finish"}, {"services --now"}} {
		stolen := stealServices(t, c.Dir)
		for _, step := range steps {
			c.MustRun(append([]string{"creds", "rotate"}, strings.Fields(step)...)...)
		}
		for _, creds := range stolen {
			wantShutOut(t, c.URL, creds)
		}
	}
	end()
	wantMirrorToFollow(t, c)
}

func TestARotationThatWasCutShortGoesOn(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	stolen, obstacle := stealServices(t, c.Dir), c.ServiceCreds("yarn", "edge")
	if err := errors.Join(os.Remove(obstacle), os.MkdirAll(obstacle+"/full", 0o700)); err != nil {
		t.Fatal(err)
	}
	expect.Result(t, cluster.RunCreds(t, c.Dir, "rotate", "services", "--now"), 1, "edge.creds")
	if err := os.RemoveAll(obstacle); err != nil {
		t.Fatal(err)
	}
	cluster.MustCreds(t, c.Dir, "sync")
	mustDial(t, c.URL, obstacle)
	for _, creds := range stolen {
		wantShutOut(t, c.URL, creds)
	}
	expect.Working(t, c)
}

func TestTheAuthorityIsReplacedUnderLoad(t *testing.T) {
	cluster.Slow(t, "it needs three NATS servers")
	t.Parallel()
	s := newSpread(t, cluster.Options{Servers: 3, TLS: true, Users: []string{"ann"}})
	end, oldCA, oldAnn := startLoad(t, s.Cluster), testfile.HandOver(t, s.Dir+"/ca.pem"), testfile.HandOver(t, s.UserConfig("ann"))
	urls, everyone := strings.Split(s.URL, ","), []string{"ca.pem", "nats/*/ca.pem", "machines", "clients"}
	trusts := func(url, ca string) bool {
		conn, err := nats.Connect(url, nats.UserCredentials(s.AuditorCreds()), nats.RootCAs(ca), nats.Timeout(cluster.Patience))
		conn.Close()
		return err == nil
	}
	restartInTurn := func() {
		for i, server := range s.Servers {
			routes := strings.Count(s.Log(server), "Route connection created")
			s.Stop(server)
			s.Restart(server)
			cluster.Eventually(t, server, func() bool {
				return strings.Count(s.Log(server), "Route connection created") > routes && trusts(urls[i], s.Dir+"/ca.pem")
			})
		}
		s.WaitReady()
	}
	expect.Result(t, s.rotate("authority --switch"), 1, "no rotation is under way")
	expect.Result(t, s.rotate("authority"), 0, "rotate authority --switch")
	expect.Result(t, s.rotate("authority --finish"), 1, "--switch comes before")
	expect.Result(t, s.rotate("authority --switch"), 1, "node0 is connected", "nats2 has not been restarted")
	s.handOut(everyone...)
	restartInTurn()

	expect.Result(t, s.rotate("authority --switch"), 0, "rotate authority --finish")
	expect.Result(t, s.rotate("authority --finish"), 1, "does not answer with its new certificate")
	s.handOut("nats/*/cert.pem", "nats/*/key.pem")
	restartInTurn()
	expect.Result(t, s.rotate("authority --finish"), 0, "only the new authority")
	expect.Result(t, s.rotate("routes"), 0, "Stop every server")
	site := testfile.Text(t, s.Dir, "nats/0/site.conf")
	s.handOut(append(everyone, "nats/*/site.conf")...)
	s.Restart(s.Servers...)
	s.WaitReady()
	end()

	_, password, _ := strings.Cut(site, "nats://route:")
	if password, _, _ = strings.Cut(password, "@"); strings.Contains(testfile.Text(t, s.Dir, "nats/2/site.conf"), password) {
		t.Error("the routes have their old password")
	}
	if slices.ContainsFunc(urls, func(url string) bool { return trusts(url, oldCA) }) || strings.Contains(testfile.Text(t, s.Dir, "ca.pem"), testfile.Text(t, oldCA)) {
		t.Error("the old authority is still in use")
	}
	expect.Result(t, s.Run("--config", oldAnn, "app", "list"), 1, "certificate")
	s.MustRun("--config", s.UserConfig("ann"), "app", "list")
	cluster.MustCreds(t, s.folder, "renew")
}

func TestANodeSaysWhyItCannotReconnectToAServerWithAnotherAuthority(t *testing.T) {
	t.Parallel()
	s := newSpread(t, cluster.Options{TLS: true})
	expect.Result(t, s.rotate("authority --now"), 0)
	s.handOut("nats/cert.pem", "nats/key.pem", "nats/ca.pem")
	s.Restart(s.Servers...)
	cluster.Eventually(t, "the cause in the node's log", func() bool { return strings.Contains(s.Log("node0"), "unknown authority") })
}

func TestAStolenAuthorityIsReplacedInOneStep(t *testing.T) {
	t.Parallel()
	dir := cluster.MustInit(t, "--web-hosts", "localhost", "--nodes", "a")
	old := map[string]string{}
	for _, name := range []string{"ca.pem", "ca-key.pem", "nats/key.pem", "credentials/services/web/key.pem", "credentials/services/web/ca.pem", "machines/a.yaml"} {
		old[name] = testfile.Text(t, dir, name)
	}
	expect.Result(t, cluster.RunCreds(t, dir, "rotate", "authority", "--now"), 0, "Stop every server")
	for name, text := range old {
		if strings.Contains(testfile.Text(t, dir, name), text) {
			t.Errorf("%s is as it was", name)
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(testfile.Bytes(t, dir+"/ca.pem"))
	for home, routes := range map[string]bool{dir + "/nats": true, dir + "/credentials/services/web": false} {
		pair, err := tls.LoadX509KeyPair(home+"/cert.pem", home+"/key.pem")
		if err == nil {
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "localhost"})
		}
		if err != nil || slices.Contains(pair.Leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth) != routes {
			t.Errorf("%s: %v, or it has other uses", home, err)
		}
	}
	own := cluster.MustInit(t, append(operatorFiles(t, time.Now().Add(time.Hour)), "--servers", "localhost")...)
	expect.Result(t, cluster.RunCreds(t, own, "rotate", "authority"), 1, "your own", "weft creds sync")
}
