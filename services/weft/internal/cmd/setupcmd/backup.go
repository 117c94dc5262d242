package setupcmd

import (
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/backup"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// BackupCommand returns `weft backup`.
func BackupCommand(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Back up a whole cluster to one file",
		Long: `Write a consistent copy of a cluster's keys, configuration, applications, history, files and logs to FILE. The
cluster may be running. Keep FILE secret: anyone who has it can act as any user.`,
		Example: "  weft backup /backups/monday --dir /var/lib/weft",
		Args:    cobra.ExactArgs(1),
	}
	folder, format := folderFlag(cmd, configPath), cli.FormatFlag(cmd)
	noKeys := cmd.Flags().Bool("no-keys", false, "leave out the keys and configuration")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := folder()
		switch {
		case err != nil:
			return err
		case !clusterdir.Exists(dir.Config()):
			return cli.Usagef("there is no %s; give the folder that `weft init` or `weft dev` made, with --dir", dir.Config())
		case clusterdir.Exists(args[0]) && !backup.Is(args[0]):
			return cli.Usagef("%s exists, and is not a backup; choose another name", args[0])
		}
		ctx, stop := cli.Interruptible(cmd.Context())
		defer stop()
		report, err := backup.Save(ctx, dir, args[0], !*noKeys, host.NewLogger(cmd.ErrOrStderr(), zap.WarnLevel))
		if err != nil {
			return fmt.Errorf("no backup was written: %w", err)
		}
		return printBackup(format, report)
	}
	return cmd
}

// folderFlag adds --dir, and returns the way to the folder once flags have been parsed.
func folderFlag(cmd *cobra.Command, configPath *string) func() (clusterdir.Dir, error) {
	flag := cmd.Flags().String("dir", "", cli.FolderUsage)
	return func() (clusterdir.Dir, error) {
		dir, err := cli.FindFolder(*flag, *configPath)
		if err == nil {
			dir, err = filepath.Abs(dir)
		}
		return clusterdir.Dir(dir), err
	}
}

func printBackup(format *cli.Format, r backup.Report) error {
	return format.Print(r, func(t *cli.Table) {
		size := func(bytes int) string { return humanize.IBytes(uint64(bytes)) }
		t.Row("Key and configuration files", r.FolderFiles)
		t.Row("History records", r.Records)
		t.Row("Users' files", size(r.FileBytes))
		t.Row("Logs", size(r.LogBytes))
		if r.S3Bytes > 0 {
			t.Row("In S3", size(int(r.S3Bytes))+", which are not in the backup, so back the bucket up too")
		}
	})
}
