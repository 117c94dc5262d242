package state

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/internal/tries"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// NeverRuns starts the diagnostics of an application whose dependency has failed. The rest is the first cause.
const NeverRuns = "it can never run: "

// maxQuoted is how many bytes of an application's diagnostics a cause repeats.
const maxQuoted = 500

// Pipeline is an application's place among those that wait for each other.
type Pipeline struct {
	Upstreams []Upstream
	Held      bool   // it waits for them
	Blocked   string // why it can never run. It is noted when an upstream ends, since the state may soon forget that one.

	Dependents []*App // the live applications that have it in the lineage of an upstream, oldest first

	// Of a batch that is no gang.
	TasksSettled, TasksSucceeded int32
	TaskFailure                  string // of the first task that failed or was skipped
}

// Upstream is one dependency.
type Upstream struct {
	Kind    weftv1.Dependency_Kind
	Lineage []ids.App // the application, the batch that it reruns, and so on
}

// Proto returns the dependency as it was submitted.
func (u Upstream) Proto() *weftv1.Dependency {
	return &weftv1.Dependency{ApplicationId: u.Lineage[0].String(), Kind: u.Kind}
}

// Inherits reports whether the dependency is met only if tasks of earlier batches have succeeded too, which the state does not say.
func (u Upstream) Inherits() bool { return u.Kind == weftv1.Dependency_SUCCEEDED && len(u.Lineage) > 1 }

// Waits reports whether the application waits for its begin time, or for other applications.
func (a *App) Waits() bool { return a.Deferred || a.Held }

// Dependencies returns what the application was told to wait for.
func (a *App) Dependencies() []*weftv1.Dependency { return convert(a.Upstreams, Upstream.Proto) }

// TakesInputsFrom reports whether a live batch's tasks are given the results of an upstream.
func (a *App) TakesInputsFrom(u Upstream) bool {
	return slices.Contains(a.Batch.GetBatch().GetInputsFrom(), u.Lineage[0].String())
}

// Live returns an application that has not ended, or nil.
func (s *State) Live(id ids.App) *App {
	if app := s.known(id); app != nil && !app.Ended() {
		return app
	}
	return nil
}

func (s *State) known(id ids.App) *App {
	if app := s.Apps.Get(AppNumber(id.Number)); app != nil && app.ID == id {
		return app
	}
	return nil
}

// Upstream returns an application that a submission is to wait for, or nil if the state has forgotten it.
func (s *State) Upstream(field string, id ids.App) (app *App, err error) {
	switch number := AppNumber(id.Number); {
	case s.Forgot(id):
	case s.ReservedIDs.Get(number) != nil && id == s.AppID(number):
		err = apierr.New(apierr.NotFound, field, "%s is reserved, and has not been submitted; submit it first, so that there can be no cycle", id)
	default:
		app, err = s.App(field, id)
	}
	return app, err
}

// Awaited is a live application that another waits for.
type Awaited struct {
	App  *App
	Kind weftv1.Dependency_Kind
}

// Awaited returns what a held application waits for, or else the batches for whose tasks some of its own may be waiting.
//
// A batch whose tasks wait one by one is held until its upstream has had a success. So it takes no place under max_apps
// before it has work, and never one that its upstream needs.
func (s *State) Awaited(app *App) (awaited []Awaited) {
	if app.Verdict != nil || !app.Held && app.TasksUnasked() == 0 {
		return nil
	}
	for _, u := range app.Upstreams {
		for i, id := range u.Lineage {
			switch other := s.Live(id); {
			case other == nil, app.Held && u.Kind == weftv1.Dependency_EACH && other.TasksSucceeded > 0:
			case i > 0 && u.Kind == weftv1.Dependency_SUCCEEDED:
				awaited = append(awaited, Awaited{other, weftv1.Dependency_ENDED})
			default:
				awaited = append(awaited, Awaited{other, u.Kind})
			}
		}
	}
	return awaited
}

// AwaitsJudgement reports whether all that a held application waits for has ended, and some of it inherits tasks.
func (s *State) AwaitsJudgement(app *App) bool {
	return app.Held && app.Verdict == nil && app.Blocked == "" && slices.ContainsFunc(app.Upstreams, Upstream.Inherits) && len(s.Awaited(app)) == 0
}

// TasksUnasked returns how many tasks of a live batch are not settled, and neither run nor wait for room.
func (a *App) TasksUnasked() int32 {
	return max(a.Batch.GetBatch().GetCount()-a.TasksSettled-a.Running-int32(a.Pending), 0)
}

// Title names an application for people.
func Title(id ids.App, name string) string {
	if name == "" {
		return id.String()
	}
	return fmt.Sprintf("%s (%s)", id, name)
}

// TaskFailure is the cause that those which wait for a failed task are given.
func TaskFailure(title string, index int, exit status.Exit) string {
	return fmt.Sprintf("task %d of %s failed with exit status %d", index, title, exit)
}

// Failure is the cause that those which wait for an application are given, or empty if it succeeded. It is the first cause,
// however long the chain. taskFailure may be empty.
func Failure(title string, verdict weftv1.FinalStatus_Value, diagnostics, taskFailure string) string {
	switch first, inherited := strings.CutPrefix(diagnostics, NeverRuns); {
	case verdict == weftv1.FinalStatus_SUCCEEDED:
		return ""
	case taskFailure != "" && verdict == weftv1.FinalStatus_FAILED:
		return taskFailure
	case inherited && first != "":
		return strings.ToValidUTF8(first[:min(len(first), 2*maxQuoted)], "")
	case diagnostics == "":
		return fmt.Sprintf("%s ended with the status %s", title, verdict)
	}
	return title + " did not succeed: " + strings.ToValidUTF8(diagnostics[:min(len(diagnostics), maxQuoted)], "")
}

