package runcmd

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/status"
)

// quietTime is how long no task may start before the run says why.
const quietTime = 2 * time.Second

// explainWaits says what holds the application up, whenever no task has started for a while.
func (w *watcher) explainWaits(ctx context.Context, started <-chan struct{}) {
	defer cli.Delays.SayWith(w.screen.say)()
	said := map[string]bool{}
	isNew := func(reason string) bool {
		reason = cli.Numbers.ReplaceAllString(reason, "") // on a busy cluster those in one reason change all the time
		defer func() { said[reason] = true }()
		return !said[reason]
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-started:
			continue
		case <-time.After(quietTime):
		}
		// The watch meets any error of these too, and reports it.
		if app, err := w.client.App(ctx, w.id); err == nil && app.StorageWait != "" && isNew(app.StorageWait) {
			w.screen.say("%s is waiting for the cluster's store: %s", w.id, cli.Plain(app.StorageWait))
			if err := w.output.Err(); err != nil {
				w.screen.say("%s", cli.Plain(err.Error()))
			}
		}
		why, err := w.client.Why(ctx, w.id)
		if err != nil || len(why.Waits) == 0 || why.Waits[0].Cause == status.WaitNone || !isNew(why.Waits[0].Reason) {
			continue
		}
		wait, what := why.Waits[0], "room for its tasks"
		if wait.Ask == 0 {
			what = "its master"
		}
		if wait.Cause == status.WaitBeginTime {
			what = "its time"
		}
		if wait.Cause == status.WaitDependency {
			what = "an earlier stage"
		}
		w.screen.say("%s is waiting for %s: %s\n  try: %s", w.id, what, cli.Plain(wait.Reason), cli.Plain(wait.Remedy))
	}
}
