// Package sbatch is Slurm's command that submits a script as a job.
package sbatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/request"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const program slurm.Program = "sbatch"

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int {
	// The command line names the script, and yet overrides it, so it is read twice.
	first := newOptions()
	rest, err := first.table().Parse(args)
	switch {
	case err != nil:
		return fail(request.StatusOf(err), err)
	case first.help:
		fmt.Print(help)
		return 0
	case first.version:
		fmt.Println(slurm.Version)
		return 0
	}
	o := newOptions()
	script, d, err := o.load(first.wrap, rest)
	if err != nil {
		return fail(request.ExitFailed, err)
	}
	if err := o.read(d, args); err != nil {
		return fail(request.StatusOf(err), err)
	}
	if d.foreign != "" && !o.ignorePBS {
		return fail(request.ExitFailed, fmt.Errorf("%s lines are not supported by Weft; write them as #SBATCH lines, or give --ignore-pbs", d.foreign))
	}
	exit := 0
	err = slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) error {
		app, batch, err := o.submit(ctx, c, script)
		if err != nil {
			return submissionError(err)
		}
		if o.parsable && !o.quiet {
			fmt.Println(app.Number)
		} else if !o.quiet {
			fmt.Println("Submitted batch job", app.Number)
		}
		if o.wait {
			exit, err = wait(ctx, c, app, batch)
		}
		return err
	})
	if err != nil {
		return fail(request.ExitFailed, err)
	}
	return exit
}

func fail(exit int, err error) int {
	program.Report(err)
	return exit
}

// load returns the job's script, and sets the defaults that come from it.
func (o *options) load(wrap *string, args []string) (script string, d directives, err error) {
	if wrap != nil && len(args) > 0 {
		return "", d, errors.New("Script arguments not permitted with --wrap option") //nolint:staticcheck // Slurm's words
	} else if wrap != nil {
		o.Job.Name = "wrap"
		return wrapped(*wrap), d, nil
	}
	name := ""
	o.Job.Name = string(program)
	if len(args) > 0 {
		name, o.Job.Name, o.Job.Args = args[0], filepath.Base(args[0]), args[1:]
	}
	if name == ":" {
		return "", d, errHeterogeneous
	}
	if script, o.Job.Command, err = readScript(name); err != nil {
		return "", d, err
	}
	if d, err = readDirectives(script); err != nil {
		return "", d, fmt.Errorf("%s: %w", cmp.Or(name, "standard input"), err)
	}
	return script, d, nil
}

func (o *options) submit(ctx context.Context, c *client.Client, script string) (_ ids.App, _ *client.Batch, err error) {
	defaultOutput := "slurm-%j.out"
	if o.array != "" {
		if o.Job.Array, err = slurm.ParseArray(o.array); err != nil {
			return ids.App{}, nil, errArray
		}
		defaultOutput = "slurm-%A_%a.out"
	}
	o.Job.Output = cmp.Or(o.Job.Output, defaultOutput)
	plan, err := o.Plan(ctx, c)
	for _, warning := range o.Warnings {
		program.Warnf("%s", warning)
	}
	if err != nil {
		return ids.App{}, nil, err
	}
	file, err := c.Upload(ctx, slurm.ScriptFile, strings.NewReader(script))
	if err != nil {
		return ids.App{}, nil, err
	}
	submission, err := plan.Submission(file)
	if err != nil {
		return ids.App{}, nil, err
	}
	app, err := cli.SubmitUnlessInterrupted(ctx, c, submission)
	return app, submission.Batch, request.Refusal(err)
}

var errArray = errors.New("Invalid job array specification") //nolint:staticcheck // Slurm's words

func submissionError(err error) error {
	if unknown, ok := errors.AsType[*request.PartitionError](err); ok {
		program.Errorf("invalid partition specified: %s", unknown.Name)
	} else if errors.Is(err, request.ErrGres) {
		return err
	}
	return fmt.Errorf("Batch job submission failed: %w", err) //nolint:staticcheck // Slurm's words
}

// wait returns the highest exit status of a job's scripts once it has ended. One that the cluster ended counts as 1.
func wait(ctx context.Context, c *client.Client, app ids.App, batch *client.Batch) (exit int, _ error) {
	explained := false
	ended, err := c.WatchBatch(ctx, app, batch, func(task client.Outcome) error {
		if task.State != client.TaskFailed {
			return nil
		}
		exit = max(exit, int(task.End.ExitStatus))
		if explained { // the tasks of an array would all say the same
			return nil
		}
		if why := whyNotStarted(ctx, c, task.End); why != "" {
			explained = true
			program.Errorf("job %d could not start on %s: %s", app.Number, cli.Plain(string(task.Start.Node)), cli.Plain(why))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if ended.Finish.FinalStatus != status.Succeeded {
		exit = max(exit, request.ExitFailed)
	}
	return exit, nil
}

// whyNotStarted returns what kept a script from starting, which the job's output file may not say, as it may not exist.
// The script writes to that file, so any output of the container itself is the agent's complaint.
func whyNotStarted(ctx context.Context, c *client.Client, end *history.ContainerFinishData) string {
	if end.ExitStatus == status.ExitNotPrepared && end.Diagnostics != "" {
		return end.Diagnostics
	}
	if end.OutputBytes > 0 && end.ExitStatus > 0 {
		for chunk := range c.Output(ctx, end) { // the exit status is reported even if this cannot be read
			line, _, _ := strings.Cut(string(chunk.Data), "\n")
			return strings.TrimPrefix(line, "weft: ")
		}
	}
	return ""
}
