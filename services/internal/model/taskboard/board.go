// Package taskboard owns the report on a batch's tasks. A [Board] is the fold of the batch's history, in a form that can be
// counted, filtered and paged. It does no I/O, and holds no task's line.
//
// Its states are those of client.Outcomes, which folds the same records for one reader and keeps them whole.
package taskboard

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weftrm/weft/internal/tries"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	keptContainers = 5        // of each task
	maxText        = 500      // bytes of one container's diagnostics
	maxTexts       = 16 << 20 // bytes of all the different ones; later ones are left out

	// About what a task and a container take in memory.
	taskBytes, containerBytes = 48, 64
)

// Board is where each task of one batch stands.
type Board struct {
	app     ids.App
	retries tries.Retries
	gang    bool

	start      *weftv1.ApplicationStartData
	finish     *weftv1.ApplicationFinishData
	tasks      []task // by place
	running    map[ids.ContainerNumber]int
	members    []int // the places in a gang that have ended since its latest start
	containers int

	texts     map[string]*string // so that tasks share nodes' names and diagnostics
	textBytes int
}

type task struct {
	containers    []container
	cause         *string                // if it was skipped
	state         weftv1.TaskState_Value // UNSPECIFIED until it has a record
	tries         int32
	retried, lost bool
}

type container struct {
	number            ids.ContainerNumber
	started, finished int64 // in Unix milliseconds; finished is 0 while it runs
	node, diagnostics *string
	attempt           int32
	exit              status.Exit
	lost              bool
}

// New returns the board of a batch of which nothing has been read.
func New(app ids.App, batch *weftv1.Batch) *Board {
	return &Board{
		app: app, retries: tries.Retries(batch.GetRetries()), gang: batch.GetGang(), tasks: make([]task, batch.GetCount()),
		running: map[ids.ContainerNumber]int{}, texts: map[string]*string{},
	}
}

// Records returns the application's own two records. Each is nil until it has been read.
func (b *Board) Records() (*weftv1.ApplicationStartData, *weftv1.ApplicationFinishData) {
	return b.start, b.finish
}

// Bytes returns about how much memory the board takes.
func (b *Board) Bytes() int {
	return len(b.tasks)*taskBytes + b.containers*containerBytes + b.textBytes
}

// Add folds in the next record.
func (b *Board) Add(r *weftv1.HistoryRecord) error {
	if b.start == nil && r.GetApplicationStart() == nil {
		return pipeline.NotKept(b.app)
	}
	switch data := r.GetData().(type) {
	case *weftv1.HistoryRecord_ApplicationStart:
		b.start = data.ApplicationStart
	case *weftv1.HistoryRecord_ContainerStart:
		return b.addStart(data.ContainerStart)
	case *weftv1.HistoryRecord_ContainerFinish:
		return b.addEnd(data.ContainerFinish)
	case *weftv1.HistoryRecord_TaskSkip:
		if place := int(data.TaskSkip.GetPlace()); 0 <= place && place < len(b.tasks) {
			b.tasks[place].state, b.tasks[place].cause = weftv1.TaskState_SKIPPED, b.share(data.TaskSkip.GetCause())
		}
	case *weftv1.HistoryRecord_ApplicationFinish:
		b.finish = data.ApplicationFinish
		b.settleGang()
	}
	return nil
}

func (b *Board) addStart(c *weftv1.ContainerStartData) error {
	id, err := ids.ParseContainer(c.GetId())
	try := b.retries.Of(ids.Ask(c.GetAskId()), int(c.GetAskIndex()))
	if b.gang {
		try.Task = int(c.GetAskIndex())
	}
	if err != nil || try.Task < 0 || try.Task >= len(b.tasks) {
		return err
	}
	t := &b.tasks[try.Task]
	if len(t.containers) == keptContainers {
		t.containers = slices.Delete(t.containers, 0, 1)
	} else {
		b.containers++
	}
	t.containers = append(t.containers, container{
		number: id.Number, attempt: id.Attempt.Number, node: b.share(c.GetNode()), started: c.GetStartedAt().AsTime().UnixMilli(),
	})
	t.state, t.tries, t.retried = weftv1.TaskState_RUNNING, int32(try.Number+1), try.Number > 0
	b.running[id.Number], b.members = try.Task, nil
	return nil
}

