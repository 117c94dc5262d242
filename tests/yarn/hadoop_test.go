//go:build yarn

package yarn

import (
	"archive/zip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// java runs a class of Hadoop's or, with a source, of testdata.
func (s site) java(class string, args ...string) *program {
	s.t.Helper()
	classes := s.t.TempDir()
	if !strings.Contains(class, ".") {
		source := must(filepath.Abs("testdata"))
		s.spawn(nil, "javac", "-proc:none", "-nowarn", "-cp", jars(), "-sourcepath", source, "-d", classes, filepath.Join(source, class+".java")).mustFinish(nil)
	}
	return s.spawn([]string{"CLASSPATH=" + s.Gateway.HadoopConf + ":" + classes + ":" + jars()}, "java", append([]string{class}, args...)...)
}

func TestAJavaMasterGetsExactlyWhatItAsksFor(t *testing.T) {
	s := start(t, cluster.Options{Nodes: 4, Yarn: &cluster.YarnOptions{NodeHosts: []string{"alpha.test", "beta.test", "gamma.test", "delta.test"}}})
	file, archive := filepath.Join(t.TempDir(), "in #1.txt"), filepath.Join(t.TempDir(), "lib.zip")
	packed := must(os.Create(archive))
	packer := zip.NewWriter(packed)
	must(io.WriteString(must(packer.Create("inside.txt")), "from the archive\n"))
	must(0, packer.Close())
	must(0, packed.Close())
	must(0, os.WriteFile(file, []byte("from the file\n"), 0o600))

	s.java("Master", file, archive).mustFinish(nil)
	id := s.onlyApp()
	if app := s.ended(id); app.FinalStatus != "SUCCEEDED" || len(app.Attempts) != 2 || app.Name != "a Java master" {
		t.Fatalf("it ended as %+v", app)
	}
	sizes, tasks := map[int]int{}, s.tasks(id)
	for _, c := range tasks {
		if sizes[c.Resources.Memory]++; c.Locality != "NODE" || c.Node == "node3" {
			t.Errorf("%+v is not on one of its hosts", c)
		}
	}
	if want := map[int]int{100: 4, 200: 4, 300: 4}; !maps.Equal(sizes, want) {
		t.Errorf("its containers by size are %v, want %v", sizes, want)
	}
	wantIn(t, s.MustRun("logs", id), "the first attempt is content\n", "from the file\nfrom the archive\non ", "a.test\n")
}

const guestAndOwner = "preemption_grace: 5m\nqueues: [{name: default}, {name: guest}, {name: owner, min: 100%}]"

func TestTheProtocolAtItsEdges(t *testing.T) {
	s := start(t, cluster.Options{VCores: "10", Queues: guestAndOwner, Yarn: &cluster.YarnOptions{}})
	s.java("Protocol", "all").mustFinish(map[string]func(){
		"restart the gateway": s.restartGateway,
		"move the listener":   func() { s.MoveListener(s.Nodes[0]) },
		"fill the cluster":    func() { s.MustRun("run", "--detach", "--queue", "owner", "-n", "8", "--", "sleep", "600") },
	})
	if app := s.ended(s.onlyApp()); app.FinalStatus != "SUCCEEDED" {
		t.Errorf("it ended as %+v", app)
	}
}

func TestTokensAreSentAgainWhenKeysRoll(t *testing.T) {
	cluster.Slow(t, "it waits for keys to roll")
	s := start(t, cluster.Options{Queues: guestAndOwner, Yarn: &cluster.YarnOptions{KeyLife: "15s"}})
	s.java("Protocol", "keys").mustFinish(map[string]func(){"restart the gateway": s.restartGateway})
	if app := s.ended(s.onlyApp()); app.FinalStatus != "SUCCEEDED" {
		t.Errorf("it ended as %+v", app)
	}
}

func TestAMasterOutlastsTheGatewaysSecret(t *testing.T) {
	cluster.Slow(t, "it starts further JVMs")
	s := start(t, cluster.Options{Queues: guestAndOwner, Yarn: &cluster.YarnOptions{}})
	old := filepath.Join(s.Dir, "credentials", "services", "yarn", "old-token-secret.json")
	s.java("Protocol", "rotation").mustFinish(map[string]func(){
		"start a rotation": func() { s.MustRun("creds", "rotate", "services") },
		"finish the rotation": func() {
			kept := must(os.ReadFile(old)) // as it is on a machine of the gateway's own
			s.MustRun("creds", "rotate", "services", "--finish")
			must(0, os.WriteFile(old, kept, 0o600))
		},
		"restart the gateway": s.restartGateway,
	})
	if app := s.ended(s.onlyApp()); app.FinalStatus != "SUCCEEDED" {
		t.Errorf("it ended as %+v", app)
	}
}

func TestYarnsCommandLineListsShowsMovesAndKills(t *testing.T) {
	s := start(t, cluster.Options{Dev: true, Queues: guestAndOwner, Yarn: &cluster.YarnOptions{}})
	cli := func(args ...string) string {
		return s.java("org.apache.hadoop.yarn.client.cli.ApplicationCLI", args...).mustFinish(nil)
	}
	s.MustRun("run", "--name", "over", "--", "true")
	id := strings.TrimSpace(s.MustRun("run", "--detach", "--name", "a sleeper", "--", "sleep", "600"))
	s.until("its task", func() bool { return s.show(id).Running == 1 })

	list := cli("application", "-list")
	if wantIn(t, list, id, "a sleeper", "root.default", "RUNNING"); strings.Contains(list, "over") {
		t.Errorf("an application that has ended is listed:\n%s", list)
	}
	wantIn(t, cli("container", "-list", strings.Replace(id, "application", "appattempt", 1)+"_000001"), "containers :1", s.tasks(id)[0].ID)
	wantIn(t, s.java("org.apache.hadoop.yarn.client.cli.NodeCLI", "-list").mustFinish(nil), "Total Nodes:1", "RUNNING")
	cli("application", "-changeQueue", "guest", "-appId", id)
	wantIn(t, cli("application", "-status", id), "Application-Name : a sleeper", "Queue : root.guest", "State : RUNNING", "vcore-seconds")
	cli("application", "-kill", id)
	if app := s.show(id); app.State != "KILLED" || app.Queue != "root.guest" {
		t.Errorf("it is %+v", app)
	}
}
