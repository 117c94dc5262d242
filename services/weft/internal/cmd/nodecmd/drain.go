package nodecmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func nodeDrainCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME...|--all",
		Short: "Stop starting work on nodes, now or for planned maintenance",
		Long: `Stop starting containers on nodes, until weft node resume. Running containers continue.

With --for, plan a maintenance window instead, and print its number. The nodes drain at its start and resume at its
end. Work that would overlap it does not start.`,
		Example: "  weft node drain a --timeout 1h --wait\n  weft node drain --all --at 'tomorrow 06:00' --for 4h --reason firmware",
	}
	var plan client.WindowPlan
	flags, timeout := cmd.Flags(), new(time.Duration)
	namesOrAll(cmd, &plan.All, "drain every node; a window also covers nodes that join later")
	flags.Var((*cli.FutureFlag)(&plan.Start), "at", "start the window at `TIME`: "+cli.FutureForms+" (default: now)")
	flags.Var((*cli.DurationFlag)(&plan.Length), "for", "plan a window that lasts `DURATION`")
	flags.StringVar(&plan.Reason, "reason", "", "show users this `TEXT`")
	flags.BoolVar(&plan.AllowUnlimited, "allow-unlimited", false, "let work with no time limit start before the window, though it may overlap")
	flags.Var((*cli.DurationFlag)(timeout), "timeout", "stop containers still running `DURATION` after the drain starts; this uses no retries (default: never)")
	noTimeout := flags.Bool("no-timeout", false, "remove the timeout of an earlier drain, and let the containers finish")
	cmd.MarkFlagsMutuallyExclusive("no-timeout", "timeout")
	cmd.MarkFlagsMutuallyExclusive("no-timeout", "for")
	wait := flags.Bool("wait", false, "wait until the nodes are empty")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("timeout") {
			plan.Timeout = timeout
		}
		switch window := flags.Changed("for"); {
		case !window && (flags.Changed("at") || plan.AllowUnlimited):
			return cli.Usagef("a maintenance window needs a length, such as --for 4h")
		case window && !validLength(plan.Length):
			return cli.Usagef("--for must be %s", validLengths)
		case window && *wait:
			return cli.Usagef("--wait cannot go with a window; `weft node list` shows a node as DECOMMISSIONED once it is empty")
		}
		plan.Nodes = nodeNames(args)
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if plan.Length > 0 {
				return planWindow(ctx, c, plan)
			}
			return drainNow(ctx, c, plan, *noTimeout, *wait)
		})
	}
	return cmd
}

// namesOrAll makes a command take nodes' names, or --all.
func namesOrAll(cmd *cobra.Command, all *bool, usage string) {
	cmd.Flags().BoolVar(all, "all", false, usage)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either the names of nodes or --all")
		}
		return nil
	}
}

func nodeNames(args []string) (names []ids.Node) {
	for _, arg := range args {
		names = append(names, ids.Node(arg))
	}
	return names
}

// chosenNodes returns the named nodes, or with no names all. It comes first, so that a wrong name changes nothing.
func chosenNodes(ctx context.Context, c *client.Client, names []ids.Node) (nodes []client.Node, _ error) {
	if len(names) == 0 {
		return c.Nodes(ctx)
	}
	for _, name := range names {
		node, err := c.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node.Node)
	}
	return nodes, nil
}

func drainNow(ctx context.Context, c *client.Client, plan client.WindowPlan, noTimeout, wait bool) error {
	nodes, err := chosenNodes(ctx, c, plan.Nodes)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if noTimeout {
			err = c.DrainNodeWithoutTimeout(ctx, node.Name, plan.Reason)
		} else {
			err = c.DrainNodeFor(ctx, node.Name, plan.Reason, plan.Timeout)
		}
		if err != nil {
			return err
		}
	}
	if plan.Reason != "" && len(nodes) > 0 {
		if node, err := c.Node(ctx, nodes[0].Name); err == nil && !strings.Contains(node.Reason, plan.Reason) {
			cli.Note("the cluster is too old to keep a drain's reason, and has drained without it")
		}
	}
	for i := 0; wait && i < len(nodes); i++ {
		node, err := c.WaitDrained(ctx, nodes[i].Name)
		if err != nil {
			return err
		}
		if node.State != status.NodeDecommissioned {
			return fmt.Errorf("node %s was resumed, and is %s", node.Name, node.State)
		}
	}
	return nil
}

func nodeResumeCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume NAME...|--all",
		Short:   "Use nodes again after a drain, or after repeated failed launches",
		Example: "  weft node resume a",
	}
	namesOrAll(cmd, new(bool), "resume every node")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			nodes, err := chosenNodes(ctx, c, nodeNames(args))
			if err != nil {
				return err
			}
			var inWindows []error // which must not keep the other nodes drained
			for _, node := range nodes {
				if err := c.ResumeNode(ctx, node.Name); errors.Is(err, apierr.Conflict) {
					inWindows = append(inWindows, err)
				} else if err != nil {
					return err
				}
			}
			return errors.Join(inWindows...)
		})
	}
	return cmd
}
