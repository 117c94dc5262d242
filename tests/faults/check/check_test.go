package check

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

var (
	own, batch = ids.App{Cluster: 1, Number: 1}, ids.App{Cluster: 1, Number: 2}
	taskSize   = resource.Size{Memory: 64, VCores: 500}
)

// story writes the evidence of a run in which nothing goes wrong.
type story struct {
	Evidence
	attempt ids.Attempt
	number  ids.ContainerNumber
	updates int
	told    map[ids.Container]am.Container
}

func (s *story) record(r history.Record) { s.History = append(s.History, r) }

func (s *story) write(e Entry) {
	if e.Attempt = s.attempt; e.Attempt.App != own {
		return
	}
	if e.Heard != nil {
		e.Heard.Ordinal = s.updates
		s.updates++
	}
	s.Diary = append(s.Diary, e)
}

func (s *story) grant(ask am.Ask, index int) ids.Container {
	s.number++
	c := am.Container{ID: ids.Container{Attempt: s.attempt, Number: s.number}, Ask: ask.ID, Index: index, Node: "node0", Resources: ask.Resources, Priority: ask.Priority}
	s.record(history.Record{ContainerStart: &history.ContainerStartData{
		ID: c.ID, Ask: c.Ask, Index: index, Node: c.Node, Resources: c.Resources, Priority: c.Priority, User: "ann", Master: ask.ID == 0,
	}})
	if ask.ID != 0 {
		s.told[c.ID], s.Notes = c, append(s.Notes, Note{Container: c.ID, Task: index})
		s.write(Entry{Heard: &Update{Granted: &c}})
	}
	return c.ID
}

func (s *story) end(id ids.Container, exit status.Exit, why string) {
	lost := exit == status.ExitAborted
	s.record(history.Record{ContainerFinish: &history.ContainerFinishData{ID: id, ExitStatus: exit, Diagnostics: why, Replaced: lost}})
	if c, ok := s.told[id]; ok {
		s.write(Entry{Heard: &Update{Completed: &am.Completed{Container: c, ExitStatus: exit, Replaced: lost}}})
		if !lost {
			s.Notes = append(s.Notes, Note{Container: id, End: true, Exit: exit})
		}
	}
}

func (s *story) app(job Job, body func()) {
	s.Jobs, s.attempt, s.number = append(s.Jobs, job), ids.Attempt{App: job.App, Number: 1}, 0
	s.record(history.Record{ApplicationStart: &history.ApplicationStartData{ID: job.App, Name: job.Name}})
	body()
	s.record(history.Record{ApplicationFinish: &history.ApplicationFinishData{ID: job.App, State: status.AppFinished, FinalStatus: status.Succeeded}})
}

// sound has a master (1) that is killed while a task (2) runs on, and two tasks (5 and 6) that are lost in turn.
func sound() *story {
	s := &story{told: map[ids.Container]am.Container{}}
	s.NodeSize, s.QueueMax = resource.Size{Memory: 1024, VCores: 2000}, resource.Size{Memory: 1024, VCores: 2000}
	s.Refusals = []Refusal{
		{Name: "bad", Want: apierr.Invalid, Got: &apierr.Error{Code: apierr.Invalid, Field: "master"}},
		{Want: apierr.Forbidden, Got: &apierr.Error{Code: apierr.Forbidden}},
	}
	s.app(Job{Name: "own", App: own, User: "ann", Waves: 1}, func() {
		asks, master := Wave(0), s.grant(am.Ask{}, 0)
		s.write(Entry{Heard: &Update{Unplaceable: TooLarge.ID}})
		s.write(Entry{Asked: 1})
		survivor := s.grant(asks[0], 0)
		s.write(Entry{Committed: 2})
		s.KilledMasters = append(s.KilledMasters, master)
		s.end(master, sigkilled, "")
		s.attempt.Number++
		s.write(Entry{Registered: &Registration{Updates: 2, Unseen: 2, Handed: []ids.Container{survivor}}})
		s.end(s.grant(asks[1], 0), 3, "")
		s.end(s.grant(asks[1], 1), 0, "")
		s.end(survivor, 0, "")
		s.Blows = []Blow{{Node: "node0", After: len(s.History)}, {Node: "node0", After: len(s.History)}}
		s.end(s.grant(asks[0], 1), status.ExitAborted, "node node0 is LOST")
		s.end(s.grant(asks[0], 1), status.ExitAborted, "node node0 is LOST")
		for _, rest := range [][2]int{{0, 1}, {0, 2}, {2, 0}, {2, 1}} {
			s.end(s.grant(asks[rest[0]], rest[1]), 0, "")
		}
	})
	s.app(Job{Name: "batch", App: batch, User: "ann", Tasks: 2, Size: taskSize, Results: map[string]Digest{}}, func() {
		for index := range 2 {
			id, job := s.grant(am.Ask{ID: 1, Resources: taskSize}, index), &s.Jobs[1]
			s.end(id, 0, "")
			stdout, result := written(Upload(job.Name), 0, index, id)
			job.Printed, job.Results[strconv.Itoa(index)+"/out"] = append(job.Printed, Printed{index, DigestOf(stdout)}), DigestOf(result)
		}
	})
	s.Followed, s.Mirrored = slices.Clone(s.History), len(s.History)
	return s
}

