// Command weft is the whole of Weft: its services, and the commands that use them.
//
// This package holds only the tree of commands. Each group of commands is a package under internal/cmd, which has their
// flags and printing, and internal/cli has what the groups share. To add a group, make its package, add a line to
// rootCommand, and run `go test ./services/weft -run Reference -update` to write docs/reference/cli.md.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/cmd/appcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/benchcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/credscmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/filescmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/historycmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/nodecmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/queuecmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/runcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/servecmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/setupcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/simcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/slurmcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/streamcmd"
	"github.com/weftrm/weft/services/weft/internal/cmd/uicmd"
	_ "github.com/weftrm/weft/services/weft/internal/earlygc" // for a quick start
)

// Exit statuses other than success.
const (
	exitFailed = 1 // the work or the request failed
	exitUsage  = 2 // wrong usage, an invalid file, or settings that can never work
)

func main() {
	if status, named := slurmcmd.RunAs(os.Args); named {
		os.Exit(status)
	}
	os.Exit(execute(rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weft",
		Short: "Weft shares a cluster's machines among applications",
		Example: `  weft run --local -n 4 -- sh -c 'echo task $WEFT_TASK_INDEX'
  weft dev`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	configPath := root.PersistentFlags().String("config", "",
		"the cluster's `file` (default: $WEFT_CONFIG, else the one that weft dev writes)")
	cluster := cli.Cluster{ConfigPath: configPath}

	// One line for each package under internal/cmd.
	root.AddCommand(appcmd.Command(cluster), appcmd.LogsCommand(cluster))
	root.AddCommand(benchcmd.Command())
	root.AddCommand(credscmd.Command(configPath))
	root.AddCommand(filescmd.Command(cluster))
	root.AddCommand(historycmd.Command(cluster))
	root.AddCommand(nodecmd.Command(cluster))
	root.AddCommand(queuecmd.Command(cluster))
	root.AddCommand(runcmd.Command(cluster), runcmd.ShellCommand(cluster), runcmd.SubmitCommand(cluster), runcmd.BatchMasterCommand(), runcmd.MPIRankCommand())
	root.AddCommand(servecmd.Command(configPath), servecmd.DevCommand(configPath), servecmd.HealthCommand(cluster), servecmd.YarnLaunchCommand())
	root.AddCommand(setupcmd.InitCommand(), setupcmd.BackupCommand(configPath), setupcmd.RestoreCommand(configPath))
	root.AddCommand(simcmd.Command())
	root.AddCommand(slurmcmd.Command(), slurmcmd.JobCommand())
	root.AddCommand(streamcmd.ExecCommand(cluster), streamcmd.ForwardCommand(cluster))
	root.AddCommand(uicmd.Command(cluster))

	root.AddCommand(versionCommand())
	return root
}

// execute runs the command line, and returns the exit status.
func execute(root *cobra.Command) int {
	var began bool
	prepare(root, &began)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[cli.ExitError](err); ok {
		return int(exit)
	}
	if !began {
		fmt.Fprintf(root.ErrOrStderr(), "weft: %s\nSee '%s --help'.\n", usageMessage(cmd, err), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(root.ErrOrStderr(), "weft:", cli.Message(err))
	_, usage := errors.AsType[cli.UsageError](err)
	_, file := errors.AsType[*yamlfile.Error](err)
	if usage || file || host.IsBadSetting(err) {
		return exitUsage
	}
	return exitFailed
}

// prepare makes every command set began as its own work begins. Cobra's errors for flags and
// arguments have no type, and are known only by coming before that.
func prepare(cmd *cobra.Command, began *bool) {
	for _, child := range cmd.Commands() {
		prepare(child, began)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*began = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() && !cmd.Runnable() {
		// Left alone, cobra answers `weft app kil ID` with help and success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}
