// Command weft is the whole of Weft: its services, and the commands that use them.
//
// This package holds only the tree of commands and the layout of help. Each group of commands is a package under internal/cmd, which has their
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
		Short: "Weft runs your commands on a shared cluster of machines",
		Long: `Weft runs your commands on a shared cluster of machines.

Each submission is an application. One from weft run is a batch of tasks. A container is a task's share of one
machine, or node: plain processes, with no Docker needed. Wherever a command takes an application's ID, its number
will do: 7 for application_1700000000000_0007.`,
		Example: `  weft run --local -n 4 -- sh -c 'echo task $WEFT_TASK_INDEX'    # needs no cluster
  weft dev                                                       # starts one here`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	configPath := root.PersistentFlags().String("config", "",
		"your client `FILE` for the cluster (default: $WEFT_CONFIG, or that of weft dev)")
	cluster := cli.Cluster{ConfigPath: configPath}

	root.SetHelpFunc(printHelp)

	cobra.EnableCommandSorting = false // the most used come first
	addGroup(root, "Run work",
		runcmd.Command(cluster),
		runcmd.ShellCommand(cluster),
		runcmd.SubmitCommand(cluster),
		slurmcmd.Command())
	addGroup(root, "Follow and manage your work",
		appcmd.Command(cluster),
		appcmd.LogsCommand(cluster),
		streamcmd.ExecCommand(cluster),
		streamcmd.ForwardCommand(cluster),
		filescmd.Command(cluster),
		historycmd.Command(cluster),
		uicmd.Command(cluster))
	addGroup(root, "Set up a cluster",
		servecmd.DevCommand(configPath),
		setupcmd.InitCommand(),
		servecmd.Command(configPath),
		credscmd.Command(configPath))
	addGroup(root, "Operate a cluster",
		nodecmd.Command(cluster),
		queuecmd.Command(cluster),
		servecmd.HealthCommand(cluster),
		setupcmd.BackupCommand(configPath),
		setupcmd.RestoreCommand(configPath))
	root.AddCommand(simcmd.Command(), benchcmd.Command(), versionCommand())

	// Nodes start these, and help hides them.
	root.AddCommand(runcmd.BatchMasterCommand(), runcmd.MPIRankCommand(), servecmd.YarnLaunchCommand(), slurmcmd.JobCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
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
