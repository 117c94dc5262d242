package yarn

import (
	"context"

	"github.com/weftrm/weft/services/internal/model/capacity"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/client"
)

// scheduler shows the queues as those of a Capacity Scheduler, which is what most tools read.
func scheduler(ctx context.Context, r *gate.Request) (any, error) {
	queues, err := r.Cluster.Queues(ctx, "")
	if err != nil {
		return nil, err
	}
	children, sizes := map[string][]client.Queue{}, []capacity.Queue{}
	for _, q := range queues {
		parent := capacity.Parent(q.Name)
		children[parent] = append(children[parent], q)
		sizes = append(sizes, capacity.Queue{Name: q.Name, Weight: q.Weight, Min: q.Min, Max: q.Max, Used: q.Used})
	}
	root := tree{children, capacity.Of(sizes)}.describe(queues[0])
	root["type"], root["maxCapacity"] = "capacityScheduler", 100
	return object{"scheduler": object{"schedulerInfo": root}}, nil
}

type tree struct {
	children map[string][]client.Queue
	shares   map[string]capacity.Shares
}

func (t tree) describe(q client.Queue) object {
	shares := t.shares[q.Name]
	percent := func(share float64) float32 { return float32(100 * share) }
	info := object{
		"queueName": capacity.ShortName(q.Name), "queuePath": q.Name, "state": "RUNNING", "weight": q.Weight, "numApplications": q.Apps,
		"capacity": percent(shares.Capacity), "usedCapacity": percent(shares.Used), "maxCapacity": percent(shares.Max),
		"absoluteCapacity": percent(shares.AbsoluteCapacity), "absoluteUsedCapacity": percent(shares.AbsoluteUsed), "absoluteMaxCapacity": percent(shares.AbsoluteMax),
		"resourcesUsed": whole(q.Used), "pendingContainers": q.PendingContainers,
	}
	if q.Draining {
		info["state"] = "DRAINING"
	}
	if q.Leaf {
		info["type"], info["usedAMResource"] = "capacitySchedulerLeafQueueInfo", whole(q.Masters)
		info["numActiveApplications"], info["numPendingApplications"] = q.AdmittedApps, q.Apps-q.AdmittedApps
		return info
	}
	children := []object{}
	for _, child := range t.children[q.Name] {
		children = append(children, t.describe(child))
	}
	info["queues"] = object{"queue": children}
	return info
}
