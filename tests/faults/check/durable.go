package check

import (
	"reflect"
	"slices"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func (t *trial) jobsAreKept() {
	named := map[string][]ids.App{}
	for _, r := range t.History {
		if start := r.ApplicationStart; start != nil {
			named[start.Name] = append(named[start.Name], start.ID)
		}
	}
	for _, job := range t.Jobs {
		apps := named[job.Name]
		kept := slices.DeleteFunc(slices.Clone(apps), func(app ids.App) bool {
			return app != job.App && t.ends[app] != nil && t.ends[app].State == status.AppKilled
		})
		if !slices.Contains(apps, job.App) || len(kept) > 1+job.Unconfirmed || len(apps) > 1+job.Unconfirmed+job.Withdrawn {
			t.broken(Durable, "%s was accepted as %s, and history has it as %v", job.Name, job.App, apps)
		}
		if end := t.ends[job.App]; job.Killed && end != nil && end.State != status.AppKilled {
			t.broken(Durable, "%v, though its kill was acknowledged", end)
		}
	}
}

func (t *trial) commitsAreKept() {
	for _, later := range t.Diary {
		r := later.Registered
		if r == nil {
			continue
		}
		for _, e := range t.diaries[later.Attempt.App] {
			if e.Attempt.Number >= later.Attempt.Number {
				continue
			}
			if e.Committed > r.Updates {
				t.broken(Durable, "%s committed %d updates, and %s began at %d", e.Attempt, e.Committed, later.Attempt, r.Updates)
			}
			if e.Asked >= r.Unseen {
				t.broken(Durable, "%s stored ask %d, and for %s ask %d was unseen", e.Attempt, e.Asked, later.Attempt, r.Unseen)
			}
		}
	}
}

// updatesMatchHistory wants every attempt to be told the same story, and that to be history's: each
// grant and each end once and, unless the application was killed, all of them.
func (t *trial) updatesMatchHistory() {
	for _, job := range t.Jobs {
		updates := t.updates(job.App)
		for _, e := range t.diaries[job.App] {
			if u := e.Heard; u != nil && (u.Ordinal >= len(updates) || !reflect.DeepEqual(u.facts(), updates[u.Ordinal].facts())) {
				t.broken(Durable, "update %d of %s is not the one that earlier attempts heard", u.Ordinal, e.Attempt)
			}
		}
		told := map[ids.Container]string{}
		for _, u := range updates {
			if u.Granted != nil {
				told[u.Granted.ID] += "granted "
				t.compare(*u.Granted, nil)
			} else if u.Completed != nil {
				told[u.Completed.ID] += "completed "
				t.compare(u.Completed.Container, u.Completed)
			}
		}
		for _, c := range t.byApp[job.App] {
			story := told[c.ID]
			if cutShort := job.Killed && (story == "" || story == "granted "); job.Waves > 0 && !c.Master && !cutShort && story != "granted completed " {
				t.broken(Survival, "the masters of %s were told of %s: %q", job.App, c.ID, story)
			}
		}
	}
}

// facts leaves out whether a container is launched, which a grant says as of its reading.
func (u Update) facts() Update {
	if u.Granted != nil {
		u.Granted = new(*u.Granted)
		u.Granted.Launched = false
	}
	return u
}

func (t *trial) compare(told am.Container, end *am.Completed) {
	switch c := t.byID[told.ID]; {
	case c == nil:
		t.broken(Durable, "a master was told of %s, which history lacks", told.ID)
	case told.Ask != c.Ask || told.Index != c.Index || told.Node != c.Node || told.Priority != c.Priority || !same(told.Resources, c.Resources):
		t.broken(Exact, "a master was told of %+v, and history says %v", told, c.ContainerStartData)
	case end != nil && (c.finish == nil || end.ExitStatus != c.finish.ExitStatus || end.Replaced != c.finish.Replaced):
		t.broken(Durable, "a master was told that %s ended with %d, and history says %v", c.ID, end.ExitStatus, c.finish)
	}
}

// mayBeLostSuccessor reports whether a task may have been started by a node that was never heard from again.
func (t *trial) mayBeLostSuccessor(note Note) bool {
	return slices.ContainsFunc(t.byApp[note.Container.App()], func(c *container) bool {
		lost := c.finish != nil && slices.ContainsFunc(t.Blows, func(b Blow) bool { return b.explains(c) })
		return lost && c.Node == note.Node && c.ID.Number < note.Container.Number+maxSuccessors && note.Container.Number < c.ID.Number+maxSuccessors
	})
}

// maxSuccessors is above the numbers that three nodes' successors span.
const maxSuccessors = 1000

func (t *trial) exitsMatchNotes() {
	wrote := map[ids.Container]status.Exit{}
	for _, note := range t.Notes {
		if note.End {
			wrote[note.Container] = note.Exit
		} else if t.byID[note.Container] == nil && !t.mayBeLostSuccessor(note) {
			t.broken(Durable, "%s ran, and history lacks it", note.Container)
		}
	}
	for _, c := range t.containers {
		if c.Master || c.finish == nil || c.finish.ExitStatus < 0 {
			continue
		}
		if exit, ok := wrote[c.ID]; !ok || exit != c.finish.ExitStatus {
			t.broken(Durable, "%v, which is not what the task wrote", c.finish)
		}
	}
}
