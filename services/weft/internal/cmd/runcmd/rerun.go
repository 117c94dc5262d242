package runcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/pipeline"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// rerunApp returns the application of --rerun-failed, if the rest of the command line can go with that.
func (f *runFlags) rerunApp(command []string) (cli.AppRef, error) {
	for _, flag := range []string{"tasks", "gang", "mpi", "local", "after-each", "input-from"} {
		if f.given(flag) {
			return cli.AppRef{}, fmt.Errorf("--%s cannot go with --rerun-failed, which runs the same tasks on the same cluster", flag)
		}
	}
	for _, flag := range []string{"null", "colsep", "header"} {
		if f.given(flag) && !f.given("each") {
			return cli.AppRef{}, fmt.Errorf("--%s cannot go with --rerun-failed, unless --each gives a corrected list", flag)
		}
	}
	if len(command) > 0 {
		return cli.AppRef{}, errors.New("--rerun-failed runs the same command, so give none; --file replaces a script of the same name")
	}
	return cli.ParseAppRef(f.rerun)
}

func rerun(ctx context.Context, cluster cli.Cluster, flags *runFlags, command []string) error {
	app, err := flags.rerunApp(command)
	if err != nil {
		return cli.UsageError{Err: err}
	}
	return cluster.Use(ctx, func(ctx context.Context, c *client.Client) error {
		ctx, stop := cli.Interruptible(ctx)
		defer stop()
		id, err := app.Resolve(ctx, c)
		if err != nil {
			return err
		}
		if err := flags.resolveStage(ctx, c); err != nil {
			return err
		}
		changes := pipeline.Changes{After: flags.dependencies}
		if flags.given("each") {
			changes.List = flags.readCorrected
		}
		plan, err := pipeline.PlanRerun(ctx, c, id, changes)
		if err != nil {
			return err
		}
		if err := flags.applyToPlan(plan); err != nil {
			return cli.UsageError{Err: err}
		}
		for _, note := range plan.Notes {
			cli.Note("%s", note)
		}
		if plan.Alone && changes.List == nil {
			return rerunAlone(ctx, c, plan.Steps[0], flags)
		}
		if flags.stdin {
			return cli.Usagef("--stdin cannot go with the rerun of a pipeline, or with a corrected list; submit that task anew")
		}
		return rerunStages(ctx, c, plan, flags)
	})
}

// applyToPlan gives the flags to the stage that was named, and checks every stage before any is submitted.
func (f *runFlags) applyToPlan(plan *pipeline.Plan) (err error) {
	named := plan.Steps[0]
	if err := f.apply(named.Job); err != nil {
		return err
	}
	if named.Job.Len() == 0 && named.UnderWay != nil && f.outputDir != "" { // it is those tasks whose results come
		if f.folders, err = chooseFolders(named.UnderWay, f.outputDir); err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
	}
	for _, step := range plan.Steps[1:] {
		if err := step.Job.Check(); err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
		if step.Job.Len() == 0 || len(step.Job.Launch.Outputs) == 0 || f.detach {
			continue
		}
		if _, err := probe(defaultResults); err != nil {
			return fmt.Errorf("the results of %s cannot be put in %s: %w; run this in another folder, or give --detach", step.Name, defaultResults, err)
		}
	}
	return nil
}

func rerunAlone(ctx context.Context, c *client.Client, step *pipeline.Step, flags *runFlags) error {
	switch {
	case step.Job.Len() == 0:
		cli.Note("every task of %s succeeded, so there is nothing to run", step.Of)
		return nil
	case step.Job.Gang:
		cli.Note("running the whole gang of %s again", step.Of)
	default:
		cli.Note("running %s of %s again: %d failed, and %d did not finish", cli.Counted(step.Job.Len(), "task", "tasks"), step.Of, step.Failed, step.Unfinished)
	}
	return runJob(ctx, c, step.Job, flags)
}

