package stage

import (
	"context"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// Asker is the master of an unmanaged application. Any failure ends the test.
type Asker struct {
	*am.Master
	T       *testing.T
	Ctx     context.Context //nolint:containedctx // it is the test's patience
	Client  *client.Client
	pending []am.Update
}

// NewAsker registers a master. Each of env replaces one of its variables.
func NewAsker(t *testing.T, c *cluster.Cluster, env ...string) *Asker {
	return NewAskerIn(t, c, "", env...)
}

// NewAskerIn is [NewAsker] in a queue.
func NewAskerIn(t *testing.T, c *cluster.Cluster, queue string, env ...string) *Asker {
	ctx, cancel := context.WithTimeout(t.Context(), testPatience)
	t.Cleanup(cancel)
	a := &Asker{T: t, Ctx: ctx}
	var err error
	a.Client, err = client.Open(ctx, c.Config)
	a.Must(err)
	t.Cleanup(a.Client.Close)
	id, err := a.Client.Submit(ctx, client.Submission{Unmanaged: true, Queue: queue})
	a.Must(err)
	own, err := a.Client.MasterEnv(ctx, id, t.TempDir())
	a.Must(err)
	a.Master, err = am.Register(ctx, am.WithEnv(append(own, env...)))
	a.Must(err)
	t.Cleanup(a.Close)
	return a
}

// StandIn registers in place of the process of an attempt's master, which does nothing.
func (s *Stage) StandIn(app ids.App, attempt int) *Asker {
	s.T.Helper()
	s.AwaitPid("master", attempt)
	holder := s.MasterOf(s.Node("node0"), ids.Attempt{App: app, Number: int32(attempt)})
	master, err := am.Register(s.Ctx, am.WithEnv(holder.Env))
	s.Must(err)
	s.T.Cleanup(master.Close)
	return &Asker{Master: master, T: s.T, Ctx: s.Ctx, Client: s.Client}
}

// Must ends the test if there is an error.
func (a *Asker) Must(err error) {
	a.T.Helper()
	if err != nil {
		a.T.Fatal(err)
	}
}

// NextUpdate returns the next update, which must be a U.
func NextUpdate[U am.Update](a *Asker) U {
	a.T.Helper()
	if len(a.pending) == 0 {
		var err error
		a.pending, err = a.Next(a.Ctx)
		a.Must(err)
	}
	update, ok := a.pending[0].(U)
	if !ok {
		a.T.Fatalf("got %#v, want a %T", a.pending[0], update)
	}
	a.pending = a.pending[1:]
	return update
}

// WantTotal ends the application, and counts every container that it ever had.
func (a *Asker) WantTotal(containers int) {
	a.T.Helper()
	app, err := a.Client.App(a.Ctx, a.Attempt.App)
	a.Must(err)
	a.Must(a.Finish(a.Ctx, status.Succeeded, ""))
	_, err = a.Client.Wait(a.Ctx, app.ID)
	a.Must(err)
	report, err := history.Load(a.Ctx, a.Client, app.ID)
	a.Must(err)
	if len(report.Containers) != containers || app.Pending != 0 {
		a.T.Errorf("%d containers were granted and %d were to come; want %d in all", len(report.Containers), app.Pending, containers)
	}
}

// WantWait checks why the first thing that waits does.
func (a *Asker) WantWait(cause status.Wait, phrase string) {
	a.T.Helper()
	why, err := a.Client.Why(a.Ctx, a.Attempt.App)
	a.Must(err)
	if len(why.Waits) == 0 || why.Waits[0].Cause != cause || !strings.Contains(why.Waits[0].Reason, phrase) {
		a.T.Errorf("got %+v, want %s and %q", why, cause, phrase)
	}
}

// WantHeadroom checks how much more the application could be granted in a partition.
func (a *Asker) WantHeadroom(partition, want string) {
	a.T.Helper()
	if got, err := a.Headroom(a.Ctx, partition); err != nil || got.String() != want {
		a.T.Errorf("the headroom is %s, %v; want %s", got, err, want)
	}
}

// AskOf asks for one container that takes next to no CPU.
func AskOf(id ids.Ask, memory resource.Memory, priority int32) am.Ask {
	return am.Ask{ID: id, Count: 1, Priority: priority, Resources: resource.Size{Memory: memory, VCores: resource.Millicore}}
}

// Shell is the launch of a script, in a folder.
func Shell(dir, script string) *launch.Spec {
	return &launch.Spec{Command: []string{"sh", "-c", script}, Cwd: dir}
}

// Direct makes the test itself the master of an application.
func (s *Stage) Direct() *am.Master {
	s.T.Helper()
	master, err := am.Register(s.Ctx, am.WithEnv(s.Unmanaged().Env))
	s.Must(err)
	s.T.Cleanup(master.Close)
	return master
}

// AwaitEnds reads a master's updates until that many containers have ended.
func (s *Stage) AwaitEnds(master *am.Master, n int) (ends []am.Completed) {
	s.T.Helper()
	for len(ends) < n {
		updates, err := master.Next(s.Ctx)
		s.Must(err)
		for _, update := range updates {
			if end, ok := update.(am.Completed); ok {
				ends = append(ends, end)
			}
		}
	}
	return ends
}
