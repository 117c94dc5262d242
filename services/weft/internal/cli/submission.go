package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// windDown is how long an interrupted command waits for the cluster to kill its application.
	windDown = 20 * time.Second
	// withdrawTime is how long it waits for the cluster to take a submission back.
	withdrawTime = 5 * time.Second
)

// SubmitUnlessInterrupted submits an application, and withdraws it if ctx ends or the terminal hangs up before the answer,
// or if the client gives up. So a command that fails here leaves nothing to run, and can be repeated.
func SubmitUnlessInterrupted(ctx context.Context, c *client.Client, s client.Submission) (ids.App, error) {
	if ctx.Err() != nil {
		return ids.App{}, errors.New("interrupted: nothing was submitted")
	}
	ctx, stop := UntilStopSignal(ctx)
	defer stop()
	s.ID = uuid.NewString()
	id, err := c.Submit(ctx, s)
	switch {
	case ctx.Err() != nil:
		return id, fmt.Errorf("interrupted: %w", withdraw(ctx, c, s))
	case errors.Is(err, apierr.Unavailable):
		return id, errors.Join(err, withdraw(ctx, c, s))
	}
	return id, err
}

// withdraw takes a submission back, and returns what became of it, as the error of its command.
func withdraw(ctx context.Context, c *client.Client, s client.Submission) error {
	Note("withdrawing the submission")
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	id, err := c.Withdraw(brief, s)
	refusal, refused := errors.AsType[*apierr.Error](err)
	switch {
	case refused && !refusal.Retry:
		return errors.New("nothing was submitted")
	case err != nil:
		return errors.New("the cluster has not confirmed the withdrawal. A stalled cluster drops a submission that it " +
			"had not taken; to be sure, see `weft app list` once it is back")
	case id == ids.App{}:
		return errors.New("the submission is withdrawn")
	}
	// This tells how it ended. It also kills it where the scheduler, which is upgraded last, knows of no withdrawals.
	return KillAndReport(ctx, c, id)
}

// KillInterrupted kills the application of a command whose context has ended, and returns that command's error.
func KillInterrupted(ctx context.Context, c *client.Client, id ids.App) error {
	return fmt.Errorf("interrupted: %w", KillAndReport(ctx, c, id))
}

// KillAndReport kills an application, even if ctx has ended, and returns what became of it.
func KillAndReport(ctx context.Context, c *client.Client, id ids.App) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if err := c.Kill(ctx, id); err != nil {
		return fmt.Errorf("could not kill %s: %w; try `weft app kill %[1]s`", id, err)
	}
	app, err := c.Wait(ctx, id)
	if err != nil {
		return fmt.Errorf("%s is killed, but some of its containers have yet to stop", id)
	}
	return fmt.Errorf("%s %s", id, app.FinalStatus)
}

// RefusesValue tells a submission that is wrong in itself from one that the cluster has no room for now.
func RefusesValue(err error) bool {
	refusal, ok := errors.AsType[*apierr.Error](err)
	return ok && (refusal.Code == apierr.Invalid || refusal.Code == apierr.Limit && refusal.Field != "")
}
