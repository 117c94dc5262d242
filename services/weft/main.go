// Command weft is the whole of Weft: its services, and the commands that use them.
// This package holds only flags and printing.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/service/host"
)

// Exit statuses other than success.
const (
	exitFailed = 1 // the work or the request failed
	exitUsage  = 2 // wrong usage, an invalid file, or settings that can never work
)

// usageError is a fault in the command line, or in a file that it names.
type usageError struct{ err error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (e usageError) Error() string { return e.err.Error() }

func (e usageError) Unwrap() error { return e.err }

func main() { os.Exit(execute(rootCommand())) }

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
	root.AddCommand(clientCommands(configPath)...)
	root.AddCommand(backupCommand(configPath), restoreCommand(configPath))
	root.AddCommand(benchCommand(), credsCommand(configPath), devCommand(configPath), healthCommand(), initCommand(), serveCommand(configPath), simCommand(), versionCommand())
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
	fmt.Fprintln(root.ErrOrStderr(), "weft:", strings.TrimSpace(err.Error()))
	if !began {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	_, usage := errors.AsType[usageError](err)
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
