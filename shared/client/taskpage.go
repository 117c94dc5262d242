package client

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// TaskFilter chooses a page of a batch's tasks. The zero value is the first 50.
type TaskFilter struct {
	State   TaskState
	Retried bool   // only tasks that failed, and were or will be tried again
	Lost    bool   // only tasks that have been lost with a node
	Search  string // only the task with this index, and those whose line contains this, in any case
	Offset  int32  // how many of the matching tasks to pass over
	Limit   int32  // up to 100
}

// TaskPage is some tasks of a batch, and what is known of the whole.
type TaskPage struct {
	Tasks      []TaskReport `json:"tasks"`   // those that failed come first
	Matches    int          `json:"matches"` // on all pages
	Counts     TaskCounts   `json:"counts"`  // of the whole batch
	Outline    bool         `json:"outline"` // the caller may not see the command or the lines, so they and the diagnostics are empty
	Command    []string     `json:"command"` // its start, for people, with placeholders
	Retries    int          `json:"retries"`
	MaxRunning int          `json:"max_running"`
	Rerunnable bool         `json:"rerunnable"` // the caller could give it to `weft run --rerun-failed`, once it has ended
	Behind     bool         `json:"behind"`     // history is behind, or a long batch has not been read to its end: ask again
}

// TaskCounts counts a batch's tasks by state. While history is behind, skipped tasks are among the failed.
type TaskCounts struct {
	Total      int32 `json:"total"`
	Waiting    int32 `json:"waiting"`
	Running    int32 `json:"running"`
	Succeeded  int32 `json:"succeeded"`
	Failed     int32 `json:"failed"`
	Stopped    int32 `json:"stopped"`
	Unfinished int32 `json:"unfinished"`
	Skipped    int32 `json:"skipped"`
	Retried    int32 `json:"retried"` // in any state, as in [TaskFilter]
	Lost       int32 `json:"lost"`    // likewise
}

// TaskReport is a task of a batch, and its last 5 containers.
type TaskReport struct {
	Index      int             `json:"index"`
	Line       string          `json:"line"` // its first 1,000 bytes
	State      TaskState       `json:"state"`
	Tries      int             `json:"tries"`      // as in [Outcome]
	Containers []TaskContainer `json:"containers"` // oldest first
	Cause      string          `json:"cause"`      // if it was skipped
}

// TaskContainer is a container that ran a task.
type TaskContainer struct {
	ID          ids.Container `json:"id"`
	Node        ids.Node      `json:"node"`
	StartedAt   time.Time     `json:"started_at"`
	FinishedAt  time.Time     `json:"finished_at,omitzero"`
	ExitStatus  *status.Exit  `json:"exit_status"` // nil while it runs
	Diagnostics string        `json:"diagnostics"` // its first 500 bytes
	Lost        bool          `json:"lost"`        // with its node
}

// TaskPage has the cluster search a batch of up to 500,000 tasks, and returns one page. Unlike [Client.Outcomes] it is open to
// every user, but only the batch's own and the cluster's admins see its command and lines.
func (c *Client) TaskPage(ctx context.Context, app ids.App, f TaskFilter) (*TaskPage, error) {
	state, known := weftv1.TaskState_Value_value[string(f.State)]
	if !known && f.State != "" {
		return nil, apierr.New(apierr.Invalid, "state", "%.80q is not one of WAITING, RUNNING, SUCCEEDED, FAILED, STOPPED, UNFINISHED and SKIPPED", f.State)
	} else if !utf8.ValidString(f.Search) {
		return nil, apierr.New(apierr.Invalid, "search", "is not UTF-8")
	}
	request := &weftv1.ListTasksRequest{
		ApplicationId: app.String(), State: weftv1.TaskState_Value(state), Retried: f.Retried, Lost: f.Lost, Search: f.Search, Offset: f.Offset, Limit: f.Limit,
	}
	var reply weftv1.ListTasksReply
	if err := c.conn.Call(ctx, "task-list", request, &reply); err != nil {
		return nil, err
	}
	page := &TaskPage{
		Tasks: []TaskReport{}, Matches: int(reply.GetMatches()), Counts: taskCountsFromProto(reply.GetCounts()), Outline: reply.GetOutline(),
		Command: append([]string{}, reply.GetCommand()...), Retries: int(reply.GetRetries()), MaxRunning: int(reply.GetMaxRunning()),
		Rerunnable: reply.GetRerunnable(), Behind: reply.GetBehind(),
	}
	for _, sent := range reply.GetTasks() {
		task, err := taskReportFromProto(sent)
		if err != nil {
			return nil, badReply(err)
		}
		page.Tasks = append(page.Tasks, task)
	}
	return page, nil
}

func taskCountsFromProto(p *weftv1.TaskCounts) TaskCounts {
	return TaskCounts{
		Total: p.GetTotal(), Waiting: p.GetWaiting(), Running: p.GetRunning(), Succeeded: p.GetSucceeded(), Failed: p.GetFailed(),
		Stopped: p.GetStopped(), Unfinished: p.GetUnfinished(), Skipped: p.GetSkipped(), Retried: p.GetRetried(), Lost: p.GetLost(),
	}
}

func taskReportFromProto(p *weftv1.TaskReport) (TaskReport, error) {
	task := TaskReport{
		Index: int(p.GetIndex()), Line: p.GetLine(), State: TaskState(p.GetState().String()), Tries: int(p.GetTries()),
		Containers: []TaskContainer{}, Cause: p.GetCause(),
	}
	for _, sent := range p.GetContainers() {
		id, err := ids.ParseContainer(sent.GetId())
		if err != nil {
			return task, err
		}
		task.Containers = append(task.Containers, TaskContainer{
			ID: id, Node: ids.Node(sent.GetNode()), StartedAt: rpc.Time(sent.GetStartedAt()), FinishedAt: rpc.Time(sent.GetFinishedAt()),
			ExitStatus: (*status.Exit)(sent.ExitStatus), Diagnostics: sent.GetDiagnostics(), Lost: sent.GetLost(),
		})
	}
	return task, nil
}
