// Package stage plays the parts of masters and tasks on a test's cluster, one step at a time.
package stage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// testPatience is for all of a test's waits together.
const testPatience = 5 * cluster.Patience

// Stage is a cluster whose processes wait for their cues, so that a test says exactly what happens
// before, during and after a fault. An actor notes its process id in NAME.runs, and reads its cue from
// the pipe NAME.cue. A task is called ASK-INDEX, and its cue is its exit status.
type Stage struct {
	*cluster.Cluster
	T      *testing.T
	Ctx    context.Context //nolint:containedctx // it is the test's patience
	Client *client.Client
	Folder string
	cues   map[string]*os.File
}

// Enter is how the script of an actor called $name starts, TaskPart the whole script of a task, and WaveTasks the size of a wave.
const (
	Enter     = `echo $$ >> "$0/$name.runs"; read -r cue < "$0/$name.cue"; `
	TaskPart  = `name=$WEFT_ASK_ID-$WEFT_ASK_INDEX; ` + Enter + `exit "$cue"`
	WaveTasks = 4
)

// ActorSize is what each actor asks for.
var ActorSize = resource.Size{Memory: 64, VCores: resource.Core}

// New starts a cluster, and connects to it as the admin.
func New(t *testing.T, o cluster.Options) *Stage {
	t.Helper()
	s := &Stage{Cluster: cluster.Start(t, o), T: t, Folder: t.TempDir(), cues: map[string]*os.File{}}
	ctx, cancel := context.WithTimeout(t.Context(), testPatience)
	t.Cleanup(cancel)
	var err error
	s.Ctx = ctx
	s.Client, err = client.Open(ctx, s.Config)
	s.Must(err)
	t.Cleanup(s.Client.Close)
	for _, name := range append(append(Wave(1), Wave(2)...), "master", "batch") {
		path := filepath.Join(s.Folder, name+".cue")
		s.Must(syscall.Mkfifo(path, 0o600))
		pipe, err := os.OpenFile(path, os.O_RDWR, 0) // which keeps a cue until its actor comes
		s.Must(err)
		t.Cleanup(func() { _ = pipe.Close() })
		s.cues[name] = pipe
	}
	return s
}

// Wave returns the names of the tasks of one of testmaster's two asks.
func Wave(ask int) (tasks []string) {
	for index := range WaveTasks {
		tasks = append(tasks, fmt.Sprintf("%d-%d", ask, index))
	}
	return tasks
}

// Must ends the test if there is an error.
func (s *Stage) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Script returns the command of an actor, whose $0 is the stage's folder.
func (s *Stage) Script(text string, args ...string) []string {
	return append([]string{"sh", "-c", text, s.Folder}, args...)
}

// Submit submits an application with this command as its master.
func (s *Stage) Submit(submission client.Submission, master ...string) ids.App {
	s.T.Helper()
	submission.Master = &client.Master{Resources: ActorSize, Launch: launch.Spec{Command: master}}
	app, err := s.Client.Submit(s.Ctx, submission)
	s.Must(err)
	return app
}

// TestMaster returns the command of testmaster. If WEFT_TEST_PYTHON names a Python that has the weft package, as under
// `make test-python`, it is the one written in that.
func TestMaster(t *testing.T) []string {
	t.Helper()
	if python := os.Getenv("WEFT_TEST_PYTHON"); python != "" {
		return []string{python, filepath.Join(cluster.Root(), "tests", "internal", "testmaster", "testmaster.py")}
	}
	return []string{cluster.Build(t, "tests/internal/testmaster")}
}

// StartWaves submits testmaster, and returns when its first wave runs. A later attempt needs a cue.
func (s *Stage) StartWaves(submission client.Submission) ids.App {
	s.T.Helper()
	master := append(TestMaster(s.T), s.Folder, strconv.Itoa(WaveTasks))
	app := s.Submit(submission, s.Script(`name=master; `+Enter+`exec "$@"`, append(master, s.Script(TaskPart)...)...)...)
	s.Cue("master", 0)
	for _, task := range Wave(1) {
		s.AwaitPid(task, 1)
	}
	return app
}

// FinishWaves lets the tasks of testmaster end, and checks that none was lost or run twice.
func (s *Stage) FinishWaves(app ids.App) {
	s.T.Helper()
	tasks := append(Wave(1), Wave(2)...)
	for _, task := range tasks {
		s.Cue(task, 0)
	}
	s.Curtain(app, status.AppFinished, status.Succeeded)
	s.WantRuns(1, tasks...)
}

// Cue lets an actor go on, now or when it comes.
func (s *Stage) Cue(name string, exit int) {
	s.T.Helper()
	_, err := fmt.Fprintln(s.cues[name], exit)
	s.Must(err)
}

// CueBatch lets tasks end. A cue is one byte, so that no two tasks share one.
func (s *Stage) CueBatch(tasks int) {
	s.T.Helper()
	_, err := s.cues["batch"].WriteString(strings.Repeat("\n", tasks))
	s.Must(err)
}

// Finish has a task exit, and waits until it has.
func (s *Stage) Finish(task string, exit int) {
	s.T.Helper()
	pid := s.AwaitPid(task, 1)
	s.Cue(task, exit)
	s.AwaitDeath(pid)
}

// Lines reads a file in the stage's folder.
func (s *Stage) Lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.Folder, file)) // it is missing until its first line
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// AwaitLine waits until a file in the stage's folder has a line.
func (s *Stage) AwaitLine(file, line string) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprintf("%q in %s", line, file), func() bool { return slices.Contains(s.Lines(file), line) })
}

// AwaitPid waits for an actor's nth run.
func (s *Stage) AwaitPid(name string, run int) int {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprintf("run %d of %s", run, name), func() bool { return len(s.Lines(name+".runs")) >= run })
	pid, err := strconv.Atoi(s.Lines(name + ".runs")[run-1])
	s.Must(err)
	return pid
}

// WantRuns checks how often each of some actors has been started.
func (s *Stage) WantRuns(runs int, names ...string) {
	s.T.Helper()
	for _, name := range names {
		if got := len(s.Lines(name + ".runs")); got != runs {
			s.T.Errorf("%s ran %d times, want %d", name, got, runs)
		}
	}
}

// Alive says whether a process runs. A zombie does not.
func (s *Stage) Alive(pid int) bool {
	state, err := (&ps.Process{Pid: int32(pid)}).Status()
	return err == nil && !slices.Contains(state, ps.Zombie)
}

// AwaitDeath waits until a process has ended.
func (s *Stage) AwaitDeath(pid int) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprint("the end of process ", pid), func() bool { return !s.Alive(pid) })
}

// AwaitNode waits until a node is in a state, and returns it.
func (s *Stage) AwaitNode(name string, state status.Node) (node client.Node) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprint(name, " to be ", state), func() bool {
		nodes, err := s.Client.Nodes(s.Ctx)
		s.Must(err)
		if len(nodes) != len(s.Nodes) {
			s.T.Fatalf("%d nodes are listed as %+v", len(s.Nodes), nodes)
		}
		node = nodes[slices.IndexFunc(nodes, func(n client.Node) bool { return string(n.Name) == name })]
		return node.State == state
	})
	return node
}

// RestoreApart puts a backup into new and running servers, and starts the services.
func (s *Stage) RestoreApart(file string) {
	s.T.Helper()
	cluster.LoseStores(s.T, s.Cluster)
	s.Restart(s.Servers...)
	s.Core()
	s.MustRun("restore", file)
	s.Restart(cluster.Services...)
	s.WaitReady()
}
