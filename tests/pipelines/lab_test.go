package pipelines

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// lab is one user of the Go client. Any failure ends the test.
type lab struct {
	*client.Client
	t     *testing.T
	ctx   context.Context //nolint:containedctx // it is the test's patience
	gates string
}

func newLab(t *testing.T, c *cluster.Cluster) *lab {
	ctx, cancel := context.WithTimeout(t.Context(), 3*cluster.Patience)
	t.Cleanup(cancel)
	return &lab{Client: cluster.ClientOf(t, c.Config), t: t, ctx: ctx, gates: t.TempDir()}
}

// batch has tasks that keep the file out. In their script $i is the index, and `gate NAME` waits for [lab.open].
func (l *lab) batch(count int, script string) *client.Batch {
	const start = `set -e; i=$WEFT_TASK_INDEX; gate() { until [ -e "$0/$1" ]; do sleep 0.02; done; }; : >out; `
	return &client.Batch{
		Count: count, Resources: resource.Size{Memory: 128, VCores: resource.Core},
		Launch: launch.Spec{Command: []string{"sh", "-c", start + script, l.gates}, Outputs: []string{"out"}},
	}
}

// rerun is [lab.batch] with some indexes.
func (l *lab) rerun(of ids.App, script string, indexes ...int) *client.Batch {
	b := l.batch(0, script)
	b.RerunOf = of
	for _, index := range indexes {
		b.Tasks = append(b.Tasks, client.Task{Index: &index})
	}
	return b
}

func reading(b *client.Batch, from ...ids.App) *client.Batch {
	b.InputsFrom = from
	return b
}

func after(id ids.App) client.Dependency {
	return client.Dependency{App: id, Kind: status.AfterSucceeded}
}

func afterAny(id ids.App) client.Dependency {
	return client.Dependency{App: id, Kind: status.AfterEnded}
}

func afterEach(id ids.App) client.Dependency {
	return client.Dependency{App: id, Kind: status.AfterEach}
}

func (l *lab) submit(name string, b *client.Batch, after ...client.Dependency) ids.App {
	l.t.Helper()
	id, err := l.Submit(l.ctx, client.Submission{Name: name, Batch: b, After: after})
	expect.NoError(l.t, err)
	return id
}

func (l *lab) open(gate string) {
	expect.NoError(l.t, os.WriteFile(filepath.Join(l.gates, gate), nil, 0o600))
}

func (l *lab) wantEnd(id ids.App, verdict status.Final, phrase string) *client.App {
	l.t.Helper()
	app, err := l.Wait(l.ctx, id)
	expect.NoError(l.t, err)
	if app.FinalStatus != verdict || !strings.Contains(app.Diagnostics, phrase) {
		l.t.Fatalf("%s is %s: %s; want %s: %s\n%s", app.Name, app.FinalStatus, app.Diagnostics, verdict, phrase, l.endings(id))
	}
	return app
}

func (l *lab) endings(id ids.App) (text string) {
	if b, err := l.Batch(l.ctx, id); err == nil {
		tasks, _, _ := l.Outcomes(l.ctx, id, b)
		for _, task := range tasks[:min(len(tasks), 10)] {
			text += fmt.Sprintln(task.Index, task.State, task.End)
		}
	}
	return text
}

func (l *lab) tasks(id ids.App) []client.Outcome {
	l.t.Helper()
	b, err := l.Batch(l.ctx, id)
	expect.NoError(l.t, err)
	tasks, _, err := l.Outcomes(l.ctx, id, b)
	expect.NoError(l.t, err)
	return tasks
}

// awaitStates waits until the tasks of a batch are like "0 SUCCEEDED, 3 SKIPPED".
func (l *lab) awaitStates(id ids.App, want string) (tasks []client.Outcome) {
	l.t.Helper()
	cluster.Eventually(l.t, "the tasks "+want, func() bool {
		var states []string
		tasks = l.tasks(id)
		for _, task := range tasks {
			states = append(states, fmt.Sprint(task.Index, " ", task.State))
		}
		return strings.Join(states, ", ") == want
	})
	return tasks
}

// wantOut waits for a batch to succeed, and checks what its tasks have left, joined by spaces.
func (l *lab) wantOut(id ids.App, want string) {
	l.t.Helper()
	l.wantEnd(id, status.Succeeded, "")
	var all []string
	for _, task := range l.tasks(id) {
		dir := l.t.TempDir()
		_, err := l.FetchResults(l.ctx, task.Start.ID, dir)
		expect.NoError(l.t, err)
		out, err := os.ReadFile(filepath.Join(dir, "out"))
		expect.NoError(l.t, err)
		all = append(all, strings.Fields(string(out))...)
	}
	if got := strings.Join(all, " "); got != want {
		l.t.Errorf("%s has left %q, want %q", id, got, want)
	}
}

func (l *lab) wantWait(id ids.App, phrase string) {
	l.t.Helper()
	why, err := l.Why(l.ctx, id)
	expect.NoError(l.t, err)
	if len(why.Waits) == 0 || why.Waits[0].Cause != status.WaitDependency || !strings.Contains(why.Waits[0].Reason, phrase) {
		l.t.Errorf("%s waits for %+v, want %q", id, why.Waits, phrase)
	}
}

func (l *lab) wantRefusal(err error, code apierr.Code, phrase string) {
	l.t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), phrase) {
		l.t.Errorf("got %v, want %s with %q", err, code, phrase)
	}
}

func (l *lab) wantRefused(code apierr.Code, phrase string, b *client.Batch, after ...client.Dependency) {
	l.t.Helper()
	_, err := l.Submit(l.ctx, client.Submission{Batch: b, After: after})
	l.wantRefusal(err, code, phrase)
}
