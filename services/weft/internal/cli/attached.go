package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// ExitSignalled plus a signal's number is the exit status of a process that the signal ended.
	ExitSignalled = 128
	// EndTime is how long the cluster has to record the end of an attached task whose exit status is known.
	EndTime = 5 * time.Second
)

// Attached is a batch whose first task has this command's input and output, as for weft shell and srun.
type Attached struct {
	Client *client.Client
	App    ids.App
	Batch  *client.Batch
}

// AwaitContainer returns the first task's container. The error is NotFound if the application has ended with none.
func (a Attached) AwaitContainer(ctx context.Context) (container ids.Container, _ error) {
	errFound := errors.New("found")
	_, err := a.Client.WatchBatch(ctx, a.App, a.Batch, func(t client.Outcome) error {
		if t.Start == nil || t.Index != 0 {
			return nil
		}
		container = t.Start.ID
		return errFound
	})
	if errors.Is(err, errFound) {
		return container, nil
	}
	return container, cmp.Or(err, apierr.New(apierr.NotFound, "", "%s ended before its task started", a.App))
}

// AwaitEnd waits for the application to end, and calls ended for each try that does. It takes the task's exit status as its
// stream gave it, or the error that kept it from giving one.
//
// Only the cluster knows why it stopped a container, as when it preempted one. But a task that exited by itself needs no
// explaining, so then the wait is short, and a scheduler that is down does not hold the terminal.
func (a Attached) AwaitEnd(ctx context.Context, exit status.Exit, broken error, ended func(client.Outcome)) (history.ApplicationHistoryData, error) {
	if broken == nil && exit < ExitSignalled {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, EndTime)
		defer cancel()
	}
	return a.Client.WatchBatch(ctx, a.App, a.Batch, func(t client.Outcome) error {
		if t.End != nil {
			ended(t)
		}
		return nil
	})
}
