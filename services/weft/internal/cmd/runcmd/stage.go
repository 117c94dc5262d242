package runcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/pipeline"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// stageFlags make a run a stage of a pipeline.
type stageFlags struct {
	after     cli.After
	inputFrom cli.AppsFlag

	// These are set by resolveStage.
	dependencies []client.Dependency
	inputs       []ids.App
	upstream     *batch.Job // whose tasks the stage takes for its own, if it has none
}

func (s *stageFlags) declare(cmd *cobra.Command) {
	s.after.Declare(cmd)
	cmd.Flags().Var(&s.after.Each, "after-each", "start task N once task N of batch `ID` has succeeded; without -n or --each, reuse that batch's list (repeatable)")
	cmd.Flags().Var(&s.inputFrom, "input-from", "copy the --output files of batch `ID` into in/INDEX/, or with --after-each only the matching task's into in/; implies --after (repeatable)")
}

// stageFlag returns the first flag of a pipeline that was given, if any.
func (f *runFlags) stageFlag() string {
	for _, flag := range []string{"after", "after-any", "after-each", "input-from"} {
		if f.given(flag) {
			return flag
		}
	}
	return ""
}

// checkStage refuses what is wrong whatever the cluster has.
func (f *runFlags) checkStage() error {
	switch {
	case f.local && f.stageFlag() != "":
		return fmt.Errorf("--%s cannot go with --local, whose cluster has no other application; start one with `weft dev`, and run each stage on that", f.stageFlag())
	case (f.gang || f.mpi) && f.given("after-each"):
		return errors.New("--after-each cannot go with --gang or --mpi, whose tasks all start together; give --after")
	}
	return nil
}

// inheritsList reports whether the job cannot be made until the cluster has been asked for its tasks.
func (f *runFlags) inheritsList() bool {
	return f.given("after-each") && !f.given("each") && !f.given("tasks")
}

// resolveStage finds the applications that the flags name.
func (f *runFlags) resolveStage(ctx context.Context, c *client.Client) (err error) {
	if f.dependencies, err = f.after.Resolve(ctx, c); err != nil {
		return err
	}
	if f.inputs, err = f.inputFrom.Resolve(ctx, c); err != nil {
		return err
	}
	for _, d := range f.dependencies {
		if d.Kind != status.AfterEach || !f.inheritsList() || f.upstream != nil && f.upstream.HasLines() {
			continue
		}
		if f.upstream, err = pipeline.Whole(ctx, c, d.App); err != nil {
			return fmt.Errorf("--after-each: %w", err)
		} else if f.upstream.Outline {
			return fmt.Errorf("--after-each: the list of %s is another user's; give your own with --each or -n", d.App)
		}
	}
	return nil
}

// checkOrder refuses a list that is that of --after-each in another order, with which a task would follow another sample's.
func (f *runFlags) checkOrder(ctx context.Context, c *client.Client, job *batch.Job) error {
	for _, d := range f.dependencies {
		if d.Kind != status.AfterEach || !f.given("each") {
			continue
		}
		upstream, err := pipeline.Whole(ctx, c, d.App)
		if err != nil {
			return fmt.Errorf("--after-each: %w", err)
		}
		ours, theirs := firstColumn(job), firstColumn(upstream)
		if !slices.Equal(slices.Sorted(slices.Values(ours)), slices.Sorted(slices.Values(theirs))) {
			continue
		}
		for place := range ours {
			if ours[place] != theirs[place] {
				return cli.Usagef("--each %s has the rows of %s in another order, so %s would follow its %s; put them in the same order, or leave out --each to take its list",
					f.each, d.App, batch.TaskName(place, ours[place]), batch.TaskName(place, theirs[place]))
			}
		}
	}
	return nil
}

func firstColumn(job *batch.Job) (values []string) {
	for _, task := range job.Tasks {
		values = append(values, task.Args[:min(len(task.Args), 1)]...)
	}
	return values
}

// noteStage warns of an application that the flags name, and that has been run again since.
func (f *runFlags) noteStage(ctx context.Context, c *client.Client) {
	named := slices.Clone(f.inputs)
	for _, d := range f.dependencies {
		if !slices.Contains(named, d.App) {
			named = append(named, d.App)
		}
	}
	for _, app := range named {
		if again := rerunOf(ctx, c, app); again != (ids.App{}) {
			cli.Note("%s has been run again by %s, which this stage does not see; name the newest rerun to get its tasks too", app, again)
		}
	}
}

// rerunOf returns the last rerun of an application that this user has made, if any. It serves only for advice, and so drops any error.
func rerunOf(ctx context.Context, c *client.Client, app ids.App) (again ids.App) {
	ctx, cancel := context.WithTimeout(ctx, quietTime)
	defer cancel()
	dependents, _ := c.Dependents(ctx, app)
	for _, d := range dependents {
		if d.RerunOf == app && d.User == c.User() {
			again = d.ID
		}
	}
	return again
}
