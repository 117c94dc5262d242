package batch

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxGang keeps the list of hosts, of which every member has a copy, within what a variable can hold.
	maxGang = 1024

	launchesAtOnce = 64
)

// round is one start of a whole gang, and one ask. It holds the rules on which the master and the watcher must agree.
type round struct {
	Number   int `json:"round"`
	Failures int `json:"failures"` // of earlier rounds

	ended       int
	broken      bool // a member has ended badly, so the rest are stopped
	interrupted bool // that was the cluster's doing
	culprit     int  // the rank of the first that did
}

func (r *round) askID() ids.Ask { return ids.Ask(r.Number + 1) }

// end counts the end of a member. The others may well fail for want of one that was taken from them, and be
// heard of first. But once the round is broken, ExitAborted is also how those end that the master stops.
func (r *round) end(rank int, exit status.Exit) {
	r.ended++
	r.interrupted = r.interrupted || exit == status.ExitPreempted || exit == status.ExitAborted && !r.broken
	if exit != status.ExitSuccess && !r.broken {
		r.broken, r.culprit = true, rank
	}
}

// next returns the round that follows one whose members have all ended, if any does.
func (r *round) next(retries int) (_ round, again bool) {
	if r.interrupted {
		return round{Number: r.Number + 1, Failures: r.Failures}, true
	}
	return round{Number: r.Number + 1, Failures: r.Failures + 1}, r.broken && r.Failures < retries
}

// runGang commits only between rounds, and before it asks for the next. So a later attempt hears all of one
// round again, and of no other; to launch or release a container twice changes nothing.
func runGang(ctx context.Context, s session, job *jobFile, r round) error {
	for {
		if err := runRound(ctx, s, job, &r); err != nil {
			return err
		}
		next, again := r.next(job.Retries)
		if !again && r.broken {
			return hopelessError{fmt.Errorf("task %d failed, and its gang with it", r.culprit)}
		} else if !again {
			return nil
		}
		r = next
		if err := commit(ctx, s, r); err != nil {
			return err
		}
	}
}

func runRound(ctx context.Context, s session, job *jobFile, r *round) error {
	ask := job.ask(r.askID())
	ask.Count, ask.Gang = job.Tasks, true
	if err := s.Ask(ctx, ask); err != nil {
		return err
	}
	members, granted := make([]am.Container, job.Tasks), 0
	var launched, released bool
	for r.ended < job.Tasks {
		updates, err := s.Next(ctx)
		if err != nil {
			return err
		}
		for _, update := range updates {
			switch u := update.(type) {
			case am.Unplaceable:
				if err := job.unplaceable(u); err != nil {
					return err
				}
			case am.Granted:
				members[u.Index] = u.Container
				granted++
			case am.Completed:
				r.end(u.Index, u.ExitStatus)
			}
		}
		switch {
		case granted < job.Tasks:
		case r.broken && !released:
			released, err = true, release(ctx, s, members)
		case !r.broken && !launched:
			launched, err = true, launchGang(ctx, s, job, members)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func release(ctx context.Context, s session, members []am.Container) error {
	all := make([]ids.Container, len(members))
	for rank, member := range members {
		all[rank] = member.ID
	}
	return s.Release(ctx, all...)
}

func launchGang(ctx context.Context, s session, job *jobFile, members []am.Container) error {
	nodes := make([]string, len(members))
	for rank, member := range members {
		nodes[rank] = string(member.Node)
	}
	hosts := strings.Join(nodes, ",")
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(launchesAtOnce)
	for rank, member := range members {
		group.Go(func() error {
			own, err := job.instance(rank)
			if err != nil {
				return err
			}
			spec := job.Launch
			if own.Command != nil {
				spec.Command = own.Command
			}
			spec.Env = map[string]string{}
			maps.Copy(spec.Env, job.Launch.Env)
			maps.Copy(spec.Env, own.Env)
			spec.Env["WEFT_GANG_RANK"], spec.Env["WEFT_GANG_SIZE"], spec.Env["WEFT_GANG_HOSTS"] = strconv.Itoa(rank), strconv.Itoa(len(members)), hosts
			return s.Launch(ctx, member.ID, spec)
		})
	}
	return group.Wait()
}
