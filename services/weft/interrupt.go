package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// interruptible returns a context that ends on Ctrl-C, SIGTERM or one of the other signals.
// A second signal ends the process at once.
func interruptible(ctx context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, append(others, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// killInterrupted kills the application of a command whose context has ended, and returns that command's error.
func killInterrupted(ctx context.Context, c *client.Client, id ids.App) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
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
