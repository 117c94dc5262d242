package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func nodeCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Report on, drain and change the cluster's machines", Example: "  weft node list"}
	cmd.AddCommand(nodeListCommand(cluster), nodeShowCommand(cluster), nodeDrainCommand(cluster), nodeResumeCommand(cluster), nodeSetCommand(cluster))
	return cmd
}

func nodeListCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List nodes, with what they offer and what is in use",
		Example: "  weft node list --json",
		Args:    cobra.NoArgs,
	}
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			nodes, err := c.Nodes(ctx)
			if err != nil {
				return err
			}
			return format.print(nodes, func(t *table) { layOutNodes(t, nodes) })
		})
	}
	return cmd
}

func layOutNodes(t *table, nodes []client.Node) {
	rows := [][]any{{"NAME", "RACK", "PARTITION", "STATE", "CONTAINERS", "USED", "CAPACITY", "VERSION", "ATTRIBUTES", "CLOCK SKEW", "REASON"}}
	for _, n := range nodes {
		rows = append(rows, []any{n.Name, n.Rack, n.Partition, n.State, n.Containers, n.Used, n.Capacity, versionOf(n), pairsOf(n.Attributes), skewOf(n), n.Reason})
	}
	for column := range slices.Backward(slices.Clone(rows[0])) { // one in which no node has anything is left out
		if len(nodes) > 0 && !slices.ContainsFunc(rows[1:], func(row []any) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	for _, row := range rows {
		t.row(row...)
	}
}

func pairsOf(attributes map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		pairs = append(pairs, key+"="+attributes[key])
	}
	return strings.Join(pairs, ", ")
}

func versionOf(n client.Node) string { return cmp.Or(n.Version, "unknown") }

func skewOf(n client.Node) string {
	if n.ClockSkewMillis == 0 {
		return ""
	}
	return (time.Duration(n.ClockSkewMillis) * time.Millisecond).String()
}

func nodeShowCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show a node, its health and its containers", Example: "  weft node show a", Args: cobra.ExactArgs(1)}
	format := formatFlag(cmd)
	cmd.RunE = onNode(cluster, func(ctx context.Context, c *client.Client, name ids.Node) error {
		n, err := c.Node(ctx, name)
		if err != nil {
			return err
		}
		return format.print(n, func(t *table) {
			t.row("Name", n.Name)
			t.field("Host", n.Host)
			t.row("Version", versionOf(n.Node))
			t.field("Rack", n.Rack)
			t.row("State", n.State)
			t.field("Reason", n.Reason)
			if n.GraceMillis != nil {
				t.row("Time left", (time.Duration(*n.GraceMillis) * time.Millisecond).Round(time.Second))
			}
			t.field("Clock skew", skewOf(n.Node))
			t.row("Capacity", n.Capacity)
			t.field("Used", unlessZero(n.Used))
			t.field("Reserved", unlessZero(n.Reserved))
			t.field("Opportunistic", unlessZero(n.Opportunistic))
			t.field("Partition", n.Partition)
			t.field("Attributes", pairsOf(n.Attributes))
			if n.Settings != nil {
				t.row("Settings", "changed by an admin; `weft node set --reset` gives it back its own")
			}
			for _, id := range n.ContainerIDs {
				t.row("Container", id)
			}
		})
	})
	return cmd
}

// onNode runs a command whose argument is a node's name.
func onNode(cluster cluster, do func(context.Context, *client.Client, ids.Node) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return cluster.use(cmd.Context(), func(ctx context.Context, c *client.Client) error { return do(ctx, c, ids.Node(args[0])) })
	}
}
