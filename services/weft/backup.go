package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/backup"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/client"
)

func backupCommand(configPath *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a whole cluster to one file",
		Long: `Backup writes a cluster's keys, configuration, applications, history, files and logs to FILE, as they
were at one instant. The cluster may be running. FILE appears whole or not at all, and only you can read it.
Whoever has it can act as anyone in the cluster.`,
		Example: `  weft backup weft.backup
  weft backup /backups/monday --dir /var/lib/weft`,
		Args: cobra.ExactArgs(1),
	}
	folder, format := folderFlag(cmd, configPath), formatFlag(cmd)
	noKeys := cmd.Flags().Bool("no-keys", false, "leave out the folder, with its keys and configuration")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := folder()
		switch {
		case err != nil:
			return err
		case !clusterdir.Exists(dir.Config()):
			return usagef("there is no %s; give the folder that `weft init` or `weft dev` made, with --dir", dir.Config())
		case clusterdir.Exists(args[0]) && !backup.Is(args[0]):
			return usagef("%s exists, and is not a backup; choose another name", args[0])
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		report, err := backup.Save(ctx, dir, args[0], !*noKeys, host.NewLogger(cmd.ErrOrStderr(), zap.WarnLevel))
		if err != nil {
			return fmt.Errorf("no backup was written: %w", err)
		}
		return printBackup(format, report)
	}
	return cmd
}

const folderUsage = "the cluster's `folder` (default: that of --config or $WEFT_CONFIG, else that of weft dev)"

// folderFlag adds --dir, and returns the way to the folder once flags have been parsed.
func folderFlag(cmd *cobra.Command, configPath *string) func() (clusterdir.Dir, error) {
	flag := cmd.Flags().String("dir", "", folderUsage)
	return func() (clusterdir.Dir, error) {
		dir, err := findFolder(*flag, *configPath)
		if err == nil {
			dir, err = filepath.Abs(dir)
		}
		return clusterdir.Dir(dir), err
	}
}

// findFolder takes the values of --dir and --config.
func findFolder(dir, config string) (string, error) {
	if dir != "" {
		return dir, nil
	}
	if config = cmp.Or(config, os.Getenv("WEFT_CONFIG")); config != "" {
		return string(clusterdir.Of(config)), nil
	}
	return client.DefaultDir()
}

func printBackup(format *format, r backup.Report) error {
	return format.print(r, func(t *table) {
		t.row("Files of the folder", r.FolderFiles)
		t.row("Snapshot at batch", r.Snapshot)
		t.row("Batches after it", r.Batches)
		t.row("History records", r.Records)
		t.row("Bytes of users' files", r.FileBytes)
		t.row("Bytes of output", r.LogBytes)
		if r.S3Bytes > 0 {
			t.row("Bytes left to S3", fmt.Sprint(r.S3Bytes, ": they are not in the backup, so back the bucket up too"))
		}
		t.row("Epoch", r.Epoch)
	})
}
