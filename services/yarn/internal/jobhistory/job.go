package jobhistory

import (
	"fmt"
	"strconv"
	"strings"
	"unique"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

// A job keeps this many bytes of its tasks' own counters, which is enough for about 5,000 tasks, and this many of
// diagnostics. Later tasks have none. The job's counters are always whole.
const (
	maxTaskCounters = 16 << 20
	maxDiagnostics  = 16 << 20
)

const maxName = 255 // of a host, a counter or a group

// Job is what a history file says. It does not change once it has been read.
type Job struct {
	app       ids.App
	startedAt int64
	uber      bool
	planned   map[hadooppb.TaskID_Type]int // how many tasks
	masters   []*hadooppb.JobReply_Master

	tasks       map[taskID]*task
	attempts    map[attemptID]*attempt
	completions []completion

	sums                          sums
	counterBytes, diagnosticBytes int
}

type taskID struct {
	kind   hadooppb.TaskID_Type
	number int32
}

type attemptID struct {
	task   taskID
	number int32
}

type task struct {
	state                 hadooppb.TasksReply_State
	startedAt, finishedAt int64
	successful            *attemptID
	counters              []byte
	diagnostics           string
	lastFailure           int // its place in completions, plus 1
}

type attempt struct {
	startedAt   int64
	host        unique.Handle[string]
	port        int32
	container   ids.Container
	diagnostics string
}

type completion struct {
	attempt attemptID
	status  hadooppb.CompletionsReply_Status
	runMs   int32
}

// New returns a job of which nothing is known, as for one that has left no file.
func New(app ids.App) *Job {
	return &Job{app: app, tasks: map[taskID]*task{}, attempts: map[attemptID]*attempt{}}
}

func (j *Job) add(kind string, e *event) error {
	switch kind {
	case "AM_STARTED":
		if len(j.masters) == maxMasters {
			return fmt.Errorf("the job has more than %d masters", maxMasters)
		}
		id, err := ids.ParseContainer(e.ContainerID)
		j.masters = append(j.masters, &hadooppb.JobReply_Master{
			Attempt: wire.AttemptID(id.Attempt), Container: wire.ContainerID(id), StartedAt: new(e.StartTime),
			Host: new(shorten(e.NodeManagerHost, maxName)), Port: new(e.NodeManagerPort),
		})
		return err
	case "JOB_INITED":
		j.startedAt, j.uber = e.LaunchTime, e.Uberized
		j.planned = map[hadooppb.TaskID_Type]int{hadooppb.TaskID_MAP: e.TotalMaps, hadooppb.TaskID_REDUCE: e.TotalReduces}
	case "JOB_FINISHED": // only a job that succeeds has totals; for any other, the sums so far stand
		total, err := readCounters(e.TotalCounters)
		j.sums = sums{}
		j.sums.add(total, 1)
		return err
	case "TASK_STARTED", "TASK_FINISHED", "TASK_FAILED":
		return j.addToTask(kind, e)
	case "ATTEMPT_STARTED", "ATTEMPT_FINISHED", "ATTEMPT_FAILED", "ATTEMPT_KILLED":
		return j.addToAttempt(kind, e)
	}
	return nil
}

// task makes one that is new. It counts as killed until the file says otherwise, since its job has ended.
func (j *Job) task(id taskID) *task {
	if j.tasks[id] == nil {
		j.tasks[id] = &task{state: hadooppb.TasksReply_KILLED}
	}
	return j.tasks[id]
}

func (j *Job) addToTask(kind string, e *event) error {
	id, err := parseAttempt(e.TaskID + "_0")
	if err != nil {
		return err
	}
	t := j.task(id.task)
	switch kind {
	case "TASK_STARTED":
		t.startedAt = e.StartTime
	case "TASK_FAILED":
		t.finishedAt, t.diagnostics = e.FinishTime, j.keepDiagnostics(e.Error)
		if e.Status == "FAILED" {
			t.state = hadooppb.TasksReply_FAILED
		}
		if e.Status == "FAILED" && t.lastFailure > 0 {
			j.completions[t.lastFailure-1].status = hadooppb.CompletionsReply_TASK_FAILED
		}
	case "TASK_FINISHED":
		t.state, t.finishedAt = hadooppb.TasksReply_SUCCEEDED, e.FinishTime
		if successful, err := parseAttempt(e.SuccessfulAttemptID.String); err == nil {
			t.successful = &successful
		}
		return j.addTaskCounters(t, e)
	}
	return nil
}

func (j *Job) addTaskCounters(t *task, e *event) error {
	groups, err := readCounters(e.Counters)
	j.sums.add(groups, 1)
	if err != nil || j.counterBytes >= maxTaskCounters {
		return err
	}
	var own sums
	own.add(groups, 1)
	t.counters, err = proto.Marshal(own.counters)
	j.counterBytes += len(t.counters)
	return err
}

func (j *Job) addToAttempt(kind string, e *event) error {
	id, err := parseAttempt(e.AttemptID)
	if err != nil {
		return err
	}
	a := j.attempts[id]
	if a == nil { // one that never got a container has only an end
		a = &attempt{startedAt: e.FinishTime, host: unique.Make(shorten(e.Hostname, maxName))}
		j.attempts[id] = a
	}
	t, status := j.task(id.task), hadooppb.CompletionsReply_SUCCEEDED
	switch kind {
	case "ATTEMPT_STARTED":
		a.startedAt, a.host, a.port = e.StartTime, unique.Make(shorten(e.TrackerName, maxName)), e.HTTPPort
		a.container, _ = ids.ParseContainer(e.ContainerID) // without it, only its logs cannot be found
		j.sums.countAttempt("TOTAL_LAUNCHED", id.task.kind)
		return nil
	case "ATTEMPT_FAILED":
		status, t.lastFailure = hadooppb.CompletionsReply_FAILED, len(j.completions)+1
		j.sums.countAttempt("NUM_FAILED", id.task.kind)
	case "ATTEMPT_KILLED":
		status = hadooppb.CompletionsReply_KILLED
		j.sums.countAttempt("NUM_KILLED", id.task.kind)
	}
	a.diagnostics = j.keepDiagnostics(e.Error)
	j.completions = append(j.completions, completion{id, status, int32(e.FinishTime - a.startedAt)})
	if status == hadooppb.CompletionsReply_SUCCEEDED || t.successful == nil || *t.successful != id {
		return nil
	}
	// A map whose output was lost has to run again.
	t.state, t.successful, t.counters = hadooppb.TasksReply_KILLED, nil, nil
	groups, err := readCounters(e.Counters)
	j.sums.add(groups, -1)
	return err
}

func (j *Job) keepDiagnostics(text string) string {
	if j.diagnosticBytes >= maxDiagnostics {
		return ""
	}
	text = shorten(text, check.MaxDiagnostics)
	j.diagnosticBytes += len(text)
	return text
}

// shorten makes a copy, so that the rest of a long text is not held.
func shorten(text string, limit int) string { return strings.Clone(check.Cut(text, limit)) }

var taskTypes = map[string]hadooppb.TaskID_Type{"m": hadooppb.TaskID_MAP, "r": hadooppb.TaskID_REDUCE}

// parseAttempt reads an id such as attempt_1700000000000_0001_m_000007_0.
func parseAttempt(text string) (attemptID, error) {
	if parts := strings.SplitN(text, "_", 6); len(parts) == 6 {
		kind, known := taskTypes[parts[3]]
		task, badTask := strconv.ParseUint(parts[4], 10, 31)
		try, badTry := strconv.ParseUint(parts[5], 10, 31)
		if known && badTask == nil && badTry == nil {
			return attemptID{taskID{kind, int32(task)}, int32(try)}, nil
		}
	}
	return attemptID{}, fmt.Errorf("%.80q is not the id of a map or a reduce", text)
}
