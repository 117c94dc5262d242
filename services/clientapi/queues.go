package clientapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) applyQueues(ctx context.Context, user ids.User, r *weftv1.ApplyQueuesRequest) (proto.Message, error) {
	if err := check.Queues(r.GetConfig()); err != nil {
		return nil, check.Under("config", err)
	}
	command := &journalpb.ApplyQueues{Caller: s.caller(user), Config: r.GetConfig()}
	err := s.read(ctx, func(st *state.State) error {
		command.Version = st.ConfigVersion
		return nil
	})
	if err == nil {
		_, err = s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: command}})
	}
	return nil, err
}

func (s *Service) queueConfig(ctx context.Context, user ids.User, _ *weftv1.QueueConfigRequest) (proto.Message, error) {
	reply := new(weftv1.QueueConfigReply)
	err := s.read(ctx, func(st *state.State) error {
		reply.Config = proto.CloneOf(st.Config)
		return nil
	})
	if err == nil && !s.caller(user).GetAdmin() {
		reply.Config.Groups, reply.Config.Placement = nil, nil
		dropLists(reply.GetConfig().GetRoot())
	}
	return reply, err
}

func dropLists(q *weftv1.QueueSpec) {
	q.Submit, q.Admin = nil, nil
	for _, child := range q.GetQueues() {
		dropLists(child)
	}
}

func (s *Service) listQueues(ctx context.Context, _ ids.User, r *weftv1.ListQueuesRequest) (proto.Message, error) {
	reply := new(weftv1.ListQueuesReply)
	return reply, s.read(ctx, func(st *state.State) error {
		p, names := st.Partition(r.GetPartition()), st.Resources
		if p == nil {
			return apierr.New(apierr.NotFound, "partition", "no node has ever been in the partition %.80q", r.GetPartition())
		}
		minimums, waiting, now, room := queues.Minimums(st, p), demands(st, p), engineNow(st), fullPage
		shares := queues.FairShares(st, now, p)
		for q := range st.Root.All() {
			u := q.Usage(p)
			report := &weftv1.Queue{
				Name: q.Path, Leaf: q.Leaf(), Weight: queues.Weight(q), Draining: q.Draining, Apps: q.Apps, AdmittedApps: q.Admitted,
				Min: names.Proto(minimums[q]), Max: names.Proto(queues.LimitsOf(st, q, p).Reach),
				Used: names.Proto(u.Used), Masters: names.Proto(u.Masters), Reserved: names.Proto(u.Reserved), Opportunistic: names.Proto(u.Opportunistic),
				Pending: names.Proto(waiting[q].size), PendingContainers: waiting[q].containers,
				FairShare: names.Proto(shares[q].Amount), Owed: names.Proto(shares[q].Owed),
			}
			if q.Parent.HalfLife() > 0 {
				report.PastUse = new(queues.PastUse(st, now, q, p))
			}
			if r.GetUsers() {
				room = addUsers(report, queueUsers(st, now, q, p), room)
			}
			reply.Queues = append(reply.Queues, report)
		}
		for _, named := range st.Partitions[1:] {
			reply.Partitions = append(reply.Partitions, named.Name)
		}
		return nil
	})
}

// addUsers gives a report as many users as fit in some bytes, and returns how many of those are left.
func addUsers(report *weftv1.Queue, users []*weftv1.QueueUser, room int) int {
	fit := 0
	for ; fit < len(users) && room > 0; fit++ {
		room -= proto.Size(users[fit])
	}
	report.Users, report.OmittedUsers = users[:fit], int32(len(users)-fit)
	return room
}

func queueUsers(st *state.State, now time.Duration, q *state.Queue, p *state.Partition) (users []*weftv1.QueueUser) {
	shares := queues.UserShares(st, now, q, p)
	for _, m := range q.Members {
		used := m.Usage(p).Used
		user := &weftv1.QueueUser{Name: string(m.User), Apps: int32(len(m.Apps)), Used: st.Resources.Proto(used), Use: min(used.Share(p.Capacity), 1)}
		if share, live := shares[m]; live && queues.ByUsers(q) {
			user.Share = new(share)
		}
		if q.HalfLife() > 0 {
			user.PastUse = new(queues.UserPastUse(st, now, q, m, p))
		}
		if user.GetApps() > 0 || user.GetPastUse() > 0 {
			users = append(users, user)
		}
	}
	slices.SortFunc(users, func(a, b *weftv1.QueueUser) int {
		return cmp.Or(cmp.Compare(b.GetUse(), a.GetUse()), cmp.Compare(b.GetPastUse(), a.GetPastUse()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return users
}

// demand is what asks wait for.
type demand struct {
	size       state.Vector
	containers int64
}

func (d demand) plus(other demand) demand {
	return demand{d.size.Plus(other.size).Min(queues.NoLimit), d.containers + other.containers}
}

// demands sums the asks that name a partition, for each queue with those beneath it.
func demands(st *state.State, p *state.Partition) map[*state.Queue]demand {
	sums := map[*state.Queue]demand{}
	for app := range st.Apps.All() {
		var own demand
		for _, ask := range app.Asks {
			if ask.Placement.GetPartition() == p.Name {
				own = own.plus(demand{ask.Size.Times(int(ask.Outstanding())), int64(ask.Outstanding())})
			}
		}
		for q := app.Queue; q != nil && own.containers > 0; q = q.Parent {
			sums[q] = sums[q].plus(own)
		}
	}
	return sums
}
