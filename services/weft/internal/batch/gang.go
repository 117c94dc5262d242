package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxGang keeps the list of hosts, of which every member has a copy, within what a variable can hold.
	maxGang = 1024

	launchesAtOnce = 64
)

// round is one start of a whole gang, and one ask.
type round struct {
	Number   int `json:"round"`
	Failures int `json:"failures"` // of earlier rounds

	ended       int
	broken      bool       // a member has ended badly, so the rest are stopped
	interrupted bool       // that was the cluster's doing
	culprit     int        // the rank of the first that did
	leaving     []ids.Node // that are gone, or are drained with a timeout
	givenUp     error      // set if the cluster will not have a member run again
}

// end counts the end of a member. The others may well fail for want of one that was taken from them, and be
// heard of first: long before, if its node has to expire. But once the round is broken, ExitAborted is also how
// those end that the master stops, so then only news of the node tells the two apart.
func (r *round) end(c am.Completed) {
	r.ended++
	switch c.ExitStatus {
	case status.ExitSuccess:
		return
	case status.ExitPreempted, status.ExitNodeFault:
		r.interrupted = true
	case status.ExitAborted:
		r.interrupted = r.interrupted || !r.broken || slices.Contains(r.leaving, c.Node)
	case status.ExitNodesLost:
		r.givenUp = cmp.Or(r.givenUp, fmt.Errorf("task %d failed, and its gang with it: %s", c.Index, c.Diagnostics))
	default: // its own failure
	}
	if !r.broken {
		r.broken, r.culprit = true, c.Index
	}
}

func (r *round) nodeChanged(n am.NodeChanged) {
	r.leaving = slices.DeleteFunc(r.leaving, func(node ids.Node) bool { return node == n.Node })
	if n.State == status.NodeLost || n.State == status.NodeShutdown || n.Grace != nil {
		r.leaving = append(r.leaving, n.Node)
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
		if r.givenUp != nil {
			return permanentError{r.givenUp}
		}
		next, again := r.next(job.Retries)
		if !again && r.broken {
			return permanentError{fmt.Errorf("task %d failed, and its gang with it", r.culprit)}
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
	ask := job.ask(job.askID(try{r.Number, r.Failures})) // from which the watcher learns the try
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
				r.end(u)
			case am.NodeChanged:
				r.nodeChanged(u)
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

// hosts returns where the members are, in order of rank.
func (p *plan) hosts(members []am.Container) string {
	hosts := make([]string, len(members))
	local := !slices.ContainsFunc(members, func(c am.Container) bool { return !slices.Contains(p.Together, c.Node) })
	for rank, member := range members {
		hosts[rank] = string(member.Node)
		if local {
			hosts[rank] = "localhost"
		}
	}
	return strings.Join(hosts, ",")
}

// nodesOnThisMachine returns the cluster's nodes if they are all here, as those of `weft dev` are.
// Their names are then not those of hosts.
func nodesOnThisMachine(ctx context.Context, c *client.Client) (names []ids.Node, _ error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	here, _ := os.Hostname() // with none, the nodes' names will have to do
	for _, node := range nodes {
		if node.Host != here || here == "" {
			return nil, nil
		}
		names = append(names, node.Name)
	}
	return names, nil
}

func launchGang(ctx context.Context, s session, job *jobFile, members []am.Container) error {
	hosts := job.hosts(members)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(launchesAtOnce)
	for rank, member := range members {
		group.Go(func() error {
			own, err := job.instance(rank)
			if err != nil {
				return err
			}
			spec, err := job.launch(rank)
			if err != nil {
				return err
			}
			if own.Command != nil {
				spec.Command = own.Command
			}
			if own.Outputs != nil {
				spec.Outputs = own.Outputs
			}
			spec.Cwd = cmp.Or(own.Cwd, spec.Cwd)
			spec.Env = map[string]string{}
			maps.Copy(spec.Env, job.Launch.Env)
			maps.Copy(spec.Env, own.Env)
			spec.Env["WEFT_GANG_RANK"], spec.Env["WEFT_GANG_SIZE"], spec.Env["WEFT_GANG_HOSTS"] = strconv.Itoa(rank), strconv.Itoa(len(members)), hosts
			return s.Launch(ctx, member.ID, *spec)
		})
	}
	return group.Wait()
}
