// Package scancel is Slurm's command that cancels jobs, or signals them.
package scancel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

const (
	program slurm.Program = "scancel"

	// killsAtOnce is how many tasks one request may name.
	killsAtOnce = 10_000
)

//nolint:staticcheck // Slurm's words
var (
	errNoJob   = errors.New("Invalid job id specified")
	errPending = errors.New("Job is pending execution")
)

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int {
	var o options
	if err := o.parse(args); err != nil {
		return exitStatus(err)
	}
	// A job that signals only itself needs no credentials.
	if len(o.query.IDs) == 1 && !o.filters() && o.signals(o.query.IDs[0]) {
		id := o.query.IDs[0]
		if own, err := agent.Find(ctx); err == nil && own != nil && own.Is(id) {
			return exitStatus(about(id, own.Signal(ctx, o.signalFor(id))))
		}
	}
	return exitStatus(slurm.UseCluster(ctx, o.run))
}

func (o *options) run(ctx context.Context, c *client.Client) (err error) {
	ids := o.query.IDs
	if o.filters() {
		if ids, err = o.choose(ctx, c); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if o.signals(id) {
			err = errors.Join(err, about(id, o.send(ctx, c, id)))
		} else if failure := cancel(ctx, c, id); !errors.Is(failure, apierr.NotFound) { // a job that is gone needs no cancelling
			err = errors.Join(err, about(id, failure))
		}
	}
	return err
}

func about(id slurm.JobID, err error) error {
	if errors.Is(err, apierr.Forbidden) {
		err = fmt.Errorf("Access/permission denied: %w", err) //nolint:staticcheck // Slurm's words
	}
	what := "job"
	if id.Step != "" {
		what = "job step"
	}
	if err != nil {
		return fmt.Errorf("Kill job error on %s id %s: %w", what, id, err) //nolint:staticcheck // Slurm's words
	}
	return nil
}

// choose returns the live jobs and tasks that pass the filters. Unless a user or an id is named, they are the caller's own.
func (o *options) choose(ctx context.Context, c *client.Client) (chosen []slurm.JobID, _ error) {
	q := o.query
	if o.me || len(q.Users)+len(q.IDs) == 0 {
		q.Users = []string{string(c.User())}
	}
	// These differ between the tasks of an array. All else chooses it whole, so that none of its tasks can slip through.
	q.Live, q.EachTask = true, o.state != "" || len(q.Nodes) > 0
	records, err := jobs.Find(ctx, c, q)
	if err != nil {
		return nil, err
	}
	var numbers []int32
	indexes := map[int32][]int{}
	for _, r := range records {
		if number := r.App.ID.Number; o.state == "" || r.State == o.state {
			numbers = append(numbers, number)
			if r.Index != jobs.NoIndex && q.EachTask {
				indexes[number] = append(indexes[number], r.Index)
			}
		}
	}
	for _, number := range slices.Compact(numbers) {
		named := slices.DeleteFunc(slices.Clone(q.IDs), func(id slurm.JobID) bool { return id.Number != number })
		if len(named) == 0 {
			named = []slurm.JobID{{Number: number}}
		}
		for _, id := range named {
			if some := indexes[number]; len(some) > 0 {
				id.Indexes = slurm.ArrayOf(slices.Sorted(slices.Values(some)))
			}
			if !slices.ContainsFunc(chosen[max(len(chosen)-len(named), 0):], func(other slurm.JobID) bool { return other.String() == id.String() }) {
				chosen = append(chosen, id)
			}
		}
	}
	return chosen, nil
}

func cancel(ctx context.Context, c *client.Client, id slurm.JobID) error {
	app, err := c.AppID(ctx, id.Number)
	if err != nil {
		return err
	} else if id.Whole() {
		return c.Kill(ctx, app)
	}
	records, err := jobs.Find(ctx, c, jobs.Query{IDs: []slurm.JobID{id}, Live: true, EachTask: true})
	if err != nil {
		return err
	}
	var indexes []int
	for _, r := range records {
		indexes = append(indexes, r.Index)
	}
	for some := range slices.Chunk(indexes, killsAtOnce) {
		if err := c.KillTasks(ctx, app, some); err != nil {
			return err
		}
	}
	return nil
}

// signals reports whether the job is to get a signal, and is not to be cancelled.
func (o *options) signals(id slurm.JobID) bool {
	return id.Step != "" || o.signal != 0 && (o.signal != syscall.SIGKILL || o.batch)
}

func (o *options) signalFor(id slurm.JobID) agent.Signal {
	s := agent.Signal{Number: cmp.Or(o.signal, syscall.SIGKILL)}
	switch {
	case o.full:
		s.Children, s.Steps = true, true
	case o.batch || id.Step == "batch":
		s.Script = true
	default:
		s.Steps, s.Step = true, id.Step
	}
	return s
}

// send signals a job, or those tasks of an array that run.
func (o *options) send(ctx context.Context, c *client.Client, id slurm.JobID) error {
	app, err := c.AppID(ctx, id.Number)
	var batch *client.Batch
	if err == nil {
		batch, err = c.Batch(ctx, app)
	}
	if errors.Is(err, apierr.NotFound) || err == nil && !batch.Outline && batch.Launch.Env[slurm.JobVariable] == "" {
		return errNoJob
	} else if err != nil {
		return err
	}
	tasks, _, err := c.Outcomes(ctx, app, batch)
	if err != nil {
		return err
	}
	unsent := errNoJob
	for _, task := range tasks {
		switch {
		case !id.Whole() && !id.Indexes.Has(task.Index), batch.Gang && task.Index > 0:
		case task.State == client.TaskRunning:
			unsent, err = nil, errors.Join(err, agent.SignalIn(ctx, c, task.Start.ID, o.signalFor(id)))
		case task.State == client.TaskWaiting && unsent != nil:
			unsent = errPending
		}
	}
	return cmp.Or(err, unsent)
}
