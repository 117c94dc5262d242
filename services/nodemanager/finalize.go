package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/status"
)

const (
	// diskWait is the longest that a task waits for room on the node's own disk. Another node may well have some.
	diskWait = 30 * time.Second

	// stoppedWait is how long the end of a container that was stopped waits for its last output.
	stoppedWait = 2 * time.Second

	// Results that were refused are offered again this often: while their container's end waits for them, and afterwards.
	offerEvery, offerLaterEvery = time.Second, 5 * time.Second
)

// finalize hands over the results of a container that has no processes left, and its standard output if that is data.
// It then reports its end, and removes its folder once the cluster has everything, or after node.keep_age.
func (m *Manager) finalize(lifetime context.Context, c *container, start store.Start, ended store.Exit, out *output.Output) {
	defer out.Close()
	m.launcher.gpus.Release(c.id)
	outputBytes := out.End(ended.Written)
	sender := results.NewSender(m.link, &m.route, results.Selection{Folder: c.folder, Start: start, Succeeded: ended.Status == status.ExitSuccess})
	exit, refusal := m.keepResults(lifetime, c, start, ended, sender)
	exit = keepStdout(lifetime, c, exit, out)
	if lifetime.Err() != nil {
		return
	}
	m.exits.add(c, exit, outputBytes)
	select {
	case <-c.acknowledged:
	case <-lifetime.Done():
		return
	}
	keeping, cancel := context.WithDeadline(lifetime, c.folder.EndedAt().Add(m.cfg.Node.KeepAge))
	defer cancel()
	if exit.Stopped || exit.Status == status.ExitAborted { // nobody waits for its output, which would take the next room that is freed
		out.GiveUpIfRefused()
	}
	if refusal != nil || start.StdoutLimit > 0 && out.Refusal() != nil {
		bytes, err := c.folder.Preserve(ended)
		if err != nil {
			m.log.Warn("could not sync what a container has left", zap.Stringer("container", c.id), zap.Error(err))
		}
		m.retained.add(start.User, bytes)
		defer m.retained.add(start.User, -bytes)
	}
	if err := cmp.Or(offerLater(keeping, sender, refusal), out.Wait(keeping)); lifetime.Err() != nil {
		return
	} else if err != nil {
		m.log.Warn("gave up what the cluster has not taken of a container, after node.keep_age", zap.Stringer("container", c.id))
	}
	if err := c.folder.Remove(); err != nil {
		m.log.Warn("could not remove a container's folder", zap.Stringer("container", c.id), zap.Error(err))
	}
}

// keepResults fails a container that succeeded if its results are not all stored. It also returns the cluster's
// refusal, if the node is to keep them.
func (m *Manager) keepResults(lifetime context.Context, c *container, start store.Start, exit store.Exit, sender *results.Sender) (_ store.Exit, refusal error) {
	if len(start.Outputs) == 0 || exit.Status == status.ExitAborted || exit.Status == status.ExitNodeFault {
		return exit, nil
	}
	// After an order to stop, it is for the cluster to say whether they are still wanted.
	ctx, cancel := context.WithCancelCause(lifetime)
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() {
		if cause := context.Cause(c.ctx); !errors.Is(cause, errOrdered) {
			cancel(cause)
		}
	})()
	err := sender.Send(ctx)
	for first := time.Now(); results.IsTransient(err) && time.Since(first) < m.cfg.Node.RoomWait && retry.Pause(c.ctx, offerEvery) == nil; {
		err = sender.Send(ctx)
	}
	if errors.Is(err, apierr.Stale) {
		cancel(errOrdered)
	}
	if results.IsTransient(err) || errors.Is(err, apierr.Forbidden) {
		refusal = err
	}
	switch cause := context.Cause(ctx); {
	case err == nil:
	case cause != nil:
		exit = markAborted(exit, cause)
	case refusal != nil:
		exit.Status = cmp.Or(exit.Status, status.ExitResults)
		exit.Note(fmt.Sprintf("%s: %v; its node offers them again for %v", status.ResultsNotKept, err, m.cfg.Node.KeepAge))
	default:
		exit.Status = cmp.Or(exit.Status, status.ExitResults)
		exit.Note(fmt.Sprintf("%s: %v", status.ResultsNotKept, err))
	}
	return exit, refusal
}

// keepStdout fails a container that succeeded, unless the cluster has all of a standard output that is data.
func keepStdout(lifetime context.Context, c *container, exit store.Exit, out *output.Output) store.Exit {
	err := out.WaitStored(c.ctx)
	if errors.Is(err, context.Canceled) && out.Refusal() == nil {
		last, cancel := context.WithTimeout(lifetime, stoppedWait)
		defer cancel()
		err = out.WaitStored(last)
	}
	switch {
	case err == nil || strings.Contains(exit.Diagnostics, status.OutputNotKept):
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		if exit.Status == status.ExitSuccess {
			exit = markAborted(exit, context.Cause(c.ctx))
		}
	default:
		exit.Status = cmp.Or(exit.Status, status.ExitResults)
		exit.Note(fmt.Sprintf("%s: %v", status.OutputNotKept, err))
	}
	return exit
}

// markAborted is the end of a container that was stopped or lost before what it left was handed over.
func markAborted(exit store.Exit, cause error) store.Exit {
	end := abortedExit(cause)
	exit.Status, exit.Diagnostics, exit.Stopped = end.Status, end.Diagnostics, end.Stopped
	return exit
}

// offerLater returns nil when the cluster has results that it had refused, or no longer wants them. It fails if ctx ends.
func offerLater(ctx context.Context, sender *results.Sender, refusal error) error {
	for results.IsTransient(refusal) && retry.Pause(ctx, offerLaterEvery) == nil {
		refusal = sender.Send(ctx)
	}
	if errors.Is(refusal, apierr.Forbidden) { // it has forgotten the application, so only an admin can get them, from here
		<-ctx.Done()
	}
	if refusal != nil {
		return ctx.Err()
	}
	return nil
}
