//go:build yarn

package yarn

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

func zipOf(name, content string) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	must(must(w.Create(name)).Write([]byte(content)))
	must(0, w.Close())
	return packed.Bytes()
}

func TestStreamingOnHDFSGetsItsFilesArchivesAndJars(t *testing.T) {
	h := sharedHDFS(t)
	s := startHadoopOn(t, h, hadoop.V3(t), cluster.Options{Dev: true})
	local := func(name string, content []byte) string {
		path := filepath.Join(t.TempDir(), name)
		must(0, os.WriteFile(path, content, 0o600))
		return path
	}
	// Neither script is stored as one that can be run.
	mapper := local("map.sh", []byte("#!/bin/sh\nwhile read word; do echo $word; done; tools/bin/greet; ls extra.jar job.jar/job.jar\n"))
	tools := s.write("tools.zip", string(zipOf("bin/greet", "#!/bin/sh\necho hello\n")))
	job := s.streaming("-files", "file://"+mapper, "-archives", h.URL+tools+"#tools", "-libjars", local("extra.jar", zipOf("extra.txt", "")),
		"-input", s.input("warp\n", "weft\n"), "-output", s.path("out"), "-mapper", "map.sh", "-numReduceTasks", "0")
	s.onlyApp()
	job.mustFinish(nil)
	if got, want := strings.Join(strings.Fields(s.output("out")), " "), "extra.jar extra.jar hello hello job.jar/job.jar job.jar/job.jar warp weft"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if opens := h.Opens(tools); opens != 1 {
		t.Errorf("the archive was fetched %d times", opens)
	}
}

// ownAccounts returns the flags with which the first node gives each user an account, where it can.
func ownAccounts(t *testing.T) map[string][]string {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		return nil
	}
	dir := must(os.MkdirTemp("", "weft-test-")) //nolint:usetesting // others cannot pass through that one
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return map[string][]string{"node0": {"--run-as", "submitter", "--dir", dir}}
}

func TestRunTakesFilesFromHDFSAsItsUser(t *testing.T) {
	h := sharedHDFS(t)
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}, Yarn: &cluster.YarnOptions{HDFS: h.URL}, NodeFlags: ownAccounts(t)})
	run := func(user string, args ...string) cluster.Result {
		return c.RunAs(user, append([]string{"run"}, args...)...)
	}
	ann, large := h.Client(t, "ann"), make([]byte, 3<<20+77)
	rand.Read(large)
	for name, content := range map[string][]byte{"large": large, "set/a b": []byte("1"), "set/d/empty": nil, "set/d/e": []byte("2"), "lib.zip": zipOf("f", "3")} {
		hadoop.WriteFile(t, ann, "/user/ann/"+name, content)
	}
	must(0, ann.Chmod("/user/ann/large", 0o600))

	// Each task spoils what it can for the others. The node's settings do not have the NameNode under this name.
	got := run("ann", "-n", "40", "--file", strings.Replace(h.URL, "127.0.0.1", "localhost", 1)+"/user/ann/large", "--file", "hdfs:///user/ann/set", "--archive", "hdfs:///user/ann/lib.zip", "--", "sh", "-c",
		`echo $(sha256sum < large) $(cat 'set/a b' set/d/* lib/f); exec 2> /dev/null; for f in large set/d/e lib/f; do chmod u+w $f; echo spoilt | tee $f >&2; done; rm -rf lib`)
	if want := strings.Repeat(fmt.Sprintf("%x - 123\n", sha256.Sum256(large)), 40); got.Status != 0 || got.Stdout != want {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"large", "set/d/e", "lib.zip"} {
		if opens := h.Opens("/user/ann/" + name); opens != 1 {
			t.Errorf("%s was fetched %d times", name, opens)
		}
	}

	wantIn(t, run("bo", "--file", h.URL+"/user/ann/large", "--", "true").Stderr, "/user/ann/large: permission denied to the user bo")
	wantIn(t, run("ann", "--file", h.URL+"/user/ann/none", "--", "true").Stderr, "/user/ann/none: file does not exist")

	must(0, ann.Remove("/user/ann/set/d/e"))
	hadoop.WriteFile(t, ann, "/user/ann/set/d/e", []byte("new"))
	wantIn(t, run("ann", "--file", "hdfs:///user/ann/set", "--", "cat", "set/d/e").Stdout, "new")

	must(0, ann.Chtimes("/user/ann/large", time.Unix(2000, 0), time.Unix(2000, 0)))
	weft := must(client.Open(t.Context(), c.UserConfig("ann")))
	defer weft.Close()
	id := must(weft.Submit(t.Context(), client.Submission{Name: "stale", MaxAttempts: 1, Master: &client.Master{
		Resources: resource.Size{Memory: 64 * resource.MiB, VCores: resource.Core},
		Launch:    launch.Spec{Command: []string{"true"}, Files: []launch.File{{Name: "f", Source: h.URL + "/user/ann/large", SourceModTime: time.UnixMilli(1000001)}}},
	}}))
	site{c, t}.ended(id.String())
	wantIn(t, c.MustRun("app", "show", id.String()), "its time was 1970-01-01T00:16:40.001Z, and is now 1970-01-01T00:33:20.000Z")
}

func TestANameServiceOutlastsAFailover(t *testing.T) {
	cluster.Slow(t, "it starts an HDFS of its own")
	h := hadoop.StartHDFS(t, hadoop.HDFSOptions{HA: true})
	t.Cleanup(h.Stop)
	s := startHadoopOn(t, h, hadoop.V3(t), cluster.Options{})
	before, after, input := s.write("before", "one\n"), s.write("after", "two\n"), s.input("warp weft warp\n")
	wantIn(t, s.MustRun("run", "--file", h.URL+before, "--", "cat", "before"), "one")

	// This starts while the second NameNode is still on standby.
	h.KillActive(t)
	id := s.Detach("--file", h.URL+after, "--", "cat", "after")
	h.Failover(t)
	wantIn(t, s.MustRun("app", "attach", id), "two")

	// Clients and containers need only the settings that init has written.
	s.example("wordcount", input, s.path("out")).mustFinish(nil)
	s.hdfs = h.Client(t, "")
	wantIn(t, s.output("out"), "warp\t2\nweft\t1\n")
}
