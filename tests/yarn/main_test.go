//go:build yarn

// Package yarn tests the Hadoop gateway with stock Spark and Hadoop's own clients. Run it with `make test-yarn`.
package yarn

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) {
	defer stopSharedHDFS()
	cluster.Main(m)
}

// patience is how long a JVM may run. It is spent only by a test that fails.
const patience = 5 * time.Minute

// site is a cluster with the gateway.
type site struct {
	*cluster.Cluster
	t *testing.T
}

func start(t *testing.T, o cluster.Options) site {
	t.Helper()
	if os.Getenv("SPARK_HOME") == "" {
		t.Fatal("set SPARK_HOME to a Spark distribution, such as the pyspark folder of PySpark 4.1")
	}
	t.Parallel()
	return site{cluster.Start(t, o), t}
}

func jars() string { return filepath.Join(os.Getenv("SPARK_HOME"), "jars", "*") }

// jvmOptions make a JVM start sooner, and know the names of the nodes.
func (s site) jvmOptions() string {
	return "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djdk.net.hosts.file=" + s.Gateway.HostsFile
}

// program is a JVM, which a failed test shows the output of.
type program struct {
	*exec.Cmd
	t      *testing.T
	input  io.Writer
	lines  *bufio.Scanner // of standard output
	stderr string         // a file
	wait   func() error
}

func (s site) spawn(env []string, path string, args ...string) *program {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	p := &program{Cmd: exec.CommandContext(ctx, path, args...), t: s.t, stderr: filepath.Join(s.t.TempDir(), "stderr")}
	p.Env = append(append(os.Environ(), "HADOOP_CONF_DIR="+s.Gateway.HadoopConf, "JAVA_TOOL_OPTIONS="+s.jvmOptions()), env...)
	p.Dir, p.SysProcAttr, p.wait = s.t.TempDir(), cluster.DiesWithParent(), sync.OnceValue(p.Wait)
	stderr := must(os.Create(p.stderr))
	defer stderr.Close()
	p.Stderr, p.input, p.lines = stderr, must(p.StdinPipe()), bufio.NewScanner(must(p.StdoutPipe()))
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		cancel()
		if _ = p.wait(); s.t.Failed() {
			s.t.Logf("%s said:\n%s", p, tail(p.errors()))
		}
	})
	return p
}

func (p *program) errors() string { return string(must(os.ReadFile(p.stderr))) }

func tail(text string) string { return text[max(len(text)-12<<10, 0):] }

// finish does the deeds that the program asks for, and returns the rest of its output and its exit status.
func (p *program) finish(deeds map[string]func()) (stdout string, status int) {
	for p.lines.Scan() {
		if deed, asked := strings.CutPrefix(p.lines.Text(), "please "); asked {
			deeds[deed]()
			must(io.WriteString(p.input, "\n"))
		} else {
			stdout += p.lines.Text() + "\n"
		}
	}
	_ = p.wait()
	return stdout, p.ProcessState.ExitCode()
}

func (p *program) mustFinish(deeds map[string]func()) string {
	p.t.Helper()
	stdout, status := p.finish(deeds)
	if status != 0 {
		p.t.Fatalf("exit status %d after:\n%s", status, stdout)
	}
	return stdout
}

func (s site) restartGateway() {
	s.Restart(cluster.Yarn)
	s.WaitGateway()
}

// app is what `weft app show` says.
type app struct {
	ID, Name, Type, Queue, State string
	FinalStatus                  string `json:"final_status"`
	Priority, Running            int
	Attempts                     []struct {
		State       string
		TrackingURL string `json:"tracking_url"`
	}
}

type container struct {
	ID, Node, Locality string
	Master             bool
	Resources          struct {
		Memory int `json:"memory_mib"`
	}
	ExitStatus *int `json:"exit_status"`
}

func report[T any](s site, args ...string) (out T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.MustRun(append(args, "--json")...)), &out); err != nil {
		s.t.Fatal(err)
	}
	return out
}

func (s site) show(id string) app { return report[app](s, "app", "show", id) }

// tasks returns an application's containers in history, but for its masters.
func (s site) tasks(id string) (tasks []container) {
	s.t.Helper()
	for _, c := range report[struct{ Containers []container }](s, "history", "show", id).Containers {
		if !c.Master {
			tasks = append(tasks, c)
		}
	}
	return tasks
}

// until is [cluster.Eventually] at the pace of JVMs that share a few cores.
func (s site) until(what string, ok func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// onlyApp waits for the cluster's application. A failed test shows its output.
func (s site) onlyApp() string {
	s.t.Helper()
	var apps []app
	s.until("an application", func() bool { apps = report[[]app](s, "app", "list"); return len(apps) > 0 })
	s.t.Cleanup(func() {
		if s.t.Failed() {
			cmd := exec.Command(cluster.Weft(s.t), "--config", s.Config, "logs", apps[0].ID) // the test's context has ended
			output, _ := cmd.CombinedOutput()
			s.t.Logf("its containers said:\n%s", tail(string(output)))
		}
	})
	return apps[0].ID
}

func (s site) ended(id string) (final app) {
	s.t.Helper()
	s.until("its end", func() bool { final = s.show(id); return final.State != "ACCEPTED" && final.State != "RUNNING" })
	return final
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, tail(text))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
