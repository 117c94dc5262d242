package jobhistory

import (
	"cmp"
	"slices"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

// maxEvents is the most in one reply. Clients ask on from where it ends.
const maxEvents = 100_000

func (j *Job) id() *hadooppb.JobID {
	return &hadooppb.JobID{App: wire.AppID(j.app), Number: new(j.app.Number)}
}

func (j *Job) taskID(id taskID) *hadooppb.TaskID {
	return &hadooppb.TaskID{Job: j.id(), Type: &id.kind, Number: &id.number}
}

func (j *Job) attemptID(id attemptID) *hadooppb.TaskAttemptID {
	return &hadooppb.TaskAttemptID{Task: j.taskID(id.task), Number: &id.number}
}

// Report returns what the file adds to a job's outcome. The outcome itself is the cluster's to say.
func (j *Job) Report(state hadooppb.JobReply_State) *hadooppb.JobReply_Report {
	done := map[hadooppb.TaskID_Type]int{}
	for id, t := range j.tasks {
		if t.state == hadooppb.TasksReply_SUCCEEDED {
			done[id.kind]++
		}
	}
	progress := func(kind hadooppb.TaskID_Type) *float32 {
		if state == hadooppb.JobReply_SUCCEEDED {
			return new(float32(1))
		}
		return new(min(float32(done[kind])/float32(max(j.planned[kind], 1)), 1))
	}
	return &hadooppb.JobReply_Report{
		Job: j.id(), State: &state, MapProgress: progress(hadooppb.TaskID_MAP), ReduceProgress: progress(hadooppb.TaskID_REDUCE),
		StartedAt: new(j.startedAt), Uber: new(j.uber), Masters: j.masters,
	}
}

// Counters answers getCounters. With none it gives an empty set, on which no client fails.
func (j *Job) Counters() *hadooppb.CountersReply {
	return &hadooppb.CountersReply{Counters: cmp.Or(j.sums.counters, &hadooppb.Counters{})}
}

// Completions returns the ends of tries in the order in which the master saw them, so a client that has followed
// the master goes on where it was.
func (j *Job) Completions(from, limit int32) *hadooppb.CompletionsReply {
	var reply hadooppb.CompletionsReply
	for i := max(int(from), 0); i < len(j.completions) && len(reply.GetEvents()) < min(int(limit), maxEvents); i++ {
		c := j.completions[i]
		a := j.attempts[c.attempt]
		reply.Events = append(reply.Events, &hadooppb.CompletionsReply_Event{
			Attempt: j.attemptID(c.attempt), Status: &c.status, RunMs: &c.runMs, Number: new(int32(i)),
			NodeUrl: new("http://" + wire.Address(&hadooppb.NodeID{Host: new(a.host.Value()), Port: &a.port})),
		})
	}
	return &reply
}

// Tasks answers getTaskReports.
func (j *Job) Tasks(kind hadooppb.TaskID_Type) *hadooppb.TasksReply {
	var reports []*hadooppb.TasksReply_Report
	for id, t := range j.tasks {
		if id.kind != kind {
			continue
		}
		report := &hadooppb.TasksReply_Report{Task: j.taskID(id), State: &t.state, StartedAt: &t.startedAt, FinishedAt: &t.finishedAt, Counters: t.counters}
		if t.counters == nil {
			report.Counters = []byte{} // clients fail on a report with no set
		}
		if t.state == hadooppb.TasksReply_SUCCEEDED {
			report.Progress = new(float32(1))
		}
		if t.successful != nil {
			report.SuccessfulAttempt = j.attemptID(*t.successful)
		}
		if t.diagnostics != "" {
			report.Diagnostics = []string{t.diagnostics}
		}
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b *hadooppb.TasksReply_Report) int {
		return cmp.Compare(a.GetTask().GetNumber(), b.GetTask().GetNumber())
	})
	return &hadooppb.TasksReply{Reports: reports}
}

func (j *Job) attempt(id *hadooppb.TaskAttemptID) *attempt {
	return j.attempts[attemptID{taskID{id.GetTask().GetType(), id.GetTask().GetNumber()}, id.GetNumber()}]
}

// Diagnostics answers getDiagnostics.
func (j *Job) Diagnostics(id *hadooppb.TaskAttemptID) *hadooppb.DiagnosticsReply {
	if a := j.attempt(id); a != nil && a.diagnostics != "" {
		return &hadooppb.DiagnosticsReply{Diagnostics: []string{a.diagnostics}}
	}
	return &hadooppb.DiagnosticsReply{}
}

// Attempt answers getTaskAttemptReport. It names no container if none is known.
func (j *Job) Attempt(id *hadooppb.TaskAttemptID) *hadooppb.TaskAttemptReply {
	report := &hadooppb.TaskAttemptReply_Report{Attempt: id}
	if a := j.attempt(id); a != nil && a.container != (ids.Container{}) {
		report.Host, report.Port, report.Container = new(a.host.Value()), &a.port, wire.ContainerID(a.container)
	}
	return &hadooppb.TaskAttemptReply{Report: report}
}
