package appcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func appWhyCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why ID",
		Short:   "Say what each of an application's asks is waiting for, and what would help",
		Example: "  weft app why " + cli.ExampleApp,
	}
	format := cli.FormatFlag(cmd)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		why, err := c.Why(ctx, id)
		if err != nil {
			return err
		}
		if app, err := c.App(ctx, id); err == nil && app.StorageWait != "" { // of which the scheduler knows nothing
			why.Waits = append(why.Waits, client.Wait{Cause: status.WaitStore, Reason: app.StorageWait})
		}
		return format.Print(why, func(t *cli.Table) { layOutWhy(t, id, why) })
	})
	return cmd
}

func layOutWhy(t *cli.Table, id ids.App, why *client.Explanation) {
	if len(why.Waits) == 0 {
		t.Row(fmt.Sprint(id, " is not waiting for anything"))
	}
	for i, wait := range why.Waits {
		t.Row(waiter(wait))
		if !wait.LatestStart.IsZero() {
			t.Row("  starts by:", wait.LatestStart)
		}
		// The many asks of a batch share one reason, which is said once, after the last of them.
		if i+1 < len(why.Waits) && why.Waits[i+1].Reason == wait.Reason {
			continue
		}
		t.Row("  why:", wait.Reason)
		t.Field("  try:", wait.Remedy)
	}
	if why.Omitted > 0 {
		t.Row(fmt.Sprintf("and %d more", why.Omitted))
	}
}

func waiter(wait client.Wait) string {
	switch {
	case wait.Cause == status.WaitStore:
		return "its files or its output wait for the cluster's store"
	case wait.Cause == status.WaitDependency:
		return "it waits for an earlier stage"
	case wait.Container != ids.Container{}:
		return fmt.Sprintf("%s waits for %s", wait.Container, wait.Resources)
	case wait.Ask == 0 && wait.Resources.Memory == 0: // it needs no container
		return "its master waits"
	case wait.Ask == 0:
		return fmt.Sprintf("its master waits for %s", wait.Resources)
	case wait.MissedOpportunities > 0 && wait.Cause != status.WaitLocality: // whose reason gives the count
		return fmt.Sprintf("%s, after passing up nodes that are far from the data (missed opportunities: %d)", askWait(wait), wait.MissedOpportunities)
	}
	return askWait(wait)
}

func askWait(wait client.Wait) string {
	return fmt.Sprintf("waiting for %s of %s (ask %d)", cli.Counted(int(wait.Pending), "container", "containers"), wait.Resources, wait.Ask)
}

func appMoveCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "move ID QUEUE",
		Short:   "Move a live application to another queue, with its containers and reservations",
		Example: "  weft app move " + cli.ExampleApp + " root.prod.etl",
	}
	format := cli.FormatFlag(cmd)
	var queue string
	parse := func(text string) error {
		queue = text
		return check.QueueName(queue)
	}
	cluster.UseAppAnd(cmd, "a queue", parse, func(ctx context.Context, c *client.Client, id ids.App) error {
		if err := c.Move(ctx, id, queue); err != nil {
			return err
		}
		return printQueueAndPriority(ctx, c, id, format)
	})
	return cmd
}

func appPriorityCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "priority ID N",
		Short: "Change a live application's priority; the highest goes first",
		Long: `A priority orders your own applications in a queue. Against other users it counts only up to the queue's
max_priority, which is 0 by default. One that an admin of the queue sets counts in full.`,
		Example: "  weft app priority " + cli.ExampleApp + " 10",
	}
	format := cli.FormatFlag(cmd)
	var priority int32
	parse := func(text string) (err error) {
		priority, err = cli.ParsePriority(text)
		return err
	}
	cluster.UseAppAnd(cmd, "a priority", parse, func(ctx context.Context, c *client.Client, id ids.App) error {
		if err := c.SetPriority(ctx, id, priority); err != nil {
			return err
		}
		return printQueueAndPriority(ctx, c, id, format)
	})
	return cmd
}

func printQueueAndPriority(ctx context.Context, c *client.Client, id ids.App, format *cli.Format) error {
	app, err := c.App(ctx, id)
	if err != nil {
		return err
	}
	return format.Print(app, func(t *cli.Table) {
		t.Row(fmt.Sprintf("%s is in %s, with priority %s", id, app.Queue, describePriority(app)))
	})
}

func describePriority(app *client.App) string {
	if app.EffectivePriority < app.Priority {
		return fmt.Sprintf("%d (%d against other users, by the queue's max_priority)", app.Priority, app.EffectivePriority)
	}
	return fmt.Sprint(app.Priority)
}
