package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxQuestions bounds what one command costs the scheduler. Jobs of further shapes are said to wait for their turn.
	maxQuestions = 16
	// A report does not wait out a scheduler that is away. Its pending jobs then have no reason.
	patience = time.Second

	noRoom  = "Resources"
	notNext = "Priority"
)

// reasons has Slurm's nearest word for each of the scheduler's causes. For any other, a job is about to start.
var reasons = map[status.Wait]string{
	status.WaitNoNodes: "ReqNodeNotAvail", status.WaitTooLarge: "PartitionConfig", status.WaitMaintenance: "ReqNodeNotAvail, Reserved for maintenance",
	status.WaitNoRoom: noRoom, status.WaitReserved: noRoom, status.WaitPreempting: noRoom, status.WaitQueued: noRoom, status.WaitLocality: noRoom,
	status.WaitQueueMax: "AssocGrpResourceLimit", status.WaitMastersMax: "AssocGrpResourceLimit", status.WaitUserMax: "QOSResourceLimit",
	status.WaitMaxApps: "AssocMaxJobsLimit", status.WaitJournalFull: "SystemFailure",
	status.WaitBeginTime: "BeginTime", status.WaitDependency: "Dependency",
}

// shape is what jobs have in common that wait for the same reason, so that the scheduler is asked only about the first.
type shape struct {
	user             ids.User
	queue, partition string
	nodes, cpus      int
	gpus             int64
	memory           resource.Memory
	limit            time.Duration
	own              int32 // the number of an application of which too little is known to compare it
}

func shapeOf(r *Record) shape {
	s := shape{r.App.User, r.App.Queue, r.Partition, r.Nodes, r.Tasks * r.CPUsPerTask, r.Gres[resource.GPU], r.Memory, r.TimeLimit, 0}
	if !r.Slurm || r.waitsForEach() {
		s.own = r.App.ID.Number
	}
	return s
}

// explain gives each pending record its reason.
func explain(ctx context.Context, c *client.Client, apps []history.Outline, records []Record) error {
	live, err := liveUpstreams(ctx, c, apps, records)
	if err != nil {
		return err
	}
	var groups [][]*Record
	now, places := time.Now(), map[shape]int{}
	for i := range records {
		switch r := &records[i]; {
		case r.State != Pending:
		case slices.ContainsFunc(r.App.Dependencies, func(d history.Dependency) bool { return d.Kind != status.AfterEach && live[d.App.Number] }):
			r.Reason = "Dependency"
		case r.Begin.After(now):
			r.Reason, r.Expected = "BeginTime", r.Begin
		case r.throttled:
			r.Reason = "JobArrayTaskLimit"
		default:
			s := shapeOf(r)
			if _, known := places[s]; !known {
				places[s], groups = len(groups), append(groups, nil)
			}
			r.Reason, groups[places[s]] = notNext, append(groups[places[s]], r)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var questions errgroup.Group
	for _, group := range groups[:min(len(groups), maxQuestions)] {
		questions.Go(func() error { return askScheduler(ctx, c, group) })
	}
	return questions.Wait()
}

func askScheduler(ctx context.Context, c *client.Client, group []*Record) error {
	first, reason := group[0], ""
	why, err := c.Why(ctx, first.App.ID)
	if err != nil && ctx.Err() == nil && !errors.Is(err, apierr.NotFound) && !errors.Is(err, apierr.Unavailable) {
		return err
	} else if err == nil && len(why.Waits) > 0 {
		reason, first.Expected = reasons[why.Waits[0].Cause], why.Waits[0].LatestStart
	}
	for _, r := range group {
		if r.Job == first.Job || reason != noRoom && reason != "" {
			r.Reason = reason
		}
	}
	return nil
}

// liveUpstreams tells, for each application that a pending record depends on, whether it has yet to end.
func liveUpstreams(ctx context.Context, c *client.Client, apps []history.Outline, records []Record) (map[int32]bool, error) {
	live := map[int32]bool{}
	for i := range records {
		if records[i].State == Pending {
			for _, d := range records[i].App.Dependencies {
				live[d.App.Number] = true
			}
		}
	}
	known := map[int32]bool{}
	for i := range apps {
		if number := apps[i].ID.Number; live[number] {
			live[number], known[number] = apps[i].FinalStatus == status.Undefined, true
		}
	}
	var others []int32
	for number := range live {
		if !known[number] {
			live[number], others = false, append(others, number)
		}
	}
	for some := range slices.Chunk(others, 100_000) {
		found, err := c.OutlineHistory(ctx, history.OutlineQuery{Numbers: some, Live: true})
		if err != nil {
			return nil, err
		}
		for i := range found {
			live[found[i].ID.Number] = true
		}
	}
	return live, nil
}
