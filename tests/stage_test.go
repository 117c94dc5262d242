package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// stage is a cluster whose processes wait for their cues, so that a test says exactly what happens
// before, during and after a fault. An actor notes its process id in NAME.runs, and reads its cue from
// the pipe NAME.cue. A task is called ASK-INDEX, and its cue is its exit status.
type stage struct {
	*cluster.Cluster
	t      *testing.T
	ctx    context.Context //nolint:containedctx // it is the test's patience
	client *client.Client
	dir    string
	cues   map[string]*os.File
}

const (
	enter     = `echo $$ >> "$0/$name.runs"; read -r cue < "$0/$name.cue"; `
	taskPart  = `name=$WEFT_ASK_ID-$WEFT_ASK_INDEX; ` + enter + `exit "$cue"`
	waveTasks = 4
)

var actorSize = resource.Size{Memory: 64, VCores: resource.Core}

func newStage(t *testing.T, o cluster.Options) *stage {
	t.Helper()
	s := &stage{Cluster: cluster.Start(t, o), t: t, dir: t.TempDir(), cues: map[string]*os.File{}}
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	t.Cleanup(cancel)
	var err error
	s.ctx = ctx
	s.client, err = client.Open(ctx, s.Config)
	s.must(err)
	t.Cleanup(s.client.Close)
	for _, name := range append(append(wave(1), wave(2)...), "master", "batch") {
		path := filepath.Join(s.dir, name+".cue")
		s.must(syscall.Mkfifo(path, 0o600))
		pipe, err := os.OpenFile(path, os.O_RDWR, 0) // which keeps a cue until its actor comes
		s.must(err)
		t.Cleanup(func() { _ = pipe.Close() })
		s.cues[name] = pipe
	}
	return s
}

func wave(ask int) (tasks []string) {
	for index := range waveTasks {
		tasks = append(tasks, fmt.Sprintf("%d-%d", ask, index))
	}
	return tasks
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) script(text string, args ...string) []string {
	return append([]string{"sh", "-c", text, s.dir}, args...)
}

func (s *stage) submit(submission client.Submission, master ...string) ids.App {
	s.t.Helper()
	submission.Master = &client.Master{Resources: actorSize, Launch: launch.Spec{Command: master}}
	app, err := s.client.Submit(s.ctx, submission)
	s.must(err)
	return app
}

// startWaves submits testmaster, and returns when its first wave runs. A later attempt needs a cue.
func (s *stage) startWaves(submission client.Submission) ids.App {
	s.t.Helper()
	master := []string{cluster.Build(s.t, "tests/internal/testmaster"), s.dir, strconv.Itoa(waveTasks)}
	app := s.submit(submission, s.script(`name=master; `+enter+`exec "$@"`, append(master, s.script(taskPart)...)...)...)
	s.cue("master", 0)
	for _, task := range wave(1) {
		s.pid(task, 1)
	}
	return app
}

func (s *stage) cue(name string, exit int) {
	s.t.Helper()
	_, err := fmt.Fprintln(s.cues[name], exit)
	s.must(err)
}

// finish has a task exit, and waits until it has.
func (s *stage) finish(task string, exit int) {
	s.t.Helper()
	pid := s.pid(task, 1)
	s.cue(task, exit)
	s.awaitDeath(pid)
}

func (s *stage) lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, file)) // it is missing until its first line
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (s *stage) awaitLine(file, line string) {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprintf("%q in %s", line, file), func() bool { return slices.Contains(s.lines(file), line) })
}

// pid waits for an actor's nth run.
func (s *stage) pid(name string, run int) int {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprintf("run %d of %s", run, name), func() bool { return len(s.lines(name+".runs")) >= run })
	pid, err := strconv.Atoi(s.lines(name + ".runs")[run-1])
	s.must(err)
	return pid
}

func (s *stage) wantRuns(runs int, names ...string) {
	s.t.Helper()
	for _, name := range names {
		if got := len(s.lines(name + ".runs")); got != runs {
			s.t.Errorf("%s ran %d times, want %d", name, got, runs)
		}
	}
}

func (s *stage) alive(pid int) bool {
	state, err := (&ps.Process{Pid: int32(pid)}).Status()
	return err == nil && !slices.Contains(state, ps.Zombie)
}

func (s *stage) awaitDeath(pid int) {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprint("the end of process ", pid), func() bool { return !s.alive(pid) })
}

