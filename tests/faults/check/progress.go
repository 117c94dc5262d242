package check

import (
	"slices"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

func (t *trial) jobsEnd() {
	for _, job := range t.Jobs {
		switch end := t.ends[job.App]; {
		case end == nil:
			t.broken(Progress, "%s (%s) never ended", job.App, job.Name)
		case !job.Killed && end.FinalStatus != status.Succeeded:
			t.broken(Progress, "%v", end)
		}
		if job.Status != 0 {
			t.broken(Progress, "weft run of %s ended with status %d", job.App, job.Status)
		}
	}
	for _, thing := range t.Leftovers {
		t.broken(Progress, "the idle cluster still has %s", thing)
	}
}

func (t *trial) asksAreServed() {
	for _, job := range t.Jobs {
		if job.Waves == 0 || job.Killed {
			continue
		}
		served := map[slot]bool{}
		for _, c := range t.byApp[job.App] {
			served[slot{job.App, c.Ask, c.Index}] = c.finish != nil && !c.finish.Replaced
		}
		for n := range job.Waves {
			for _, ask := range Wave(n) {
				for index := range ask.Count {
					if !served[slot{job.App, ask.ID, index}] {
						t.broken(Progress, "ask %d of %s never got its container %d", ask.ID, job.App, index)
					}
				}
			}
		}
		if !slices.ContainsFunc(t.updates(job.App), func(u *Update) bool { return u.Unplaceable == TooLarge.ID }) {
			t.broken(Progress, "%s was not told that no node can hold ask %d", job.App, TooLarge.ID)
		}
	}
}

func (t *trial) badRequestsAreRefused() {
	names := map[string]bool{}
	for _, r := range t.Refusals {
		guarantee := Identity
		if r.Want == apierr.Invalid {
			guarantee, names[r.Name] = Containment, true
		}
		if r.Got == nil || r.Got.Code != r.Want || r.Want == apierr.Invalid && r.Got.Field == "" {
			t.broken(guarantee, "a request that should be refused as %s got %#v", r.Want, r.Got)
		}
	}
	for _, r := range t.History {
		if start := r.ApplicationStart; start != nil && names[start.Name] {
			t.broken(Containment, "%v, from a bad request", start)
		}
	}
}

func (t *trial) nothingCrashes() {
	for _, name := range t.Crashes {
		t.broken(Containment, "%s exited by itself", name)
	}
}

func (t *trial) usersAreTheSubmitters() {
	for _, c := range t.containers {
		if job, ok := t.jobs[c.ID.App()]; ok && c.User != job.User {
			t.broken(Identity, "%s ran as %s, and was submitted by %s", c.ID, c.User, job.User)
		}
	}
}
