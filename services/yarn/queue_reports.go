package yarn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/capacity"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/resource"
)

// queueTree is the cluster's queues at one moment, on the nodes with no partition.
type queueTree struct {
	cluster  *weftv1.Resources
	children map[string][]*weftv1.Queue
	maxApps  map[string]int32
	shares   map[string]capacity.Shares
	apps     map[string][]*weftv1.Application // in each queue and beneath it
}

func (s *Service) queueReport(ctx context.Context, u user, r *hadooppb.QueueRequest) (proto.Message, error) {
	var list weftv1.ListQueuesReply
	if err := u.Call(ctx, "queue-list", &weftv1.ListQueuesRequest{}, &list); err != nil {
		return nil, err
	}
	queues := list.GetQueues()
	named := slices.DeleteFunc(slices.Clone(queues), func(q *weftv1.Queue) bool {
		return q.GetName() != r.GetName() && q.GetName() != "root."+r.GetName()
	})
	if len(named) == 0 {
		named = slices.DeleteFunc(slices.Clone(queues), func(q *weftv1.Queue) bool { return capacity.ShortName(q.GetName()) != r.GetName() })
		if len(named) > 1 {
			return nil, ipc.Throw(ipc.Failed, "%.80q may be %s or %s; give the queue's full name", r.GetName(), named[0].GetName(), named[1].GetName())
		}
	}
	if len(named) == 0 {
		return &hadooppb.QueueReply{}, nil
	}
	apps, err := u.listApps(ctx)
	if err != nil {
		return nil, err
	}
	var applied weftv1.QueueConfigReply
	if err := u.Call(ctx, "queue-config", &weftv1.QueueConfigRequest{}, &applied); err != nil {
		return nil, err
	}
	tree, depth := newQueueTree(queues, apps), 0
	tree.noteLimits("root", applied.GetConfig().GetRoot())
	if r.GetWithChildren() {
		depth = 1
	}
	if r.GetWithChildren() && r.GetRecursive() {
		depth = math.MaxInt
	}
	report := tree.describe(named[0], depth)
	for _, app := range tree.apps[named[0].GetName()] {
		if r.GetWithApps() && app.GetFinishedAt() == nil {
			report.Apps = append(report.Apps, s.describe(app))
		}
	}
	return &hadooppb.QueueReply{Report: report}, nil
}

func newQueueTree(queues []*weftv1.Queue, apps []*weftv1.Application) queueTree {
	t := queueTree{maxApps: map[string]int32{}, cluster: queues[0].GetMax(), children: map[string][]*weftv1.Queue{}, apps: map[string][]*weftv1.Application{}}
	var sizes []capacity.Queue
	for _, q := range queues {
		parent := capacity.Parent(q.GetName())
		t.children[parent] = append(t.children[parent], q)
		sizes = append(sizes, capacity.Queue{
			Name: q.GetName(), Weight: q.GetWeight(), Min: resource.FromProto(q.GetMin()), Max: resource.FromProto(q.GetMax()), Used: resource.FromProto(q.GetUsed()),
		})
	}
	t.shares = capacity.Of(sizes)
	for _, app := range apps {
		for queue := app.GetQueue(); queue != ""; queue = capacity.Parent(queue) {
			t.apps[queue] = append(t.apps[queue], app)
		}
	}
	return t
}

func (t queueTree) noteLimits(name string, spec *weftv1.QueueSpec) {
	t.maxApps[name] = spec.GetMaxApps()
	for _, child := range spec.GetQueues() {
		t.noteLimits(name+"."+child.GetName(), child)
	}
}

func (t queueTree) describe(q *weftv1.Queue, depth int) *hadooppb.QueueReply_Report {
	shares := t.shares[q.GetName()]
	report := &hadooppb.QueueReply_Report{
		Name: new(capacity.ShortName(q.GetName())), Path: &q.Name, State: hadooppb.QueueReply_RUNNING.Enum(), Weight: new(float32(q.GetWeight())),
		Capacity: new(float32(shares.Capacity)), MaxCapacity: new(float32(shares.Max)), UsedCapacity: new(float32(shares.Used)),
		MaxApps: new(cmp.Or(t.maxApps[q.GetName()], math.MaxInt32)), Statistics: t.statistics(q),
	}
	if q.GetDraining() {
		report.State = hadooppb.QueueReply_DRAINING.Enum()
	}
	if depth > 0 {
		for _, child := range t.children[q.GetName()] {
			report.Children = append(report.Children, t.describe(child, depth-1))
		}
	}
	return report
}

// statistics takes what is left of a queue's capacity for available, as YARN does, so that `yarn top` can add queues up.
// Of ended applications it counts those that the scheduler remembers.
func (t queueTree) statistics(q *weftv1.Queue) *hadooppb.QueueReply_Statistics {
	in, users := map[weftv1.AppState_Value]int64{}, map[string]bool{}
	var containers int64
	for _, app := range t.apps[q.GetName()] {
		in[app.GetState()]++
		containers += int64(usage(app).GetContainers())
		if app.GetFinishedAt() == nil {
			users[app.GetUser()] = true
		}
	}
	share := t.shares[q.GetName()].AbsoluteCapacity
	vcores := func(r *weftv1.Resources) *int64 { return new(int64(wire.Resource(r).GetVcores())) }
	return &hadooppb.QueueReply_Statistics{
		SubmittedApps: new(int64(len(t.apps[q.GetName()]))), RunningApps: new(in[weftv1.AppState_RUNNING]), PendingApps: new(in[weftv1.AppState_ACCEPTED]),
		FinishedApps: new(in[weftv1.AppState_FINISHED]), KilledApps: new(in[weftv1.AppState_KILLED]), FailedApps: new(in[weftv1.AppState_FAILED]),
		ActiveUsers: new(int64(len(users))), Containers: &containers, PendingContainers: new(q.GetPendingContainers()),
		AvailableMib:    new(max(int64(share*float64(t.cluster.GetMemoryMib()))-q.GetUsed().GetMemoryMib(), 0)),
		AvailableVcores: new(int64(max(share*t.cluster.GetVcores()-q.GetUsed().GetVcores(), 0))),
		UsedMib:         new(q.GetUsed().GetMemoryMib()), PendingMib: new(q.GetPending().GetMemoryMib()), ReservedMib: new(q.GetReserved().GetMemoryMib()),
		UsedVcores: vcores(q.GetUsed()), PendingVcores: vcores(q.GetPending()), ReservedVcores: vcores(q.GetReserved()),
	}
}
