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
		Short: "Turn YARN's capacity-scheduler.xml or fair-scheduler.xml into a queue file; needs no cluster",
		Long: `Import prints a queue file. On standard error it lists each setting that it left out or carried over only
approximately, with its line and the reason. It reads no other file, so it follows no xi:include.`,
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
