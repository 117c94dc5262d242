package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

var (
	// shellFlags are those of weft run that weft shell has too.
	shellFlags = []string{
		"memory", "vcores", "resource", "timeout", "file", "archive", "cwd", "env", "env-all", "image", "port",
		"queue", "priority", "partition", "constraint", "wait", "name",
	}

	// defaultShell is bash where there is one. The submitter's own may not be on the node, or in the image.
	defaultShell = []string{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}

	// prompting are programs that, with no arguments, do nothing but what is typed.
	prompting = []string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "python", "python3", "ipython", "R", "julia"}
)

// ShellCommand returns `weft shell`.
func ShellCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell [flags] [-- CMD ARG...]",
		Short: "Open an interactive shell on the cluster",
		Long: `Start a container and run CMD in it on your terminal, by default bash or sh. The exit status is that of CMD.

The container ends when CMD exits, when this command is stopped, or after 2 minutes without contact.`,
		Example: "  weft shell\n  weft shell --memory 16G --resource gpu=1 --timeout 2h -- python3",
	}
	flags, all := runFlags{}, new(cobra.Command)
	flags.declare(all)
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().SortFlags = false
	for _, name := range shellFlags {
		cmd.Flags().AddFlag(all.Flags().Lookup(name))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.stdin, flags.shell = true, true
		if len(args) == 0 {
			args, flags.name = defaultShell, cmp.Or(flags.name, "shell")
		}
		job, err := flags.job(args)
		if err != nil {
			return cli.UsageError{Err: err}
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			ctx, stop := cli.Interruptible(ctx)
			defer stop()
			return runJob(ctx, c, job, &flags)
		})
	}
	return cmd
}

func (f *runFlags) waitsForTyping(command []string) bool {
	return len(command) == 1 && slices.Contains(prompting, filepath.Base(command[0])) && !f.stdin && !f.given("each") && isTerminal(os.Stdin)
}

// input refuses what would need the input of a task twice, or when this command has gone.
func (f *runFlags) input(job *batch.Job) error {
	if job.Launch.Attached && !f.stdin {
		return errors.New("its task had a terminal or read standard input, which is not kept; to give it this command's, add --stdin")
	}
	job.Launch.Attached = f.stdin
	switch {
	case !f.stdin:
		return nil
	case f.detach:
		return errors.New("--stdin cannot go with --detach, since the task reads from this command while it runs")
	case job.Retries > 0:
		return errors.New("--stdin cannot go with --retries, since the input cannot be given again; send it with --file")
	case job.Len() > 1 || job.Gang:
		return errors.New("--stdin is for a single task, and no gang; to give several the same input, send it with --file")
	case f.label:
		return errors.New("--stdin cannot go with --label, since it prints its one task's output as it is")
	}
	return nil
}

// attend joins this command's input and output to the job's one task. A shell exits as that does, and a run as any run.
func (w *watcher) attend(ctx context.Context, shell bool) error {
	ctx, stop := cli.UntilHangUp(ctx)
	defer stop()
	console := cli.NewConsole(!shell)
	var (
		stream      *client.Stream
		exit        status.Exit
		diagnostics string
	)
	container, err := w.awaitContainer(ctx)
	if err == nil {
		stream, err = w.client.AttachProcess(ctx, container, console.Process())
	}
	if err == nil {
		defer stream.Close() // not sooner: the node may yet ask whether the last of the output has come
		exit, diagnostics, err = console.Join(ctx, stream)
	}
	switch {
	case ctx.Err() != nil:
		return cli.KillInterrupted(ctx, w.client, w.id)
	case err != nil && !errors.Is(err, apierr.NotFound): // which says that the container is over, and history says why
		if stream != nil {
			_ = stream.Close()
		}
		return errors.Join(err, cli.KillAndReport(ctx, w.client, w.id))
	case shell:
		return w.shellEnd(ctx, exit, diagnostics, err)
	}
	verdict := w.watch(ctx)
	if ctx.Err() != nil {
		return cli.KillInterrupted(ctx, w.client, w.id)
	} else if verdict == nil && err != nil && w.job.Len() > 0 {
		return fmt.Errorf("the task did not get its input, or its output is incomplete: %w", err)
	}
	return verdict
}

// awaitContainer says meanwhile why the task waits.
func (w *watcher) awaitContainer(ctx context.Context) (ids.Container, error) {
	ctx, cancel := context.WithCancel(ctx)
	var explaining sync.WaitGroup
	defer explaining.Wait()
	defer cancel()
	quiet := *w
	quiet.screen, quiet.output = &screen{stdout: os.Stdout, stderr: os.Stderr}, new(client.Attachment)
	explaining.Go(func() { quiet.explainWaits(ctx, nil) })
	return w.attached().AwaitContainer(ctx)
}

func (w *watcher) attached() cli.Attached {
	return cli.Attached{Client: w.client, App: w.id, Batch: &w.job.Batch}
}

// shellEnd waits for the room to be free, and exits as the shell did.
func (w *watcher) shellEnd(ctx context.Context, exit status.Exit, diagnostics string, broken error) error {
	app, err := w.attached().AwaitEnd(ctx, exit, broken, func(t client.Outcome) {
		if t.End.ExitStatus != status.ExitSuccess {
			exit, diagnostics, broken = t.End.ExitStatus, t.End.Diagnostics, nil
		}
	})
	switch {
	case broken == nil:
		return cli.ExitAs(exit, diagnostics)
	case err != nil:
		return broken
	}
	return cmp.Or(cli.Verdict(w.id, app.Finish.FinalStatus, app.Finish.Diagnostics), broken)
}