// rerunStages submits every stage before it watches any, so that the rest of the work does not need this process.
func rerunStages(ctx context.Context, c *client.Client, plan *pipeline.Plan, flags *runFlags) error {
	if named := plan.Steps[0]; named.Job.Len() == 0 && slices.ContainsFunc(plan.Steps, func(s *pipeline.Step) bool { return s.Job.Len() > 0 }) {
		cli.Note("%s has no task to run again; flags such as --memory are for that stage alone, so name a later one to change it", named.Name)
	}
	var watchers []*watcher
	var submitted []ids.App
	for i, step := range plan.Steps {
		id, job := step.Of, step.UnderWay
		switch {
		case step.Job.Len() > 0:
			var err error
			if id, err = submitStep(ctx, c, step, flags); err != nil {
				return err
			}
			job, submitted = step.Job, append(submitted, id)
		case job != nil:
			cli.Note("%s is a rerun that is under way already", step.Name)
		default:
			continue
		}
		if flags.detach {
			if _, err := fmt.Println(id); err != nil {
				return err
			}
		}
		w := flags.watcher(c, job, id)
		if i > 0 && w.results != nil {
			w.results = defaultFolders(id)
		}
		watchers = append(watchers, w)
	}
	noteBegin(flags.begin)
	for _, left := range plan.Left {
		cli.Note("%s", left)
	}
	switch {
	case len(watchers) == 0 && len(plan.Left) > 0:
		return errors.New("nothing can run until what it waits for has been run again")
	case len(watchers) == 0:
		cli.Note("no task of %s or of what depends on it has failed, so there is nothing to run", plan.Steps[0].Name)
		return nil
	case flags.detach:
		return nil
	}
	err := watchStages(ctx, c, watchers, submitted)
	if err == nil && len(plan.Left) > 0 {
		err = errors.New(plan.Left[0])
	}
	return err
}

func submitStep(ctx context.Context, c *client.Client, step *pipeline.Step, flags *runFlags) (id ids.App, err error) {
	const again = "give the same command again for the rest, and nothing will be submitted twice"
	submission, err := step.Job.Upload(ctx, c)
	if err == nil {
		submission.Begin = flags.begin
		step.Link(&submission)
		id, err = step.Submit(ctx, c, submission)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return id, fmt.Errorf("interrupted at the rerun of %s; what was submitted goes on; %s", step.Name, again)
	case errors.Is(err, apierr.Unavailable):
		return id, fmt.Errorf("the rerun of %s: %w; %s", step.Name, err, again)
	case err != nil:
		return id, fmt.Errorf("the rerun of %s: %w", step.Name, refusalOf(err))
	}
	cli.Note("submitted %s, to run %s of %s again%s", id, cli.Counted(step.Job.Len(), "task", "tasks"), step.Name, reasons(step))
	return id, nil
}

func reasons(step *pipeline.Step) string {
	if step.Job.Gang {
		return ": the whole gang"
	}
	var parts []string
	for _, reason := range []struct {
		tasks int
		why   string
	}{
		{step.Failed, "failed"},
		{step.Unfinished, "did not finish"},
		{step.Changed, "with a changed row"},
		{step.Added, "new"},
		{step.Dependent, "depended on a task that runs again"},
	} {
		if reason.tasks > 0 {
			parts = append(parts, fmt.Sprint(reason.tasks, " ", reason.why))
		}
	}
	return ": " + strings.Join(parts, ", ")
}

// watchStages prints one stage after the other. An interrupt kills those that this command submitted.
func watchStages(ctx context.Context, c *client.Client, watchers []*watcher, submitted []ids.App) error {
	var failures []error
	for _, w := range watchers {
		failures = append(failures, w.watch(ctx))
		if ctx.Err() == nil {
			continue
		}
		failures = []error{errors.New("interrupted")}
		for _, id := range slices.Backward(submitted) { // the last first, or one with --after-any would start
			failures = append(failures, cli.KillAndReport(ctx, c, id))
		}
		break
	}
	return errors.Join(failures...)
}

// readCorrected reads the list of --each as the job's own was read, unless the flags say otherwise.
func (f *runFlags) readCorrected(old *batch.Job) (_ []client.Task, err error) {
	table := old.Columns.Count > 0
	switch {
	case !old.HasLines():
		return nil, errors.New("--each: the run had no list to correct")
	case table && f.null || !table && (f.given("colsep") || f.header):
		return nil, errors.New("--each: give the list in the form that the run had; leave out --null, --colsep and --header")
	}
	asBefore := *f
	asBefore.given = func(flag string) bool { return flag == "colsep" && table || f.given(flag) }
	if !f.given("colsep") {
		asBefore.colsep = string(old.Separator())
	}
	if !f.given("header") {
		asBefore.header = len(old.ArgNames) > 0
	}
	var corrected batch.Job
	var rows []client.Task
	var unused []string
	if err = asBefore.readList(&corrected); err == nil {
		rows, unused, err = old.Adopt(&corrected)
	}
	if err != nil {
		return nil, fmt.Errorf("--each %s: %w", f.each, err)
	}
	if len(unused) > 0 {
		cli.Note("the run had no columns %.40q, so its tasks do not get them", unused)
	}
	return rows, nil
}