func (a *App) failure() string {
	return Failure(Title(a.ID, a.Name), a.Verdict.FinalStatus, a.Verdict.Diagnostics, a.TaskFailure)
}

// Settles reports whether the end of a container is that of its task, in a batch that is no gang.
func Settles(retries tries.Retries, try tries.Try, exit status.Exit, replaced bool) bool {
	return !replaced && exit != status.ExitKilled && exit != status.ExitAppEnded && retries.IsLast(try, exit)
}

// TaskIndex returns the index of the task at a place in a live ask of a batch that is no gang.
func (a *Ask) TaskIndex(at int32) (index int) {
	if int(at) < len(a.Instances) {
		index, _ = strconv.Atoi(a.Instances[at].GetEnv()["WEFT_TASK_INDEX"]) // its master wrote it
	}
	return index
}

// countTask follows the end of a container.
func (a *App) countTask(c *Container) {
	batch := a.Batch.GetBatch()
	retries := tries.Retries(batch.GetRetries())
	if batch == nil || batch.GetGang() || !Settles(retries, retries.Of(c.Ask.ID, int(c.Index)), c.Exit, c.Taken) {
		return
	}
	a.TasksSettled++
	if c.Exit == status.ExitSuccess {
		a.TasksSucceeded++
	} else if a.TaskFailure == "" {
		a.TaskFailure = TaskFailure(Title(a.ID, a.Name), c.Ask.TaskIndex(c.Index), c.Exit)
	}
}

func (*State) skipTasks(app *App, e *journalpb.TasksSkipped) (Change, error) {
	for _, task := range e.GetTasks() {
		app.TasksSettled++
		app.Kills.begun.add(ids.Ask(task.GetPlace()))
		if app.TaskFailure == "" {
			app.TaskFailure = task.GetCause()
		}
	}
	return Change{}, nil
}

func (s *State) addDependencies(app *App, e *journalpb.DependenciesAdded) (_ Change, err error) {
	if app.Upstreams, err = loadUpstreams(e.GetUpstreams()); err != nil {
		return Change{}, err
	}
	app.Held = true
	s.link(app)
	for i, u := range app.Upstreams {
		switch other := s.known(u.Lineage[0]); {
		case u.Kind != weftv1.Dependency_SUCCEEDED || app.Blocked != "":
		case other == nil:
			app.Blocked = e.GetUpstreams()[i].GetFailure()
		case other.Ended():
			app.Blocked = other.failure()
		}
	}
	return Change{}, nil
}

func (s *State) releaseApp(app *App, _ *journalpb.AppReleased) (Change, error) {
	app.Held, app.Blocked, app.Waited = false, "", s.Now.Engine-app.Submitted
	return Change{}, nil
}

// link makes a live application a dependent of those of its upstreams that the state has.
func (s *State) link(app *App) {
	for _, u := range app.Upstreams {
		for _, id := range u.Lineage {
			if other := s.known(id); other != nil {
				at, _ := slices.BinarySearchFunc(other.Dependents, app, func(a, b *App) int { return int(a.Arrival - b.Arrival) })
				other.Dependents = slices.Insert(other.Dependents, at, app)
			}
		}
	}
}

// leavePipeline follows an application's end.
func (s *State) leavePipeline(app *App) {
	for _, u := range app.Upstreams {
		for _, id := range u.Lineage {
			if other := s.known(id); other != nil {
				other.Dependents = slices.DeleteFunc(other.Dependents, func(d *App) bool { return d == app })
			}
		}
	}
	needsSuccess := func(u Upstream) bool { return u.Kind == weftv1.Dependency_SUCCEEDED && u.Lineage[0] == app.ID }
	for _, d := range app.Dependents {
		if d.Held && d.Blocked == "" && slices.ContainsFunc(d.Upstreams, needsSuccess) {
			d.Blocked = app.failure()
		}
	}
}

func (u Upstream) save() *journalpb.Upstream {
	return &journalpb.Upstream{Dependency: u.Proto(), Reruns: convert(u.Lineage[1:], ids.App.String)}
}

func loadUpstreams(saved []*journalpb.Upstream) (upstreams []Upstream, _ error) {
	for _, entry := range saved {
		u := Upstream{Kind: entry.GetDependency().GetKind()}
		for _, text := range append([]string{entry.GetDependency().GetApplicationId()}, entry.GetReruns()...) {
			id, err := ids.ParseApp(text)
			if err != nil {
				return nil, fmt.Errorf("a dependency is malformed: %w", err)
			}
			u.Lineage = append(u.Lineage, id)
		}
		upstreams = append(upstreams, u)
	}
	return upstreams, nil
}

// loadPipelines follows the loading of all applications, since one with a reserved id may come before its upstream.
func (s *State) loadPipelines(apps []*journalpb.SavedApp) (err error) {
	for _, saved := range apps {
		app := s.Apps.Get(AppNumber(saved.GetSubmitted().GetApp()))
		if app.Upstreams, err = loadUpstreams(saved.GetUpstreams()); err != nil {
			return err
		}
		app.Held, app.Blocked = saved.GetHeld(), saved.GetBlocked()
		app.TasksSettled, app.TasksSucceeded, app.TaskFailure = saved.GetTasksSettled(), saved.GetTasksSucceeded(), saved.GetTaskFailure()
		if !app.Ended() {
			s.link(app)
		}
	}
	return nil
}
