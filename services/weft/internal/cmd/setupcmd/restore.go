package setupcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/backup"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/services/weft/internal/cmd/credscmd"
)

// RestoreCommand returns `weft restore`.
func RestoreCommand(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a cluster from a backup",
		Long: `Recreate a cluster's folder and data from FILE. First stop every service but the node managers. The cluster must
have no data yet, and an existing folder keeps its keys. Several NATS servers must be running; a single one need not
be. An interrupted restore can be run again.

Containers that were running at the backup count as lost, and their applications start a new attempt. With a new
folder, other users and nodes are locked out until you run weft creds confirm.`,
		Example: "  weft restore /backups/monday --dir /var/lib/weft",
		Args:    cobra.ExactArgs(1),
	}
	folder, format := folderFlag(cmd, configPath), cli.FormatFlag(cmd)
	keysOnly := cmd.Flags().Bool("keys-only", false, "restore only the folder, so that you can start the NATS servers from it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := folder()
		if err != nil {
			return err
		}
		report, err := restore(cmd, args[0], dir, *keysOnly)
		if errors.Is(err, backup.ErrInvalid) {
			return cli.UsageError{Err: err}
		} else if err != nil {
			return err
		}
		next := "Start its services."
		switch {
		case *keysOnly:
			next = "Start its NATS servers, and run this again without --keys-only."
		case clusterdir.Exists(dir.DevLock()):
			next = "Start it with: weft dev --dir " + cli.ShellWord(string(dir))
		case clusterdir.Exists(dir.NATSConfig()): // services would take the original's server, at the same address, for theirs
			next = "Start its services once NATS runs from this folder, and no other: weft serve nats --config " + cli.ShellWord(dir.NATSConfig())
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Restored to %s. %s\n", dir, next)
		if !*keysOnly {
			if err := explainHold(cmd, dir); err != nil {
				return err
			}
		}
		return printBackup(format, report)
	}
	return cmd
}

func explainHold(cmd *cobra.Command, dir clusterdir.Dir) error {
	roster, err := dir.Roster()
	if err == nil && roster.Holding() {
		fmt.Fprintf(cmd.ErrOrStderr(), "Give the services new copies of their folders in %s.\n"+
			"Only the folder's own client.yaml works now. Other users, nodes and auditors are held until you have confirmed them: %s\n%s\n",
			dir.Credentials().Services(), credscmd.CommandLine(dir, "confirm"), credscmd.RepeatRotations)
	}
	return err
}

func restore(cmd *cobra.Command, path string, dir clusterdir.Dir, keysOnly bool) (report backup.Report, err error) {
	file, err := backup.Open(path)
	if err != nil {
		return report, err
	}
	defer file.Close()
	if keysOnly {
		report.FolderFiles, err = file.Unpack(dir)
		return report, err
	}
	ctx, stop := cli.Interruptible(cmd.Context())
	defer stop()
	return file.Restore(ctx, dir, host.NewLogger(cmd.ErrOrStderr(), zap.WarnLevel))
}