func (b *Board) addEnd(end *weftv1.ContainerFinishData) error {
	id, err := ids.ParseContainer(end.GetId())
	place, known := b.running[id.Number]
	if err != nil || !known {
		return err
	}
	delete(b.running, id.Number)
	t, exit := &b.tasks[place], status.Exit(end.GetExitStatus())
	at := slices.IndexFunc(t.containers, func(c container) bool { return c.number == id.Number })
	if at < 0 {
		return nil
	}
	c := &t.containers[at]
	c.finished, c.exit, c.diagnostics, c.lost = end.GetFinishedAt().AsTime().UnixMilli(), exit, b.share(end.GetDiagnostics()), wasLost(end)
	t.state, t.lost = weftv1.TaskState_WAITING, t.lost || c.lost
	switch {
	case exit == status.ExitKilled || exit == status.ExitAppEnded:
		t.state = weftv1.TaskState_UNFINISHED
	case b.gang:
		b.members = append(b.members, place)
	case !state.Settles(b.retries, tries.Try{Task: place, Number: int(t.tries - 1)}, exit, end.GetReplaced()):
		t.retried = t.retried || !end.GetReplaced()
	case exit == status.ExitSuccess:
		t.state = weftv1.TaskState_SUCCEEDED
	default:
		t.state = weftv1.TaskState_FAILED
	}
	return nil
}

// wasLost tells a container that went down with its node from one that was released or drained, which has the same exit
// status. A node that never came back has not said how much output there was, and one that restarted says "lost".
func wasLost(end *weftv1.ContainerFinishData) bool {
	exit := status.Exit(end.GetExitStatus())
	return exit == status.ExitNodesLost || exit == status.ExitAborted && (end.GetOutputBytes() < 0 || strings.HasPrefix(end.GetDiagnostics(), "lost"))
}

// settleGang follows the application's end, since only the master knows whether a gang starts again. It settles none of a
// gang that was cut short.
func (b *Board) settleGang() {
	if len(b.members) != len(b.tasks) {
		return
	}
	states, succeeded, failed := make([]weftv1.TaskState_Value, len(b.tasks)), 0, false
	for _, place := range b.members {
		t := &b.tasks[place]
		switch exit := t.containers[len(t.containers)-1].exit; exit {
		case status.ExitSuccess:
			states[place] = weftv1.TaskState_SUCCEEDED
			succeeded++
		case status.ExitAborted, status.ExitPreempted, status.ExitNodeFault, status.ExitRequeued:
			states[place] = weftv1.TaskState_STOPPED
		default:
			states[place], failed = weftv1.TaskState_FAILED, failed || t.tries > int32(b.retries) || exit == status.ExitNodesLost
		}
	}
	if failed || succeeded == len(b.tasks) {
		for place, s := range states {
			b.tasks[place].state = s
		}
	}
}

// share returns the board's one copy of a text, or nil if the text is empty or there is no room for it.
func (b *Board) share(text string) *string {
	text = check.Cut(text, maxText)
	if b.texts[text] == nil && text != "" && b.textBytes+len(text) <= maxTexts {
		own := strings.Clone(text)
		b.texts[own], b.textBytes = &own, b.textBytes+len(own)
	}
	return b.texts[text]
}

func (b *Board) stateOf(t *task) weftv1.TaskState_Value {
	switch open := t.state <= weftv1.TaskState_RUNNING; {
	case open && b.finish != nil:
		return weftv1.TaskState_UNFINISHED
	case t.state == weftv1.TaskState_UNSPECIFIED:
		return weftv1.TaskState_WAITING
	}
	return t.state
}

// Report returns the task at a place, without its index and line.
func (b *Board) Report(place int) *weftv1.TaskReport {
	t := &b.tasks[place]
	report := &weftv1.TaskReport{State: b.stateOf(t), Tries: t.tries, Cause: orEmpty(t.cause)}
	for _, c := range t.containers {
		sent := &weftv1.TaskContainer{
			Id:   ids.Container{Attempt: ids.Attempt{App: b.app, Number: c.attempt}, Number: c.number}.String(),
			Node: orEmpty(c.node), StartedAt: timestamppb.New(time.UnixMilli(c.started)), Diagnostics: orEmpty(c.diagnostics), Lost: c.lost,
		}
		if c.finished != 0 {
			sent.FinishedAt, sent.ExitStatus = timestamppb.New(time.UnixMilli(c.finished)), new(int32(c.exit))
		}
		report.Containers = append(report.Containers, sent)
	}
	return report
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
