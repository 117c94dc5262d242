package main

import (
	"context"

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
			return format.print(nodes, func(t *table) {
				t.row("NAME", "RACK", "STATE", "CONTAINERS", "USED", "CAPACITY")
				for _, n := range nodes {
					t.row(n.Name, n.Rack, n.State, n.Containers, n.Used, n.Capacity)
				}
			})
		})
	}
	return cmd
}
