package check

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// Guarantee is one of Weft's promises.
type Guarantee string

// The guarantees.
const (
	IDs         Guarantee = "ids"
	Survival    Guarantee = "survival"
	Exact       Guarantee = "exact"
	NoSurplus   Guarantee = "no surplus"
	Durable     Guarantee = "durable"
	Capacity    Guarantee = "capacity"
	Progress    Guarantee = "progress"
	Containment Guarantee = "containment"
	History     Guarantee = "history"
	Identity    Guarantee = "identity"
	Whole       Guarantee = "whole"
)

// Violation is a promise that was broken.
type Violation struct {
	Guarantee Guarantee
	How       string
}

func (v Violation) String() string { return string(v.Guarantee) + ": " + v.How }

// Check returns every violation.
func Check(e *Evidence) []Violation {
	t := newTrial(e)
	for _, rule := range []func(){
		t.numbersRise, t.onlyBlowsCostContainers, t.attemptsAreHandedContainers, t.containersMatchTheirAsks,
		t.indexesAreGrantedOnce, t.tasksRunOnce, t.jobsAreKept, t.commitsAreKept, t.updatesMatchHistory, t.exitsMatchNotes,
		t.grantsFit, t.processesFit, t.jobsEnd, t.asksAreServed, t.badRequestsAreRefused, t.nothingCrashes,
		t.recordsComeInPairs, t.readersAgree, t.usersAreTheSubmitters, t.bytesArriveWhole, t.resultsArePassedOn,
		t.streamsArriveWhole,
	} {
		rule()
	}
	return t.violations
}

// trial is the evidence, indexed.
type trial struct {
	*Evidence
	violations []Violation

	jobs       map[ids.App]Job
	containers []*container // in the order of their grants
	byID       map[ids.Container]*container
	byApp      map[ids.App][]*container
	names      map[ids.App]string
	ends       map[ids.App]*history.ApplicationFinishData
	diaries    map[ids.App][]Entry
}

// container is what history says of one. A place is an index in the history.
type container struct {
	*history.ContainerStartData
	finish         *history.ContainerFinishData // nil if it has none
	granted, ended int                          // places
}

func newTrial(e *Evidence) *trial {
	t := &trial{
		Evidence: e, jobs: map[ids.App]Job{}, byID: map[ids.Container]*container{}, byApp: map[ids.App][]*container{},
		names: map[ids.App]string{}, ends: map[ids.App]*history.ApplicationFinishData{}, diaries: map[ids.App][]Entry{},
	}
	for _, job := range e.Jobs {
		t.jobs[job.App] = job
	}
	for _, entry := range e.Diary {
		t.diaries[entry.Attempt.App] = append(t.diaries[entry.Attempt.App], entry)
	}
	for place, r := range e.History {
		switch {
		case r.ContainerStart != nil:
			c := &container{ContainerStartData: r.ContainerStart, granted: place, ended: math.MaxInt}
			t.containers, t.byApp[c.ID.App()] = append(t.containers, c), append(t.byApp[c.ID.App()], c)
			t.byID[c.ID] = cmp.Or(t.byID[c.ID], c) // the first, if it has two starts
		case r.ContainerFinish != nil && t.byID[r.ContainerFinish.ID] != nil:
			c := t.byID[r.ContainerFinish.ID]
			c.finish, c.ended = r.ContainerFinish, place
		case r.ApplicationStart != nil:
			t.names[r.ApplicationStart.ID] = r.ApplicationStart.Name
		case r.ApplicationFinish != nil:
			t.ends[r.ApplicationFinish.ID] = r.ApplicationFinish
		}
	}
	return t
}

func (t *trial) broken(g Guarantee, format string, args ...any) {
	t.violations = append(t.violations, Violation{g, fmt.Sprintf(format, args...)})
}

// askOf returns the ask that a container names, if the test's own master made it.
func (t *trial) askOf(c *container) (ask am.Ask, ok bool) {
	if c.Master || t.jobs[c.ID.App()].Waves == 0 {
		return am.Ask{}, false
	}
	n := max(int(c.Ask)-1, 0)
	return Wave(n / 3)[n%3], true
}
