package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/weft/internal/appfile"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// SubmitCommand returns `weft submit`.
func SubmitCommand(cluster cli.Cluster) *cobra.Command {
	var unmanaged bool
	var begin time.Time
	var after cli.After
	cmd := &cobra.Command{
		Use:   "submit [--unmanaged] FILE [-- CMD ARG...]",
		Short: "Submit an application with your own master program",
		Long: `Submit the application that FILE describes, and print its id. Its master is a program of yours that asks the cluster
for containers. For plain commands, use weft run.

  name: wordcount
  master:
    command: [./wordcount, --top, "10"]
    files: [wordcount]    # relative to FILE, or file:// or hdfs:// URLs
    resources: {memory: 256M, vcores: 0.5}

FILE also takes queue, priority, tags, max_attempts, keep_containers, pack, failure_window, max_lifetime,
start_deadline, begin, after and after_any. The master also takes env, partition and archives.`,
		Example: "  weft submit wordcount.yaml\n  weft submit --unmanaged wordcount.yaml -- go run ./master",
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New("give an application file")
			case unmanaged && len(args) == 1:
				return errors.New("--unmanaged needs the master's command, after the file and --")
			case !unmanaged && len(args) > 1:
				return errors.New("give one application file; a command after it needs --unmanaged")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&unmanaged, "unmanaged", false, "run CMD on this machine as the master, and wait for the application to end")
	cmd.Flags().Var((*cli.FutureFlag)(&begin), "begin", "do not start before `TIME`, overriding FILE: "+cli.FutureForms)
	after.Declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := appfile.Load(args[0], unmanaged)
		if err != nil {
			return err
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			ctx, stop := cli.Interruptible(ctx)
			defer stop()
			after.Succeeded, after.Ended = append(after.Succeeded, file.After.Succeeded...), append(after.Ended, file.After.Ended...)
			dependencies, err := after.Resolve(ctx, c)
			if err != nil {
				return err
			}
			submission, err := file.Upload(ctx, c)
			if err != nil {
				return err
			}
			if master := submission.Master; master != nil && master.Launch.Env[gpuVariable] != "" {
				noteGPUsReplaced(master.Resources, "resources: {gpu: N}")
			}
			submission.Begin, submission.After = cmp.Or(begin, submission.Begin), dependencies
			id, err := cli.SubmitUnlessInterrupted(ctx, c, submission)
			err = cli.DependencyError(err)
			if cli.RefusesValue(err) {
				return &yamlfile.Error{File: args[0], Err: err}
			} else if err != nil {
				return err
			}
			noteBegin(submission.Begin)
			if _, err := fmt.Println(id); err != nil || !unmanaged {
				return err
			}
			return superviseMaster(ctx, c, id, args[1:])
		})
	}
	return cmd
}

// superviseMaster does for an unmanaged master what a node does for a managed one.
func superviseMaster(ctx context.Context, c *client.Client, id ids.App, command []string) error {
	cause := runMaster(ctx, c, id, command)
	if cause == nil {
		cause = errors.New("exit status 0")
	}
	app, err := c.App(ctx, id)
	if err == nil && app.FinalStatus == status.Undefined {
		err = c.FailAttempt(ctx, ids.Attempt{App: id, Number: 1}, "its master ended without calling finish: "+cli.Plain(cause.Error()))
	}
	if err == nil {
		app, err = c.Wait(ctx, id)
	}
	switch {
	case ctx.Err() != nil:
		return cli.KillInterrupted(ctx, c, id)
	case err != nil:
		return err
	}
	return cli.Verdict(id, app.FinalStatus, app.Diagnostics)
}

func runMaster(ctx context.Context, c *client.Client, id ids.App, command []string) error {
	dir, err := os.MkdirTemp("", "weft-master-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env, err := c.MasterEnv(ctx, id, dir)
	if err != nil {
		return err
	}
	master := exec.CommandContext(ctx, command[0], command[1:]...)
	master.Env = append(os.Environ(), env...)
	master.Stdin, master.Stdout, master.Stderr = os.Stdin, os.Stdout, os.Stderr
	master.Cancel = func() error { return master.Process.Signal(syscall.SIGTERM) }
	master.WaitDelay = 5 * time.Second
	return master.Run()
}
