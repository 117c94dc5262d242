package batchmaster

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tries"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// MPICommand is the command of the weft binary that runs a program as one rank of an MPI job.
const MPICommand = "mpi-rank"

// round is one start of a whole gang, and one ask.
type round struct {
	ended       int
	broken      bool       // a member has ended badly, so the rest are stopped
	interrupted bool       // that was the cluster's doing
	culprit     int        // the rank of the first that did
	leaving     []ids.Node // that are gone, or are drained with a timeout
	givenUp     *Update    // set if the cluster will not have a member run again
}

// end counts the end of a member. The others may well fail for want of one that was taken from them, and be
// heard of first: long before, if its node has to expire. But once the round is broken, ExitAborted is also how
// those end that the master stops, so then only the diagnostics or news of the node tell the two apart.
func (r *round) end(u Update) {
	r.ended++
	switch u.Exit {
	case status.ExitSuccess:
		return
	case status.ExitPreempted, status.ExitNodeFault, status.ExitRequeued:
		r.interrupted = true
	case status.ExitAborted:
		r.interrupted = r.interrupted || !r.broken || check.Lost(u.Exit, u.Text) || slices.Contains(r.leaving, u.Node)
	case status.ExitNodesLost:
		if r.givenUp == nil {
			r.givenUp = new(u)
		}
	default: // its own failure
	}
	if !r.broken {
		r.broken, r.culprit = true, u.Index
	}
}

func (r *round) nodeChanged(u Update) {
	r.leaving = slices.DeleteFunc(r.leaving, func(node ids.Node) bool { return node == u.Node })
	if u.Kind == NodeLeaving {
		r.leaving = append(r.leaving, u.Node)
	}
}

// gangAsk names the ask of the present round. A watcher learns the try from it.
func (p *Plan) gangAsk() ids.Ask { return p.retries.Ask(tries.Try{Task: p.Round, Number: p.Failures}) }

// reviewGang plans a commit only between rounds, and before the next is asked for. So the updates are all those
// of one round, and of no other.
func (p *Plan) reviewGang(view View) {
	if !view.Asked(p.gangAsk()) {
		p.askGang = true
		return
	}
	var r round
	for u := range view.Updates {
		switch u.Kind {
		case Granted:
			p.members = append(p.members, u)
		case Completed:
			r.end(u)
		case Unplaceable:
			p.unplaceable(u)
		case NodeLeaving, NodeStaying:
			r.nodeChanged(u)
		default:
		}
	}
	if p.Verdict != nil || len(p.members) < p.count() {
		return
	} else if r.ended == p.count() {
		p.endRound(&r)
		return
	}
	slices.SortFunc(p.members, func(a, b Update) int { return a.Index - b.Index })
	awaited := p.members[0].Awaited && view.Phase(p.members[0].Container) != state.PhaseEnded
	for rank, member := range p.members {
		if phase := view.Phase(member.Container); r.broken && phase < state.PhaseStopping {
			p.releases = append(p.releases, member.Container)
		} else if phase == state.PhaseGranted && (rank == 0 || !awaited) {
			p.idle = append(p.idle, rank)
		}
	}
}

func (p *Plan) endRound(r *round) {
	switch {
	case r.givenUp != nil:
		p.fail("task %d failed, so its whole gang failed: %s", r.givenUp.Index, r.givenUp.Text)
	case r.interrupted && p.restarts():
		p.Round, p.commit = p.Round+1, true
	case !r.broken:
		p.succeed()
	case p.Failures < int(p.retries):
		p.Round, p.Failures, p.commit = p.Round+1, p.Failures+1, true
	default:
		p.fail("task %d failed, so its whole gang failed", r.culprit)
	}
}

// hosts returns where the members are, in order of rank.
func (p *Plan) hosts() string {
	hosts := make([]string, len(p.members))
	local := !slices.ContainsFunc(p.members, func(m Update) bool { return !slices.Contains(p.batch.GetLocalNodes(), string(m.Node)) })
	for rank, member := range p.members {
		hosts[rank] = string(member.Node)
		if local {
			hosts[rank] = "localhost"
		}
	}
	return strings.Join(hosts, ",")
}

// launchMembers adds as many launches to a step as fit.
func (s *stepper) launchMembers() error {
	hosts, size := s.hosts(), strconv.Itoa(len(s.members))
	first, _, _ := strings.Cut(hosts, ",")
	for _, rank := range s.idle {
		if s.full() {
			break
		}
		task, own, err := s.expand(rank, len(s.members)-rank)
		if err != nil {
			return err
		}
		l := s.launchFor(task, own)
		if own.Command != nil {
			l.Command = own.GetCommand()
		}
		if s.batch.GetMpi() {
			l.NodeBinary, l.Command = new(true), slices.Concat([]string{MPICommand}, l.GetCommand())
		}
		if rank > 0 {
			l.Attached = nil
		}
		if own.Outputs != nil {
			l.Outputs = own.GetOutputs()
		}
		if own.Cwd != nil {
			l.Cwd = own.Cwd
		}
		// For PyTorch, which takes LOCAL_RANK for a GPU's number. Each member sees only its own. The node adds MASTER_PORT.
		l.Env = map[string]string{"RANK": strconv.Itoa(rank), "WORLD_SIZE": size, "LOCAL_RANK": "0", "MASTER_ADDR": first}
		maps.Copy(l.Env, s.batch.GetLaunch().GetEnv())
		maps.Copy(l.Env, own.GetEnv())
		l.Env["WEFT_GANG_RANK"], l.Env["WEFT_GANG_SIZE"], l.Env["WEFT_GANG_HOSTS"] = strconv.Itoa(rank), size, hosts
		if err := check.Launch(l); err != nil {
			return check.UnderTask(rank, err)
		}
		s.step.Launches = append(s.step.Launches, Launch{s.members[rank].Container, l})
		s.bytes += proto.Size(l)
	}
	return nil
}

// Launch starts a member of a gang.
type Launch struct {
	Container ids.Container
	Launch    *weftv1.Launch
}
