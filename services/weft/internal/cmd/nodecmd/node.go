// Package nodecmd has `weft node`.
package nodecmd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// Command returns `weft node`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node",
		Short:   "List, drain and change the cluster's machines",
		Example: "  weft node list",
	}
	cmd.AddCommand(nodeListCommand(cluster), nodeShowCommand(cluster), nodeDrainCommand(cluster), nodeResumeCommand(cluster), windowCommand(cluster), nodeSetCommand(cluster))
	return cmd
}

func nodeListCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List nodes, with their state, capacity and use",
		Example: "  weft node list",
		Args:    cobra.NoArgs,
	}
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			nodes, err := c.Nodes(ctx)
			if err != nil {
				return err
			}
			return format.Print(nodes, func(t *cli.Table) { layOutNodes(t, nodes) })
		})
	}
	return cmd
}

func layOutNodes(t *cli.Table, nodes []client.Node) {
	rows := [][]any{{"NAME", "RACK", "PARTITION", "STATE", "CONTAINERS", "USED", "CAPACITY", "VERSION", "ATTRIBUTES", "CLOCK SKEW", "MAINTENANCE", "REASON"}}
	for _, n := range nodes {
		rows = append(rows, []any{n.Name, n.Rack, n.Partition, n.State, n.Containers, n.Used, n.Capacity, versionOf(n), pairsOf(n.Attributes), skewOf(n), windowOf(n), n.Reason})
	}
	for column := range slices.Backward(slices.Clone(rows[0])) { // one in which no node has anything is left out
		if len(nodes) > 0 && !slices.ContainsFunc(rows[1:], func(row []any) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	for _, row := range rows {
		t.Row(row...)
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

func nodeShowCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a node's health, capacity and containers",
		Example: "  weft node show a",
		Args:    cobra.ExactArgs(1),
	}
	format := cli.FormatFlag(cmd)
	cmd.RunE = onNode(cluster, func(ctx context.Context, c *client.Client, name ids.Node) error {
		n, err := c.Node(ctx, name)
		if err != nil {
			return err
		}
		return format.Print(n, func(t *cli.Table) {
			t.Row("Name", n.Name)
			t.Field("Host", n.Host)
			t.Row("Version", versionOf(n.Node))
			t.Field("Rack", n.Rack)
			t.Row("State", n.State)
			t.Field("Reason", n.Reason)
			if n.GraceMillis != nil {
				t.Row("Time left", (time.Duration(*n.GraceMillis) * time.Millisecond).Round(time.Second))
			}
			t.Field("Maintenance", windowOf(n.Node))
			t.Field("Clock skew", skewOf(n.Node))
			t.Row("Capacity", n.Capacity)
			t.Field("Used", cli.UnlessZero(n.Used))
			t.Field("Reserved", cli.UnlessZero(n.Reserved))
			t.Field("Opportunistic", cli.UnlessZero(n.Opportunistic))
			t.Field("Partition", n.Partition)
			t.Field("Attributes", pairsOf(n.Attributes))
			if n.Settings != nil {
				t.Row("Settings", "changed by an admin; `weft node set --reset` undoes the changes")
			}
			for _, id := range n.ContainerIDs {
				t.Row("Container", id)
			}
		})
	})
	return cmd
}

// onNode runs a command whose argument is a node's name.
func onNode(cluster cli.Cluster, do func(context.Context, *client.Client, ids.Node) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error { return do(ctx, c, ids.Node(args[0])) })
	}
}
