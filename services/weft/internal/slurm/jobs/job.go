// Package jobs reads a cluster's history as Slurm's jobs, each with its state. It is what squeue, sacct and scontrol share.
//
// An application that sbatch or srun did not submit is shown as one job, whatever containers it has.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// MinAge is for how long squeue and scontrol show a job that has ended.
const MinAge = 10 * time.Minute

// ClusterName is what the commands call the one cluster that they know.
const ClusterName = "weft"

// ErrUnknown is for a job that never was, or that ended more than [MinAge] ago.
const ErrUnknown = layout.Verbatim("slurm_load_jobs error: Invalid job id specified")

// reportGCPercent makes collections rare. Most of what a command allocates here is live until it exits, a moment later.
const reportGCPercent = 1000

// Job is an application. The fields of its [slurm.Summary] that the query did not ask for are empty.
type Job struct {
	slurm.Summary
	App   *history.Outline
	Slurm bool // its containers are the tasks of an array, or the nodes of one job

	throttled bool // it is an array that runs as many tasks as it may
}

// Query chooses jobs. A list that is empty chooses all.
type Query struct {
	IDs                                []slurm.JobID
	Users, Names, Partitions, Accounts []string
	Nodes                              []string // it runs, or ran, on one of these

	Live      bool      // it has not ended
	LiveSince time.Time // it has not ended, or ended then or later

	Texts     bool // the comment, the command and the paths are wanted
	EachTask  bool // the tasks of an array that have not started get a record each
	EveryRun  bool // a job that was started again has a record for each start
	WithCause bool // pending records get their reasons
}

// Find returns the records that a query chooses, in the order of their ids.
func Find(ctx context.Context, c *client.Client, q Query) ([]Record, error) {
	debug.SetGCPercent(reportGCPercent)
	apps, err := c.OutlineHistory(ctx, q.outline())
	if err != nil {
		return nil, withRemedy(err)
	}
	named := map[int32][]slurm.JobID{}
	for _, id := range q.IDs {
		named[id.Number] = append(named[id.Number], id)
	}
	all, records := make([]Job, len(apps)), make([]Record, 0, len(apps))
	for i := range apps {
		job := &all[i]
		job.read(&apps[i])
		if !among(q.Users, string(job.App.User)) || !among(q.Names, job.Name) || !among(q.Partitions, job.Partition) || !among(q.Accounts, job.Account) {
			continue
		}
		if err := job.readArray(ctx, c); err != nil {
			return nil, err
		}
		first := len(records)
		records = job.appendRecords(records, &q, tasksNamed(named[job.App.ID.Number]))
		records = records[:first+len(slices.DeleteFunc(records[first:], func(r Record) bool { return !q.chooses(&r) }))]
	}
	if q.WithCause {
		err = explain(ctx, c, apps, records)
	}
	return records, err
}

// withRemedy says what to do about a history writer that runs, but whose credentials give it no right to take the request.
func withRemedy(err error) error {
	if !errors.Is(err, apierr.Unavailable) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w\nif they are, and the cluster was upgraded, its admin must run `weft creds rotate services`, and then the same with --finish", err)
}

// outline returns as much of the query as the cluster can apply.
func (q *Query) outline() history.OutlineQuery {
	o := history.OutlineQuery{Live: q.Live, LiveSince: q.LiveSince, DetailedType: slurm.AppType}
	for _, id := range q.IDs {
		o.Numbers = append(o.Numbers, id.Number)
	}
	if len(q.Users) == 1 {
		o.User = ids.User(q.Users[0])
	}
	if len(q.Names) == 1 {
		o.Name = q.Names[0]
	}
	if !q.Texts {
		o.TagPrefixes = []string{"size=", "array=", "partition=", "account="}
	}
	return o
}

func (q *Query) chooses(r *Record) bool {
	switch {
	case r.State.Ended() && (q.Live || r.End.Before(q.LiveSince)):
		return false
	case len(q.Nodes) > 0:
		return slices.ContainsFunc(r.Containers, func(c history.ContainerOutline) bool { return among(q.Nodes, string(c.Node)) })
	}
	return true
}

func among(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }

// tasksNamed returns a test for the indexes that some ids of one job name, or nil if they name it whole.
func tasksNamed(named []slurm.JobID) func(index int) bool {
	if len(named) == 0 || slices.ContainsFunc(named, slurm.JobID.Whole) {
		return nil
	}
	return func(index int) bool {
		return slices.ContainsFunc(named, func(id slurm.JobID) bool { return id.Indexes.Has(index) })
	}
}

func (j *Job) read(app *history.Outline) {
	j.App, j.Slurm = app, app.Type == slurm.AppType
	if j.Slurm {
		j.Summary = slurm.SummaryOf(app.Name, app.Tags)
	} else {
		j.Summary = slurm.SummaryOf(app.Name, nil)
	}
	j.Partition = cmp.Or(j.Partition, slurm.DefaultPartition)
	j.Account = cmp.Or(j.Account, app.Queue[strings.LastIndexByte(app.Queue, '.')+1:])
}

// readArray fetches indexes that did not fit a tag. For a user who may not see them, the array is one job.
func (j *Job) readArray(ctx context.Context, c *client.Client) error {
	if !j.ArrayOmitted {
		return nil
	}
	batch, err := c.Batch(ctx, j.App.ID)
	if errors.Is(err, apierr.Forbidden) || errors.Is(err, apierr.NotFound) {
		j.Slurm, j.ArrayOmitted = false, false
		return nil
	} else if err != nil {
		return err
	}
	indexes := make([]int, batch.Len())
	for place := range indexes {
		indexes[place] = batch.Index(place)
	}
	j.Array = slurm.ArrayOf(indexes)
	j.Array.MaxRunning = batch.MaxRunning
	return nil
}
