// Package pipeline reads batches that depend on each other, and decides what a rerun of them must run.
//
// A run is one batch. A stage is a batch together with its reruns, and each of its tasks stands as it does in the
// newest run that has it. The package keeps nothing: all is read from the cluster, each time.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

type run struct {
	id     ids.App // zero for one that is only planned
	job    *batch.Job
	before *run // the one that it reruns
	stage  *stage

	// These are set by readOutcomes.
	start  *history.ApplicationStartData
	finish *history.ApplicationFinishData
	tasks  []client.Outcome

	after []link // set by readStage

	barred map[int]bool // what doomed has found of its waiting tasks, since each diamond upstream doubles the paths to one
}

// link is a dependency of a run.
type link struct {
	client.Dependency
	run *run // nil if it is on no batch that this user can read
}

type stage struct {
	runs       []*run    // the first, and then its owner's reruns, oldest first
	head       *run      // the newest
	dependents []ids.App // the owner's applications that wait for any of the runs
	foreign    []ids.App // those of other users
	read       bool      // by readStage
}

// find returns the run that has the task with an index, which is this one or one that it reruns, and the task's place there.
func (r *run) find(index int) (owner *run, place int) {
	for ; r != nil; r = r.before {
		if place, found := r.job.Place(index); found {
			return r, place
		}
	}
	return nil, 0
}

// indexes returns those of its own tasks and of all that it inherits, in order.
func (r *run) indexes() (all []int) {
	for ; r != nil; r = r.before {
		for place := range r.job.Len() {
			all = append(all, r.job.Index(place))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// task returns the task with an index, which must be one of indexes.
func (r *run) task(index int) client.Task {
	owner, place := r.find(index)
	task := owner.job.Task(place)
	task.Index = &index
	return task
}

func (r *run) list() (tasks []client.Task) {
	for _, index := range r.indexes() {
		tasks = append(tasks, r.task(index))
	}
	return tasks
}

// checkWhole refuses a run of which only a part of the list is known.
func (r *run) checkWhole() error {
	for r.before != nil {
		r = r.before
	}
	if r.job.RerunOf != (ids.App{}) {
		return fmt.Errorf("%s reruns %s, whose files have expired or been removed, so its other tasks are not known", r.id, r.job.RerunOf)
	}
	return nil
}

// reader reads each application once.
type reader struct {
	client *client.Client
	runs   map[ids.App]*run
}

func newReader(c *client.Client) *reader { return &reader{client: c, runs: map[ids.App]*run{}} }

// run reads a batch, and those that it reruns as far back as they are kept.
func (rd *reader) run(ctx context.Context, id ids.App) (*run, error) {
	if known := rd.runs[id]; known != nil {
		return known, nil
	}
	job, err := batch.Load(ctx, rd.client, id)
	if err != nil {
		return nil, err
	}
	r := &run{id: id, job: job}
	if job.RerunOf != (ids.App{}) {
		r.before, err = rd.run(ctx, job.RerunOf)
		if err != nil && !unreadable(err) {
			return nil, err
		}
	}
	rd.runs[id] = r
	return r, nil
}

// stage finds the reruns of a run's first batch that a user has made, and what depends on any of them.
func (rd *reader) stage(ctx context.Context, r *run, user ids.User) (*stage, error) {
	first := r
	for first.before != nil {
		first = first.before
	}
	if first.stage != nil {
		r.stage = first.stage
		return r.stage, nil
	}
	s := &stage{runs: []*run{first}}
	waiting := map[ids.App]ids.User{}
	for i := 0; i < len(s.runs); i++ {
		dependents, err := rd.dependents(ctx, s.runs[i])
		if err != nil {
			return nil, err
		}
		for _, d := range dependents {
			if d.RerunOf != s.runs[i].id {
				waiting[d.ID] = d.User
			} else if d.User == user || rd.runs[d.ID] != nil {
				again, err := rd.run(ctx, d.ID)
				if err == nil {
					s.runs = append(s.runs, again)
				} else if !unreadable(err) {
					return nil, err
				}
			}
		}
	}
	slices.SortFunc(s.runs, func(a, b *run) int { return compareApps(a.id, b.id) })
	for _, member := range s.runs {
		member.stage, s.head = s, member
		delete(waiting, member.id)
	}
	for _, id := range slices.SortedFunc(maps.Keys(waiting), compareApps) {
		if waiting[id] == user {
			s.dependents = append(s.dependents, id)
		} else {
			s.foreign = append(s.foreign, id)
		}
	}
	r.stage = s
	return s, nil
}

// dependents does not wait for long about a batch of the first release, whose cluster may be of that release too, and
// would never answer. The submission then says that it is too old.
func (rd *reader) dependents(ctx context.Context, r *run) ([]client.Dependent, error) {
	if !r.job.Unlinked {
		return rd.client.Dependents(ctx, r.id)
	}
	brief, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	found, err := rd.client.Dependents(brief, r.id)
	if brief.Err() != nil {
		return nil, ctx.Err()
	}
	return found, err
}

// readOutcomes reads how the tasks of a run stand, and of those that it reruns.
func (rd *reader) readOutcomes(ctx context.Context, r *run) error {
	for ; r != nil && r.start == nil; r = r.before {
		tasks, data, err := rd.client.Outcomes(ctx, r.id, &r.job.Batch)
		if err != nil {
			return fmt.Errorf("%s: %w", r.id, err)
		} else if data.Start == nil {
			return fmt.Errorf("history has no record of %s, so what became of its tasks is not known", r.id)
		}
		r.tasks, r.start, r.finish, r.barred = tasks, data.Start, data.Finish, map[int]bool{}
	}
	return nil
}

func unreadable(err error) bool {
	return errors.Is(err, batch.ErrNoList) || errors.Is(err, apierr.Forbidden)
}

func compareApps(a, b ids.App) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Number, b.Number))
}
