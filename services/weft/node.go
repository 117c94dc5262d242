package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
)

func nodeCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Report on the cluster's machines", Example: "  weft node list"}
	cmd.AddCommand(nodeListCommand(cluster))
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
	partitions := slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Partition != "" })
	attributes := slices.ContainsFunc(nodes, func(n client.Node) bool { return len(n.Attributes) > 0 })
	row := func(partition, pairs string, cells ...any) {
		if partitions {
			cells = slices.Insert(cells, 2, any(partition))
		}
		if attributes {
			cells = append(cells, pairs)
		}
		t.row(cells...)
	}
	row("PARTITION", "ATTRIBUTES", "NAME", "RACK", "STATE", "CONTAINERS", "USED", "CAPACITY")
	for _, n := range nodes {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(n.Attributes)) {
			pairs = append(pairs, key+"="+n.Attributes[key])
		}
		row(n.Partition, strings.Join(pairs, ", "), n.Name, n.Rack, n.State, n.Containers, n.Used, n.Capacity)
	}
}
