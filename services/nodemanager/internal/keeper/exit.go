package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Why a container is stopped, if it is not lost.
var (
	errOrdered       = errors.New("stopped by order")
	errExited        = errors.New("its first process has exited")
	errTimeout       = errors.New("timeout")
	errMemory        = errors.New("memory limit")
	errOutputNotKept = errors.New(status.OutputNotKept)
)

// runTask records a container's exit before it forgets it, so a manager finds it either listed or on disk.
func (k *keeper) runTask(t *task) {
	exit := t.run(k.groups, sync.OnceFunc(k.recording.Done)) // which starts it, and then calls supervise and closeOutput
	t.streams.setEnding(exit.Diagnostics)
	close(t.streams.over)
	exit = t.closeAttachment(exit)
	k.closeStreams(t)
	t.stop(nil)
	if err := t.Folder.RecordExit(exit); err != nil {
		log.Print(err)
		t.recycled = false // the next manager would take it to be lost, and kill what is in its slot
	}
	if !t.recycled {
		t.slot.close()
	}
	k.forgetAndNotify(t, exit)
}

// supervise takes a container that has started to the point where it has no process left.
func (t *task) supervise(g group, waitForFirstProcess func() proc.Result, exited bool) store.Exit {
	var first proc.Result
	reaped := make(chan struct{})
	reap := func() {
		defer close(reaped)
		first = waitForFirstProcess()
	}
	if t.Timeout > 0 {
		timeout := time.AfterFunc(t.Timeout-time.Since(t.began), func() { t.stop(errTimeout) })
		defer timeout.Stop()
	}

	var (
		cause     error
		leftovers string
	)
	if exited {
		reap()
	} else {
		go reap()
		t.streams.setEntered(g)
		close(t.streams.running)
		cause = t.await(g, reaped, nil)
		t.streams.setEntered(nil)
	}
	if cause == nil { // the first process has exited by itself
		leftovers, cause = t.awaitLeftovers(g)
	}
	if cause != nil || leftovers != "" {
		t.streams.setEnding(cmp.Or(cause, errExited).Error())
		if t.hangsUp(cause) {
			g.Signal(syscall.SIGHUP)
		}
		terminate(g, t.graceFor(cause), reaped)
	}
	if t.slot.fingerprint == "" { // before its group, to which what is in its /dev/shm is charged
		t.slot.closeFolder()
	}
	t.recycled = t.HoldSlot && t.Image == nil && cause == nil && leftovers == "" && !t.hadExec.Load()
	return t.exitOf(first, t.measure(g, first), cause, leftovers)
}

// await returns why the container is to be stopped, or nil once its first process has been reaped or some time has passed.
func (t *task) await(g group, reaped <-chan struct{}, passed <-chan time.Time) error {
	for {
		select {
		case <-reaped:
			return nil
		case <-passed:
			return nil
		case <-t.capture.Failed():
			return cmp.Or(context.Cause(t.ctx), errOutputNotKept)
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-g.OverLimit():
			return errMemory
		case t.Limits = <-t.resized:
			if err := g.Resize(t.Limits); err != nil {
				log.Printf("%s: %v", t.Folder.ID, err)
			}
		}
	}
}

func (t *task) graceFor(cause error) time.Duration {
	if errors.Is(cause, errMemory) {
		return 0
	}
	return t.Grace
}

// terminate sends every process SIGTERM, and SIGKILL after the grace period or past the memory limit.
func terminate(g group, grace time.Duration, reaped <-chan struct{}) {
	defer func() { <-reaped }()
	if !g.Signal(syscall.SIGTERM) {
		return
	}
	signal, first, over, deadline := syscall.Signal(0), reaped, g.OverLimit(), time.After(grace)
	// The kernel tells nobody but their parents when the others exit.
	for pause := time.Millisecond; g.Signal(signal); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-first:
			first, pause = nil, time.Millisecond
		case <-deadline:
			signal, pause = syscall.SIGKILL, time.Millisecond
		case <-over:
			signal, over = syscall.SIGKILL, nil
		case <-time.After(pause):
		}
	}
}

// measure returns what the container used, and closes its group unless a successor may have that.
func (t *task) measure(g group, first proc.Result) (used confine.Usage) {
	if t.recycled {
		used = t.slot.recycle(&t.Spec)
	} else {
		used = g.Close()
	}
	used.CPU = max(used.CPU, first.CPU)
	if t.Start.Box == "" && (used.PeakMemory == 0 || first.OwnPeak()) { // the watcher misses what is brief
		used.PeakMemory = max(used.PeakMemory, first.PeakMemory)
	}
	return used
}

func (t *task) asksToRequeue() bool {
	if t.RequeueFile == "" {
		return false
	}
	_, err := os.Lstat(t.RequeueFile)
	return err == nil
}

// exitOf gives a container the status of its first process, unless the cause of its stop has one of its own.
func (t *task) exitOf(first proc.Result, used confine.Usage, cause error, leftovers string) store.Exit {
	exit := store.Exit{Status: first.Status, Diagnostics: first.Diagnostics, PeakMemory: used.PeakMemory, CPUMillis: used.CPU.Milliseconds()}
	switch {
	case errors.Is(cause, errOrdered):
		exit.Stopped = true
	case (cause == nil || errors.Is(cause, errTimeout)) && t.asksToRequeue():
		exit.Status, exit.Diagnostics = status.ExitRequeued, "it asked to be run again"
	case errors.Is(cause, errTimeout):
		exit.Status, exit.Diagnostics = status.ExitTimeout, fmt.Sprintf("timeout: it was stopped after running for %v", t.Timeout)
	case errors.Is(cause, errMemory), cause == nil && used.OverLimit:
		exit.Status = status.ExitMemory
		exit.Diagnostics = fmt.Sprintf("memory limit: it was killed for needing more than its %v; its peak was %v",
			t.Limits.Memory, resource.Memory((used.PeakMemory+1<<19)>>20))
	case errors.Is(cause, errOutputNotKept):
		exit.Status, exit.Diagnostics = status.ExitResults, ""
	case errors.Is(cause, errHungUp):
		exit.Status, exit.Diagnostics = cmp.Or(exit.Status, exitHungUp), cause.Error()
	case cause != nil:
		exit.Status, exit.Diagnostics = status.ExitAborted, cause.Error()
	case leftovers != "":
		exit.Note(leftovers + " outlived its first process, and had to be killed")
	}
	return exit
}

// closeOutput copies the last of the output to its files. It fails a container that has succeeded, if its
// standard output is data and is not whole.
func (t *task) closeOutput(exit store.Exit) store.Exit {
	written, err := t.capture.End()
	if cause := context.Cause(t.ctx); errors.Is(cause, errOutputNotKept) {
		exit.Status, err = cmp.Or(exit.Status, status.ExitResults), cause
	}
	exit.Written, t.slot.quiet = written, max(written[0], written[1]) <= quietBytes
	if err != nil {
		exit.Note(err.Error())
	}
	select {
	case <-t.capture.Failed():
		exit.Status = cmp.Or(exit.Status, status.ExitResults)
	default:
	}
	return exit
}

func (k *keeper) forgetAndNotify(t *task, exit store.Exit) {
	var m *managerConn
	end := notice{ID: t.Folder.ID, Exit: exit}
	k.update(func() {
		delete(k.tasks, end.ID)
		m = k.manager
		if t.recycled {
			k.vacant[end.ID] = t.slot
		}
		if t.recycled && m == t.manager {
			end.Vacancy = t.slot.vacancy()
		} else {
			k.release(end.ID)
		}
	})
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		_ = m.out.Encode(end) // if it is gone, the next reads the record
	}
}
