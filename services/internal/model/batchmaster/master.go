// Package batchmaster owns what the master of a batch decides. It does no I/O, and keeps nothing between steps.
//
// A master is its checkpoint and the updates after that, which the cluster holds. [Review] reads the two, and
// [Plan.Step] makes the requests that follow. So any process can take any step: clientapi takes the first, appmaster
// those in between, and the engine most often the last.
//
// clientapi sends the first asks with the submission, and the engine gives the verdict in the batch of events that ends
// the last task. So one task needs only two writes to the journal.
//
// Asks for new tasks go in one command with the checkpoint that counts them, and the engine takes that only if its
// serial is one above the last. So a late command, or one from a deposed leader, asks for nothing twice.
package batchmaster

import (
	"encoding/json"
	"fmt"

	"github.com/weftrm/weft/internal/tries"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// A window is how many of a batch's tasks may wait for room. Running tasks do not count, so it bounds the
// services' memory, and not how much of a cluster a batch can use.
const (
	MinWindow = 32
	MaxWindow = 4096

	// windowBytes narrows the window of a batch whose tasks are large.
	windowBytes = 4 << 20
)

// commitEvery spares most rounds a write. It costs each review only the reading of so many updates.
const commitEvery = 1024

// checkpoint has the keys with which the first release's masters stored theirs.
type checkpoint struct {
	Asked     int `json:"asked,omitempty"` // so many were asked for or skipped: without cursors, the first so many
	Running   int `json:"running,omitempty"`
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	TaskBytes int `json:"task_bytes,omitempty"` // in the latest ask

	Round    int `json:"round,omitempty"`    // of a gang
	Failures int `json:"failures,omitempty"` // of its earlier rounds

	// Of a batch that waits for the tasks of others, or reads their results.
	Cursors []pipeline.Cursor `json:"cursors,omitempty"`
	Skipped int               `json:"skipped,omitempty"`
	Cause   string            `json:"cause,omitempty"` // of the first that was
	Near    *pipeline.Near    `json:"near,omitempty"`  // if all tasks have the same inputs

	dropped int // from the view
}

func (c *checkpoint) settled() int { return c.Succeeded + c.Failed + c.Skipped + c.dropped }

func (c *checkpoint) waiting() int { return c.Asked - c.Running - c.settled() }

// Plan is what a master has to do, before any of its tasks has been read.
type Plan struct {
	// Verdict is set if the batch is over, and its list is not needed to say why.
	Verdict *weftv1.FinishRequest

	checkpoint
	batch   *weftv1.Batch
	retries tries.Retries
	window  int

	commit   bool
	fill     bool        // ask for further tasks
	again    []tries.Try // the retries that have yet to be asked for
	stoppers []int       // the task that has failed under fail_fast, if any

	query     *pipeline.Query
	decisions []pipeline.Decision

	askGang  bool
	members  []Update // their grants, by rank
	idle     []int    // the ranks that have yet to be launched
	releases []ids.Container
}

// Review reads what has happened since a batch's checkpoint. The plan keeps nothing of the view.
func Review(batch *weftv1.Batch, view View, window int) *Plan {
	p := &Plan{batch: batch, retries: tries.Retries(batch.GetRetries()), window: window}
	if len(view.Checkpoint) > 0 {
		if err := json.Unmarshal(view.Checkpoint, &p.checkpoint); err != nil {
			p.fail("its checkpoint cannot be read: %v", err)
			return p
		}
	}
	if batch.GetGang() && p.count() > 0 {
		p.reviewGang(view)
	} else {
		p.reviewTasks(view)
	}
	return p
}

// Idle reports whether there is nothing to do until the next update.
func (p *Plan) Idle() bool {
	return p.Verdict == nil && !p.commit && !p.fill && !p.askGang && p.query == nil && len(p.again)+len(p.stoppers)+len(p.idle)+len(p.releases) == 0
}

func (p *Plan) count() int { return int(p.batch.GetCount()) }

// restarts reports whether a task that the cluster has ended runs again. The input of an attached one cannot be given twice.
func (p *Plan) restarts() bool {
	return !p.batch.GetNoRestart() && !p.batch.GetLaunch().GetAttached()
}

func (p *Plan) fail(format string, args ...any) { p.Verdict = Failure(format, args...) }

// Failure returns the verdict on a batch that has failed.
func Failure(format string, args ...any) *weftv1.FinishRequest {
	return &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_FAILED, Diagnostics: check.Cut(fmt.Sprintf(format, args...), check.MaxDiagnostics)}
}

func (p *Plan) succeed() {
	p.Verdict = &weftv1.FinishRequest{FinalStatus: weftv1.FinalStatus_SUCCEEDED}
}

func (p *Plan) unplaceable(u Update) {
	if !p.batch.GetWait() {
		p.fail("its tasks cannot be placed: %s; add --wait to wait until they can be", u.Text)
	}
}

func (p *Plan) reviewTasks(view View) {
	updates := 0
	p.dropped = view.Dropped
	for u := range view.Updates {
		updates++
		switch u.Kind {
		case Granted:
			p.Running++
		case Completed:
			p.complete(u, view)
		case Unplaceable:
			p.unplaceable(u)
		default:
		}
		if p.Verdict != nil || p.stoppers != nil {
			return
		}
	}
	switch {
	case p.Skipped > 0 && p.settled() < p.count() && p.batch.GetFailFast():
		p.fail("a task was skipped, and --fail-fast stopped the rest: %s", p.Cause)
	case p.settled() < p.count():
		// A window is filled once a quarter of it is free, so that one write serves many tasks.
		p.fill = p.nextAskSize() > 0 && p.waiting() <= p.fullWindow()*3/4
		p.commit = updates >= commitEvery
		p.reviewUpstream(view.Upstream)
	case p.Succeeded < p.settled():
		p.failTasks()
	default:
		p.succeed()
	}
}

func (p *Plan) complete(u Update, view View) {
	p.Running--
	switch try := p.retries.Of(u.Ask, u.Index); {
	case u.Replaced: // the cluster's fault, so it uses up no retry
	case u.Exit == status.ExitSuccess:
		p.Succeeded++
	case u.Exit == status.ExitKilled: // by its user, who wants the others to go on
		p.Failed++
	case p.retries.IsLast(try, u.Exit):
		p.Failed++
		if p.batch.GetFailFast() {
			p.stoppers = []int{try.Task}
		}
	default:
		try.Number++
		if !view.Asked(p.retries.Ask(try)) {
			p.again = append(p.again, try)
		}
	}
}

func (p *Plan) fullWindow() int { return max(min(p.window, windowBytes/max(p.TaskBytes, 1)), 1) }

// wanted returns about how many more tasks can be asked for now.
func (p *Plan) wanted() int {
	room := p.fullWindow() - p.waiting()
	if most := int(p.batch.GetMaxRunning()); most > 0 {
		return min(room, most-(p.Asked-p.settled()))
	}
	return room
}

// nextAskSize returns the most tasks for the next ask, which is 0 if there can be none yet.
//
// It keeps to max_running by never having more tasks unsettled: a task has one container at a time, however it is
// retried or replaced. An ask then waits until all its tasks may run, so it leaves at most a hundredth of them idle.
func (p *Plan) nextAskSize() int {
	size, most := min(max(p.window, p.count()/mostAsks), askTasks, p.count()-p.Asked), int(p.batch.GetMaxRunning())
	if most == 0 {
		return size
	}
	size = min(size, max(most/100, 1))
	if p.Asked+size-p.settled() > most {
		return 0
	}
	return size
}
