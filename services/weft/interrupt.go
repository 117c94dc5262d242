package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// windDown is how long an interrupted command waits for the cluster, at each step.
const windDown = 20 * time.Second

// interruptible returns a context that ends on Ctrl-C, SIGTERM or one of the other signals.
// A second signal ends the process at once.
func interruptible(ctx context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, append(others, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// submitUnlessInterrupted submits an application, and kills it if ctx ends meanwhile. A request that has been
// sent cannot be taken back, so its answer is awaited: only that has the id to kill.
func submitUnlessInterrupted(ctx context.Context, c *client.Client, s client.Submission) (ids.App, error) {
	if ctx.Err() != nil {
		return ids.App{}, errors.New("interrupted: nothing was submitted")
	}
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		fmt.Fprintln(os.Stderr, "weft: waiting for the cluster to answer the submission, in order to kill it")
		time.AfterFunc(windDown, giveUp)
	})()
	id, err := c.Submit(patient, s)
	switch {
	case ctx.Err() == nil:
		return id, err
	case err != nil:
		return id, fmt.Errorf("interrupted: %w; see `weft app list`", err)
	}
	return id, killInterrupted(ctx, c, id)
}

// killInterrupted kills the application of a command whose context has ended, and returns that command's error.
func killInterrupted(ctx context.Context, c *client.Client, id ids.App) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if err := c.Kill(ctx, id); err != nil {
		return fmt.Errorf("interrupted, but could not kill %s: %w; try `weft app kill %[1]s`", id, err)
	}
	app, err := c.Wait(ctx, id)
	if err != nil {
		return fmt.Errorf("interrupted: %s is killed, but some of its containers have yet to stop", id)
	}
	return fmt.Errorf("interrupted: %s %s", id, app.FinalStatus)
}
