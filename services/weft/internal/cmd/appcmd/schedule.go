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
		Short:   "Explain why an application is waiting, and what would help",
		Example: "  weft app why 7",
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
	return fmt.Sprintf("waiting for %s of %s (ask %d)", cli.Counted(wait.Pending, "container", "containers"), wait.Resources, wait.Ask)
}

func appMoveCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "move ID QUEUE",
		Short:   "Move an application to another queue, without stopping it",
		Example: "  weft app move 7 root.prod.etl",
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
		Short: "Change an application's priority",
		Long: `Change an application's priority. A higher N runs before your other applications. Against other users it is capped
at the queue's max_priority (default 0), unless an admin of the queue sets it.`,
		Example: "  weft app priority 7 10",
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
