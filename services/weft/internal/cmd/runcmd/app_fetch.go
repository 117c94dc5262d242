package runcmd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// FetchCommand returns `weft app fetch`.
func FetchCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch ID DIR",
		Short: "Download a batch's --output files",
		Long: `Download the --output files of each finished task into DIR/INDEX, or into DIR if it has a placeholder. Run it again
as more tasks finish.`,
		Example: `  weft app fetch 7 results
  weft app fetch --latest 7 'out/{sample}'`,
	}
	replace := cmd.Flags().Bool("replace", false, "overwrite files that differ, instead of failing")
	latest := cmd.Flags().Bool("latest", false, latestUsage)
	cluster.UseAppAnd(cmd, "a folder", func(dir string) error {
		if dir == "" {
			return errors.New("the folder's name is empty")
		}
		return nil
	}, func(ctx context.Context, c *client.Client, id ids.App) error {
		ctx, stop := cli.Interruptible(ctx)
		defer stop()
		list, err := readTasks(ctx, c, id, *latest)
		if err != nil {
			return err
		}
		return fetchApp(ctx, c, list, cmd.Flags().Arg(1), *replace) // the folder with any spaces at its ends
	})
	return cmd
}

func fetchApp(ctx context.Context, c *client.Client, list taskList, dir string, replace bool) (err error) {
	id, job, tasks := list.id, list.job, list.tasks
	if len(job.Launch.Outputs) == 0 {
		return fmt.Errorf("%s kept no files, since it was run without --output; `weft logs %[1]s` has what it printed", id)
	}
	to := resultsFolder{replace: replace}
	if to.Folders, err = chooseFolders(job, dir); err != nil {
		return cli.UsageError{Err: err}
	}
	var (
		mu                               sync.Mutex
		files, unsaved, toCome, neverRan int
	)
	fetches, fetching := errgroup.WithContext(ctx)
	fetches.SetLimit(tasksAhead)
	for _, task := range tasks {
		if task.State == client.TaskWaiting || task.State == client.TaskRunning {
			toCome++
			continue
		} else if task.Start == nil {
			neverRan++
			continue
		}
		fetches.Go(func() error {
			n, err := to.save(fetching, c, task)
			if errors.Is(err, apierr.Unavailable) || fetching.Err() != nil { // so would it be for every other
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			files += n
			if err != nil {
				unsaved++
				cli.Note("%s: %s", taskName(task), cli.Plain(err.Error()))
			}
			return nil
		})
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	if files > 0 {
		cli.Note("%s in %s, in a folder for each task", cli.Counted(files, "file is", "files are"), cli.Plain(to.Root))
	} else if unsaved == 0 && toCome+neverRan < len(tasks) {
		cli.Note("no task left a file that matches %q in its folder", job.Launch.Outputs)
	}
	if neverRan > 0 {
		cli.Note("%s never ran; `weft app tasks --failed %s` says why", cli.Counted(neverRan, "task", "tasks"), id)
	}
	if toCome > 0 {
		cli.Note("%s yet to end; run this again for the rest", cli.Counted(toCome, "task has", "tasks have"))
	}
	if unsaved > 0 {
		return fmt.Errorf("the results of %s are not all here", cli.Counted(unsaved, "task", "tasks"))
	}
	return nil
}
