// Package queuecmd has `weft queue`.
package queuecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

// Command returns `weft queue`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "List and change the queues that share the cluster",
		Long: `Queues divide the cluster among teams. One file describes them all:

  queues:
    - name: prod
      weight: 3
      min: 40%    # guaranteed; or {memory: 64G, vcores: 16}
      max: 90%
      queues: [{name: etl, policy: fifo}, {name: adhoc}]
    - {name: default}`,
		Example: "  weft queue apply queues.yaml",
	}
	cmd.AddCommand(queueListCommand(cluster), queueCheckCommand(), queueApplyCommand(cluster), queueImportCommand())
	return cmd
}

func queueListCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List queues, with their limits and use",
		Example: "  weft queue list --users",
		Args:    cobra.NoArgs,
	}
	partition := cmd.Flags().String("partition", "", "report on `PARTITION` instead of the default one")
	users := cmd.Flags().Bool("users", false, "list each queue's users: SHARE is their part of the queue when all want more, USE their largest part of any resource now, and PAST USE its average, if half_life is set")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			list, layOut := c.Queues, layOutQueues
			if *users {
				list, layOut = c.QueuesWithUsers, layOutUsers
			}
			queues, err := list(ctx, *partition)
			if err != nil {
				return err
			}
			return format.Print(queues, func(t *cli.Table) { layOut(t, queues) })
		})
	}
	return cmd
}

func layOutQueues(t *cli.Table, queues []client.Queue) {
	t.Row("QUEUE", "WEIGHT", "APPS", "USED", "MIN", "MAX")
	for _, q := range queues {
		name, apps := branch(q.Name), fmt.Sprint(q.Apps)
		if q.Draining {
			name += " (draining)"
		}
		if held := q.Apps - q.AdmittedApps; held > 0 {
			apps += fmt.Sprintf(" (%d held)", held)
		}
		t.Row(name, q.Weight, apps, cmp.Or(cli.UnlessZero(q.Used), "-"), cmp.Or(cli.UnlessZero(q.Min), "-"), q.Max)
	}
}

// branch returns the last part of a queue's full name, indented by its depth.
func branch(name string) string {
	return strings.Repeat("  ", strings.Count(name, ".")) + name[strings.LastIndexByte(name, '.')+1:]
}

// plannedQueue is a queue of a file.
type plannedQueue struct {
	Name   string  `json:"name"`
	Leaf   bool    `json:"leaf"`
	Weight float64 `json:"weight"`
}

func plannedQueues(name string, spec *weftv1.QueueSpec) []plannedQueue {
	queues := []plannedQueue{{name, len(spec.GetQueues()) == 0, cmp.Or(spec.GetWeight(), 1)}}
	for _, child := range spec.GetQueues() {
		queues = append(queues, plannedQueues(name+"."+child.GetName(), child)...)
	}
	return queues
}

func oneQueueFile(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one queue file, not %d arguments", len(args))
	}
	return nil
}

func queueCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check FILE",
		Short:   "Check a queue file and list its queues, without a cluster",
		Example: "  weft queue check queues.yaml",
		Args:    oneQueueFile,
	}
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		config, err := queuefile.Load(args[0])
		if err != nil {
			return err
		}
		queues := plannedQueues("root", config.GetRoot())
		return format.Print(queues, func(t *cli.Table) {
			t.Row("QUEUE", "WEIGHT")
			for _, q := range queues {
				t.Row(q.Name, q.Weight)
			}
		})
	}
	return cmd
}

func queueApplyCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the cluster's queues with those in a file (admins only)",
		Long: `Replace all the cluster's queues with those in FILE, or change nothing on an error. A queue that is left out takes
no new applications, and disappears once it is empty. Admins only.`,
		Example: "  weft queue apply queues.yaml",
		Args:    oneQueueFile,
	}
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := queuefile.Load(args[0])
		if err != nil {
			return err
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			err := c.ApplyQueues(ctx, config)
			if refusal, ok := errors.AsType[*apierr.Error](err); ok && !refusal.Retry {
				return fmt.Errorf("%s was not applied: %s", args[0], refusal.Message)
			} else if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "applied", args[0])
			queues, err := c.Queues(ctx, "")
			if err != nil {
				return err
			}
			return format.Print(queues, func(t *cli.Table) { layOutQueues(t, queues) })
		})
	}
	return cmd
}
