// Package runcmd has the commands that start work, `weft run` and `weft submit`, and those that read a batch
// afterwards: `weft app attach`, `fetch` and `tasks`.
package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/dev"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Command returns `weft run`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD ARG...",
		Short: "Run a command once, N times, or for each line of a list",
		Long: `Run CMD on the cluster once, N times, or for each line of a list. Each copy is a task, and the tasks together are one
application. The exit status is 1 if any task fails.

A task starts in an empty folder with a clean environment, and its index (from 0) in WEFT_TASK_INDEX. CMD is not
passed through a shell. Each task's output is printed when it ends. Ctrl-C kills the application; closing the
terminal does not.

Placeholders work in CMD, --env, --cwd, --output and --output-dir:

  {}           the task's line; without a placeholder, it is added as the last argument
  {#}          the task's index
  {1}, {name}  a column, with --colsep; write {{name}} for literal braces`,
		Example: `  weft run -n 100 -- sh -c 'echo task $WEFT_TASK_INDEX on $WEFT_NODE'
  ls *.wav | weft run --local --each - -- flac {}
  find . -type f | weft run --each - --file {} --output '{}.gz' -- gzip {}
  weft run --each sweep.csv --colsep , --header --file train -- ./train --rate {rate}
  weft run --after-each 7 --input-from 7 --file call -- ./call in/{sample}.bam
  weft run --rerun-failed 7 --memory 8G`,
	}
	var flags runFlags
	flags.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.given("rerun-failed") {
			return rerun(cmd.Context(), cluster, &flags, args)
		}
		return run(cmd.Context(), cluster, &flags, args)
	}
	return cmd
}

func run(ctx context.Context, cluster cli.Cluster, flags *runFlags, command []string) (err error) {
	var job *batch.Job
	if err = flags.checkStage(); err == nil && !flags.inheritsList() {
		job, err = flags.job(command)
	}
	if err != nil {
		return cli.UsageError{Err: err}
	}
	if flags.local {
		return runLocally(ctx, job, flags)
	}
	return cluster.Use(ctx, func(ctx context.Context, c *client.Client) error {
		ctx, stop := cli.Interruptible(ctx)
		defer stop()
		if err := flags.resolveStage(ctx, c); err != nil {
			return err
		}
		if job == nil {
			if job, err = flags.job(command); err != nil {
				return cli.UsageError{Err: err}
			}
		}
		if err := flags.checkOrder(ctx, c, job); err != nil {
			return err
		}
		job.InputsFrom = flags.inputs
		flags.noteStage(ctx, c)
		return runJob(ctx, c, job, flags)
	})
}

func runJob(ctx context.Context, c *client.Client, job *batch.Job, flags *runFlags) error {
	warnOfMPI(job)
	warnOfDirectives(job)
	submission, err := job.Upload(ctx, c)
	if err != nil {
		return err
	}
	submission.Begin, submission.After = flags.begin, flags.dependencies
	id, err := cli.SubmitUnlessInterrupted(ctx, c, submission)
	if err != nil {
		return refusalOf(err)
	}
	noteBegin(submission.Begin)
	if flags.detach {
		warnOfProgram(job)
		_, err := fmt.Println(id)
		return err
	}
	cli.Note("submitted %s", id)
	w := flags.watcher(c, job, id)
	if job.Launch.Attached {
		return w.attend(ctx, flags.shell)
	}
	err = w.watch(ctx)
	if ctx.Err() != nil {
		return cli.KillInterrupted(ctx, c, id)
	}
	return err
}

// refusalOf returns the error of a command whose submission failed.
func refusalOf(err error) error {
	err = cli.DependencyError(err)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && (strings.HasPrefix(refusal.Field, "batch.resources") || refusal.Field == "batch.partition") {
		return errors.New("its tasks were refused: " + refusal.Message) // for what the cluster is like, and so no wrong usage
	} else if cli.RefusesValue(err) {
		return cli.UsageError{Err: err}
	}
	return err
}

func (f *runFlags) watcher(c *client.Client, job *batch.Job, id ids.App) *watcher {
	w := &watcher{client: c, job: job, id: id, local: f.local, label: f.label}
	if len(job.Launch.Outputs) > 0 {
		w.results = cmp.Or(f.folders, defaultFolders(id))
	}
	return w
}

func defaultFolders(id ids.App) *batch.Folders {
	return batch.NumberedFolders(filepath.Join(defaultResults, id.String()))
}

// noteBegin shows how a begin time was read.
func noteBegin(at time.Time) {
	if wait := time.Until(at); wait > 0 {
		cli.Note("it begins at %s, in %s", cli.ZonedClock(at.Local()), wait.Round(time.Second))
	}
}

func runLocally(ctx context.Context, job *batch.Job, flags *runFlags) (err error) {
	// The cluster lives in this process, which must stop it whatever ends the run. So a closed pipe becomes
	// a failed write, and a hang-up is an interrupt, unless nohup is in use.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var fatal []os.Signal
	if !signal.Ignored(syscall.SIGHUP) {
		fatal = append(fatal, syscall.SIGHUP)
	}
	ctx, stop := cli.Interruptible(ctx, fatal...)
	defer stop()

	machine, err := config.Machine()
	if err != nil {
		return err
	}
	var limits config.Limits
	if job.Resources.Memory == 0 { // on one's own machine, a size that nobody chose is no reason to kill
		limits = config.LimitsOff
	}
	dir, err := os.MkdirTemp("", "weft-local-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cores := max(1, int(machine.VCores/resource.Core)) // the node runs, of tasks of the default size, one to a core
	local, err := dev.Start(ctx, dev.Options{
		Dir: dir, Nodes: 1, Limits: limits, Temporary: true, IgnoreGPUs: flags.choosesGPUs(job), Log: zap.NewNop(),
		Capacity: resource.Size{Memory: max(machine.Memory, resource.Memory(cores)*resource.GiB), VCores: resource.Cores(cores) * resource.Core},
	})
	if err != nil {
		return fmt.Errorf("start a local cluster: %w", err)
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	go func() {
		<-local.Done()
		stop()
	}()
	return cli.Cluster{ConfigPath: new(local.ClientConfig())}.Use(ctx, func(ctx context.Context, c *client.Client) error {
		return runJob(ctx, c, job, flags)
	})
}

// BatchMasterCommand returns the hidden command with which a node starts the master of a batch that the first release submitted.
func BatchMasterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     batch.MasterCommand,
		Short:   "Be the master of a batch from the first release; nodes start this, and people do not",
		Example: "  weft run -- true",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return batch.RunMaster(cmd.Context()) },
	}
}
