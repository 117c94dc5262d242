package nodecmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func nodeSetCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Change a node's capacity, partition or attributes while it runs",
		Example: "  weft node set a --memory 32G --attribute disk=ssd",
		Args:    cobra.ExactArgs(1),
	}
	var own cli.NodeFlags
	var settings client.NodeSettings
	own.AddTo(cmd)
	flags := cmd.Flags()
	flags.Lookup("memory").Usage, flags.Lookup("vcores").Usage = "offer `SIZE` of memory", "offer `N` cores"
	partition := flags.String("partition", "", "move it to `PARTITION`, or '' for the default one; it must be empty")
	flags.StringArrayVar(&settings.RemovedAttributes, "remove-attribute", nil, "remove the attribute `KEY` (repeatable)")
	reset := flags.Bool("reset", false, "first undo all earlier changes, returning to the node's own settings")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !slices.ContainsFunc([]string{"memory", "vcores", "resource", "attribute", "remove-attribute", "partition", "reset"}, flags.Changed) {
			return cli.Usagef("say what to change, such as --memory 32G")
		}
		if flags.Changed("partition") {
			settings.Partition = partition
		}
		config, err := own.Config()
		settings.Capacity, settings.Attributes = config.Capacity, config.Attributes
		return err
	}
	cmd.RunE = onNode(cluster, func(ctx context.Context, c *client.Client, name ids.Node) error {
		return c.SetNode(ctx, name, settings, *reset)
	})
	return cmd
}
