package queuecmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/weft/internal/queueimport"
)

func queueImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import XML",
		Short: "Convert YARN's scheduler configuration to a queue file",
		Long: `Convert YARN's capacity-scheduler.xml or fair-scheduler.xml, and print the queue file. Settings that are dropped or
approximated are listed on standard error. It needs no cluster, and does not follow xi:include.`,
		Example: "  weft queue import capacity-scheduler.xml > queues.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give one capacity-scheduler.xml or fair-scheduler.xml, not %d arguments", len(args))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			config, notes, err := queueimport.Load(args[0])
			if err != nil {
				return err
			}
			err = queuefile.Write(os.Stdout, config)
			for _, note := range notes {
				fmt.Fprintln(os.Stderr, note)
			}
			return err
		},
	}
}
