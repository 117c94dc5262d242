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
		Short: "Bring a cluster back from a backup",
		Long: `Restore makes the folder that FILE holds, and fills the cluster's stores, which must be empty. A folder that
already has a cluster keeps its own keys. With one NATS server, that need not be running. With several, restore
waits until they are. Stop every service but the node managers first.

Containers that were live at the backup count as lost, and their applications go on with a new attempt.
A restore that is cut short can be run again.

A new folder cannot know who was revoked after the backup. So only its own client.yaml works at once. All other users, nodes
and auditors are refused until you run weft creds confirm.`,
		Example: `  weft restore weft.backup
  weft restore /backups/monday --dir /var/lib/weft`,
		Args: cobra.ExactArgs(1),
	}
	folder, format := folderFlag(cmd, configPath), cli.FormatFlag(cmd)
	keysOnly := cmd.Flags().Bool("keys-only", false, "make only the folder, so that NATS can be started from it")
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