func (s *stage) awaitNode(name string, state status.Node) (node client.Node) {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprint(name, " to be ", state), func() bool {
		nodes, err := s.client.Nodes(s.ctx)
		s.must(err)
		if len(nodes) != len(s.Nodes) {
			s.t.Fatalf("%d nodes are listed as %+v", len(s.Nodes), nodes)
		}
		node = nodes[slices.IndexFunc(nodes, func(n client.Node) bool { return string(n.Name) == name })]
		return node.State == state
	})
	return node
}

func (s *stage) history(app ids.App) *history.Report {
	s.t.Helper()
	report, err := history.Load(s.ctx, s.client, app)
	s.must(err)
	return report
}

// ceiling returns the application's key in the bucket of container ids.
func (s *stage) ceiling(app ids.App) (ceiling ids.ContainerNumber, exists bool) {
	s.t.Helper()
	bucket, err := s.Core().KeyValue(s.ctx, "WEFT_CONTAINER_IDS")
	s.must(err)
	entry, err := bucket.Get(s.ctx, app.String())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, false
	}
	s.must(err)
	number, err := strconv.ParseInt(string(entry.Value()), 10, 64)
	s.must(err)
	return ids.ContainerNumber(number), true
}

// curtain waits for an application's end, and checks what must hold after any faults.
func (s *stage) curtain(app ids.App, state status.App, verdict status.Final) *history.Report {
	s.t.Helper()
	ended, err := s.client.Wait(s.ctx, app)
	s.must(err)
	if ended.State != state || ended.FinalStatus != verdict {
		s.t.Fatalf("the application ended as %s, %s (%s), want %s, %s", ended.State, ended.FinalStatus, ended.Diagnostics, state, verdict)
	}
	report := s.history(app)
	for i := 1; i < len(report.Containers); i++ {
		if before, c := report.Containers[i-1].ID, report.Containers[i].ID; c.Number <= before.Number {
			s.t.Errorf("%s was granted after %s", c, before)
		}
	}
	s.checkRecords(app, 1+len(report.Attempts)+len(report.Containers))
	cluster.Eventually(s.t, "the application's key to be deleted", func() bool { _, exists := s.ceiling(app); return !exists })
	nodes, err := s.client.Nodes(s.ctx)
	s.must(err)
	for _, node := range nodes {
		if node.Containers != 0 || node.Used.Memory != 0 || node.Used.VCores != 0 {
			s.t.Errorf("%s still has %d containers, of %v", node.Name, node.Containers, node.Used)
		}
	}
	return report
}

// checkRecords reads the stream itself, in which a record that was written twice cannot hide.
func (s *stage) checkRecords(app ids.App, things int) {
	s.t.Helper()
	stream, err := s.Core().Stream(s.ctx, "WEFT_HISTORY")
	s.must(err)
	records, last := map[string]string{}, ""
	for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
		msg, err := stream.GetMsg(s.ctx, seq)
		s.must(err)
		kind, ours := strings.CutPrefix(msg.Subject, "weft.history."+app.String()+".")
		if !ours {
			continue
		}
		record, err := history.Decode(msg.Subject, msg.Data)
		s.must(err)
		records[subjectOf(record)] += kind[strings.IndexByte(kind, '.'):]
		last = kind
	}
	for id, got := range records {
		if got != ".start.finish" {
			s.t.Errorf("%s has the records %s, want a start and then a finish", id, got)
		}
	}
	if len(records) != things || last != "application.finish" {
		s.t.Errorf("the stream has records of %d things, the last being %s; want %d, and application.finish", len(records), last, things)
	}
}

func subjectOf(r history.Record) string {
	switch {
	case r.ContainerStart != nil:
		return r.ContainerStart.ID.String()
	case r.ContainerFinish != nil:
		return r.ContainerFinish.ID.String()
	case r.AttemptStart != nil:
		return r.AttemptStart.ID.String()
	case r.AttemptFinish != nil:
		return r.AttemptFinish.ID.String()
	default:
		return "the application"
	}
}

// wantExits checks the exit statuses of the containers of an ask, in any order. Ask 0 is the masters.
func (s *stage) wantExits(report *history.Report, ask ids.Ask, want ...status.Exit) {
	s.t.Helper()
	var got []status.Exit
	for _, c := range report.Containers {
		if c.Start.Ask == ask {
			got = append(got, c.Finish.ExitStatus)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("the containers of ask %d ended with %v, want %v", ask, got, want)
	}
}
