package appcmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

type logsFlags struct {
	follow, failed, label bool
	tasks                 []int
	format                *cli.Format
}

// LogsCommand returns `weft logs`.
func LogsCommand(cluster cli.Cluster) *cobra.Command {
	var flags logsFlags
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of an application or a container",
		Long: `Print the standard output and error of an application or a container, while it runs or afterwards. With --json, each
piece is one line, with its container's id and its data in base64.`,
		Example: `  weft logs -f 7
  weft logs 7 --failed --label
  weft logs container_1700000000000_0007_01_000005`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "keep printing until it ends")
	cmd.Flags().IntSliceVar(&flags.tasks, "task", nil, "print only task `INDEX`, with all its tries (repeatable)")
	cmd.Flags().BoolVar(&flags.failed, "failed", false, "print only the last try of each unsuccessful task")
	cmd.Flags().BoolVar(&flags.label, "label", false, "start each line with its task's index, or its container's id; with --json, add the key task")
	cmd.MarkFlagsMutuallyExclusive("task", "failed")
	flags.format = cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var app cli.AppRef
		query := client.LogQuery{Follow: flags.follow}
		switch id := strings.TrimSpace(args[0]); {
		case !strings.HasPrefix(id, "container"):
			app, err = cli.ParseAppRef(id)
		case flags.chooses():
			err = errors.New("--task and --failed choose among the tasks of an application; give its id, and not a container's")
		default:
			query.Container, err = ids.ParseContainer(id)
		}
		if err != nil {
			return cli.UsageError{Err: err}
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if query.App, err = app.Resolve(ctx, c); err != nil {
				return err
			}
			return flags.print(ctx, c, query)
		})
	}
	return cmd
}

func (f *logsFlags) chooses() bool { return f.failed || len(f.tasks) > 0 }

func (f *logsFlags) print(ctx context.Context, c *client.Client, query client.LogQuery) (err error) {
	app := query.App
	if query.Container != (ids.Container{}) {
		app = query.Container.App()
	}
	var job *batch.Job
	if f.chooses() || f.label {
		job, err = batch.Load(ctx, c, app)
		if err != nil && (f.chooses() || !errors.Is(err, batch.ErrNoList)) {
			return err
		}
	}
	for _, index := range f.tasks {
		if !job.Has(index) {
			return fmt.Errorf("%s has no task %d; `weft app tasks %[1]s` lists them", app, index)
		}
	}
	output := c.Logs(ctx, query)
	if f.chooses() {
		chosen := taskLogs{client: c, app: app, job: job, follow: f.follow}
		output = chosen.output(func() error { return f.read(ctx, &chosen) })
	}
	finder, stop := findTasks(ctx, c, app, job)
	defer stop()
	switch {
	case f.format.JSON && f.label:
		return cli.PrintJSONLines(withTasks(output, finder))
	case f.format.JSON:
		return cli.PrintJSONLines(output)
	case f.label:
		return cli.PrintLabelled(output, finder.label, os.Stdout, os.Stderr)
	}
	return cli.PrintOutput(output, os.Stdout, os.Stderr)
}

func (f *logsFlags) read(ctx context.Context, chosen *taskLogs) error {
	if f.failed {
		return chosen.ofFailed(ctx)
	}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(f.tasks))) {
		if err := chosen.ofTask(ctx, index); err != nil {
			return err
		}
	}
	return nil
}

type taskChunk struct {
	client.Chunk
	Task *int `json:"task"`
}

func withTasks(output iter.Seq2[client.Chunk, error], finder *taskFinder) iter.Seq2[taskChunk, error] {
	return func(yield func(taskChunk, error) bool) {
		for chunk, err := range output {
			var task *int
			if err == nil {
				task, err = finder.task(chunk.Container)
			}
			if !yield(taskChunk{chunk, task}, err) {
				return
			}
		}
	}
}