func (s *story) c(app ids.App, number int) *container {
	return newTrial(&s.Evidence).byApp[app][number-1]
}

func (s *story) registration() *Registration {
	return s.Diary[slices.IndexFunc(s.Diary, func(e Entry) bool { return e.Registered != nil })].Registered
}

func (s *story) update(ordinal int) *Update { return newTrial(&s.Evidence).updates(own)[ordinal] }

func (s *story) lastRecord() history.Record { return s.History[len(s.History)-1] }

func TestASoundRunPasses(t *testing.T) {
	for _, violation := range Check(&sound().Evidence) {
		t.Error(violation)
	}
}

func TestAWithdrawnSubmissionMayHaveHadContainers(t *testing.T) {
	s := sound()
	s.app(Job{Name: "batch", App: ids.App{Cluster: batch.Cluster, Number: batch.Number + 1}}, func() {
		s.end(s.grant(am.Ask{ID: 1, Resources: taskSize}, 0), status.ExitKilled, "")
	})
	s.lastRecord().ApplicationFinish.State = status.AppKilled
	s.Jobs, s.Followed, s.Mirrored = s.Jobs[:2], slices.Clone(s.History), len(s.History)
	if got := Check(&s.Evidence); !slices.ContainsFunc(got, func(v Violation) bool { return v.Guarantee == Survival }) {
		t.Errorf("with no withdrawal, the violations are %q", got)
	}
	s.Jobs[1].Withdrawn = 1
	if got := Check(&s.Evidence); len(got) > 0 {
		t.Errorf("the violations are %q", got)
	}
}

func TestARunThatFailsAndNamesTheTaskIsWholeButMakesNoProgress(t *testing.T) {
	s := sound()
	s.Jobs[1].Printed, s.Jobs[1].Status, s.Jobs[1].Named = s.Jobs[1].Printed[1:], 1, []int{0}
	if got := Check(&s.Evidence); len(got) != 1 || got[0].Guarantee != Progress {
		t.Errorf("the violations are %q", got)
	}
}

// rewrite changes what the batch's first task is said to have written.
func (s *story) rewrite(id ids.Container, edit func(stdout, result []byte)) {
	stdout, result := written(Upload("batch"), 0, 0, id)
	edit(stdout, result)
	s.Jobs[1].Printed[0].Digest, s.Jobs[1].Results["0/out"] = DigestOf(stdout), DigestOf(result)
}

