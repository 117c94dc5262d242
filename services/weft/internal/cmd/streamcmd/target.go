// Package streamcmd has the commands that reach into a running container: `weft exec` and `weft forward`.
package streamcmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// While no task runs, it is looked for this often at the least, and that is said after quietTime.
	longestPause = 2 * time.Second
	quietTime    = 2 * time.Second
)

// target is a container as a user names it: by its id, or by its application and perhaps its task.
type target struct {
	container ids.Container
	app       cli.AppRef
	task      int
	hasTask   bool
}

func (t *target) declare(cmd *cobra.Command) {
	cmd.Flags().IntVar(&t.task, "task", 0, "use task `INDEX`, if several are running")
}

func (t *target) parse(cmd *cobra.Command, id string) (err error) {
	t.hasTask = cmd.Flags().Changed("task")
	switch {
	case !strings.HasPrefix(id, "container_"):
		t.app, err = cli.ParseAppRef(id)
	case t.hasTask:
		err = errors.New("--task goes with an application's id, not a container's")
	default:
		t.container, err = ids.ParseContainer(id)
	}
	return err
}

// find waits for a task that has yet to start.
func (t *target) find(ctx context.Context, c *client.Client) (none ids.Container, err error) {
	id := t.container.App()
	if t.container == none {
		if id, err = t.app.Resolve(ctx, c); err != nil {
			return none, err
		}
	}
	said := false
	for began, pause := time.Now(), 20*time.Millisecond; ; pause = min(2*pause, longestPause) {
		app, err := c.App(ctx, id)
		switch {
		case err != nil:
			return none, err
		case app.User != c.User():
			return none, fmt.Errorf("%s belongs to %s, and nobody else may reach into its containers", id, app.User)
		case app.FinalStatus != status.Undefined:
			return none, fmt.Errorf("%s has ended: %s", id, app.FinalStatus)
		case t.container != none: // the cluster says if it is not running
			return t.container, nil
		}
		switch running, err := t.running(ctx, c, id); {
		case err != nil:
			return none, err
		case len(running) == 1:
			return running[0], nil
		case len(running) > 1:
			return none, fmt.Errorf("%s has %d tasks running; choose one with --task, or by its container's id, such as %s", id, len(running), running[0])
		}
		if !said && time.Since(began) > quietTime {
			said = true
			cli.Note("waiting for the task to start; `weft app why %s` says why it waits", id)
		}
		if err := retry.Pause(ctx, pause); err != nil {
			return none, err
		}
	}
}

// running returns the containers that the user may mean.
func (t *target) running(ctx context.Context, c *client.Client, id ids.App) ([]ids.Container, error) {
	if t.hasTask {
		return t.runningTask(ctx, c, id)
	}
	isMaster := map[ids.Container]bool{}
	for record, err := range history.Read(ctx, c.KeptHistory(), history.Query{App: id, FromStart: true}) {
		switch start := record.ContainerStart; {
		case err != nil:
			return nil, err
		case start != nil:
			isMaster[start.ID] = start.Master
		case record.ContainerFinish != nil:
			delete(isMaster, record.ContainerFinish.ID)
		}
	}
	running := slices.SortedFunc(maps.Keys(isMaster), func(a, b ids.Container) int { return int(a.Number - b.Number) })
	if len(running) > 1 { // a master is meant only if it is alone
		running = slices.DeleteFunc(running, func(id ids.Container) bool { return isMaster[id] })
	}
	return running, nil
}

func (t *target) runningTask(ctx context.Context, c *client.Client, id ids.App) ([]ids.Container, error) {
	batch, err := c.Batch(ctx, id)
	if errors.Is(err, apierr.NotFound) {
		return nil, fmt.Errorf("--task: %w; give a container's id", err)
	} else if err != nil {
		return nil, err
	}
	tasks, _, err := c.Outcomes(ctx, id, batch)
	switch i := slices.IndexFunc(tasks, func(task client.Outcome) bool { return task.Index == t.task }); {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, fmt.Errorf("%s has no task %d", id, t.task)
	case tasks[i].State == client.TaskRunning:
		return []ids.Container{tasks[i].Start.ID}, nil
	case tasks[i].State == client.TaskWaiting:
		return nil, nil
	default:
		return nil, fmt.Errorf("task %d of %s has ended: %s", t.task, id, tasks[i].State)
	}
}