var forgeries = []struct {
	guarantee Guarantee
	says      string
	doctor    func(*story)
}{
	{IDs, "was granted after", func(s *story) { s.c(own, 3).ID.Number = 2 }},
	{IDs, "was granted after", func(s *story) { s.c(own, 2).Successor, s.c(own, 2).ID.Number = true, 99 }},

	{Survival, "137, on node0, and no fault", func(s *story) { s.KilledMasters = nil }},
	{Survival, "is LOST", func(s *story) { s.Blows = s.Blows[1:] }},
	{Survival, "is LOST", func(s *story) { s.Blows[1].Node = "node1" }},
	{Survival, "is LOST", func(s *story) { s.Blows[1].After = len(s.History) }},
	{Survival, "its node manager died", func(s *story) { s.c(own, 6).finish.Diagnostics = "lost: its node manager died" }},
	{Survival, "-106, on node0", func(s *story) { s.c(own, 2).finish.ExitStatus = status.ExitKilled }},
	{Survival, "143, on node0", func(s *story) { s.c(own, 2).finish.ExitStatus = 143 }},
	{Survival, "was not handed", func(s *story) { s.registration().Handed = nil }},
	{Survival, `: "granted "`, func(s *story) { s.Diary = s.Diary[:len(s.Diary)-1] }},
	{Survival, "granted completed completed", func(s *story) { s.attempt.App = own; s.write(Entry{Heard: new(*s.update(3))}) }},

	{Exact, "though its ask was for", func(s *story) { s.c(own, 2).Resources.Memory = 128 }},
	{Exact, "at priority 0", func(s *story) { s.c(own, 2).Priority = 0 }},
	{Exact, "though its batch", func(s *story) { s.c(batch, 1).Resources.VCores = 1000 }},
	{Exact, "a master was told of", func(s *story) { s.update(1).Granted.Ask = 2 }},

	{NoSurplus, "that ask was for 2", func(s *story) { s.c(own, 4).Index = 2 }},
	{NoSurplus, "had that index", func(s *story) { s.c(batch, 2).Index = 0 }},
	{NoSurplus, "had that index", func(s *story) { s.c(own, 3).finish.Replaced, s.c(own, 4).Index = true, 0 }},
	{NoSurplus, "had that index", func(s *story) { s.c(own, 2).finish.Replaced, s.c(own, 3).Ask = true, 1 }},
	{NoSurplus, "was run twice", func(s *story) { s.Notes = append(s.Notes, s.Notes[0]) }},
	{NoSurplus, "succeeded twice", func(s *story) { s.Notes[len(s.Notes)-2].Task = 0 }},

	{Durable, "history has it as []", func(s *story) { s.History = s.History[1:] }},
	{Durable, "was accepted as", func(s *story) { s.record(history.Record{ApplicationStart: &history.ApplicationStartData{Name: "own"}}) }},
	{Durable, "its kill was acknowledged", func(s *story) { s.Jobs[0].Killed = true }},
	{Durable, "committed 2 updates", func(s *story) { s.registration().Updates = 1 }},
	{Durable, "stored ask 1", func(s *story) { s.registration().Unseen = 1 }},
	{Durable, "that earlier attempts heard", func(s *story) {
		s.Diary = append(s.Diary, Entry{Attempt: s.Diary[0].Attempt, Heard: &Update{Ordinal: 1}})
	}},
	{Durable, "which history lacks", func(s *story) { s.update(1).Granted.ID.Number = 99 }},
	{Durable, "ended with 4", func(s *story) { s.update(3).Completed.ExitStatus = 4 }},
	{Durable, "ran, and history lacks it", func(s *story) { s.Notes[0].Container.Number = 99 }},
	{Durable, "not what the task wrote", func(s *story) { s.Notes[len(s.Notes)-1].Exit = 1 }},
	{Durable, "not what the task wrote", func(s *story) { s.Notes = s.Notes[:len(s.Notes)-2] }},

	{Capacity, "took the node", func(s *story) { s.NodeSize.VCores = 1333 }},
	{Capacity, "took the queue", func(s *story) { s.QueueMax.Memory = 357 }},
	{Capacity, "were running on", func(s *story) { s.Notes[2], s.Notes[3] = s.Notes[3], s.Notes[2] }},

	{Progress, "never ended", func(s *story) { s.History = s.History[:len(s.History)-1] }},
	{Progress, " failed", func(s *story) { s.lastRecord().ApplicationFinish.FinalStatus = status.Failed }},
	{Progress, "ended with status 1", func(s *story) { s.Jobs[1].Status = 1 }},
	{Progress, "still has", func(s *story) { s.Leftovers = []string{"a key"} }},
	{Progress, "never got its container 1", func(s *story) { s.c(own, 7).finish.Replaced = true }},
	{Progress, "no node can hold", func(s *story) { s.update(0).Unplaceable = 0 }},

	{Containment, "should be refused", func(s *story) { s.Refusals[0].Got = nil }},
	{Containment, "should be refused", func(s *story) { s.Refusals[0].Got.Field = "" }},
	{Containment, "from a bad request", func(s *story) { s.Refusals[0].Name = "own" }},
	{Containment, "exited by itself", func(s *story) { s.Crashes = []string{"scheduler"} }},

	{History, "is in history twice", func(s *story) { s.record(s.lastRecord()) }},
	{History, "is in history twice", func(s *story) { s.record(s.History[1]) }},
	{History, `"finish"`, func(s *story) { s.History = slices.Delete(s.History, 1, 2) }},
	{History, `"start "`, func(s *story) {
		s.record(history.Record{AttemptStart: &history.ApplicationAttemptStartData{ID: s.attempt}})
	}},
	{History, "which is now", func(s *story) { s.Followed[1] = s.Followed[2] }},
	{History, "a subscriber got 3,", func(s *story) { s.Followed = s.Followed[:3] }},
	{History, "a subscriber was refused", func(s *story) { s.FollowErr = apierr.New(apierr.Stale, "cursor", "is past the end of history") }},
	{History, "auditors have 0", func(s *story) { s.Mirrored = 0 }},

	{Identity, "should be refused", func(s *story) { s.Refusals[1].Got = nil }},
	{Identity, "ran as bo", func(s *story) { s.c(own, 2).User = "bo" }},

	{Whole, "the run printed [1200", func(s *story) { s.rewrite(s.c(batch, 1).ID, func(stdout, _ []byte) { stdout[700_000]++ }) }},
	{Whole, "the run printed [1200", func(s *story) { s.rewrite(s.c(batch, 2).ID, func(_, _ []byte) {}) }},
	{Whole, "gave back 2 that differ", func(s *story) { s.Echoes = []Echo{{App: batch, Sent: []byte("abc"), Got: []byte("ab")}} }},
	{Whole, "gave back 3 that differ", func(s *story) { s.Echoes = []Echo{{App: batch, Sent: []byte("abc"), Got: []byte("abb")}} }},
	{Progress, "though its node was not lost", func(s *story) { s.Echoes = []Echo{{App: batch, Sent: []byte("abc"), Status: 1}} }},
	{Whole, "the run printed []", func(s *story) { s.Jobs[1].Printed = s.Jobs[1].Printed[1:] }},
	{Whole, "the run printed []", func(s *story) { s.Jobs[1].Printed, s.Jobs[1].Named = s.Jobs[1].Printed[1:], []int{0} }},
	{Whole, "the run printed []", func(s *story) { s.Jobs[1].Printed, s.Jobs[1].Status, s.Jobs[1].Named = nil, 1, []int{1} }},
	{Whole, "task 1 printed", func(s *story) { s.Jobs[1].Printed = append(s.Jobs[1].Printed, s.Jobs[1].Printed[1]) }},
	{Whole, "task 0 left", func(s *story) { s.rewrite(s.c(batch, 1).ID, func(_, result []byte) { result[0]++ }) }},
	{Whole, "fetched 0 bytes", func(s *story) { delete(s.Jobs[1].Results, "1/out") }},
	{Whole, "never succeeded", func(s *story) { s.c(batch, 1).finish.ExitStatus = status.ExitResults }},
	{Whole, "what no task did", func(s *story) { s.Jobs[1].Printed = append(s.Jobs[1].Printed, Printed{-1, DigestOf([]byte("\n"))}) }},
	{Whole, "what no task left", func(s *story) { s.Jobs[1].Results["0/in"] = DigestOf(nil) }},
}

func TestEachRuleCatchesADoctoredRecord(t *testing.T) {
	for i, forgery := range forgeries {
		s := sound()
		forgery.doctor(s)
		got := Check(&s.Evidence)
		if !slices.ContainsFunc(got, func(v Violation) bool {
			return v.Guarantee == forgery.guarantee && strings.Contains(v.How, forgery.says)
		}) {
			t.Errorf("forgery %d gave %q, want a violation of %s that says %q", i, got, forgery.guarantee, forgery.says)
		}
	}
}
