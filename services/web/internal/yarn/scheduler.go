package yarn

import (
	"context"
	"strings"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

// scheduler shows the queues as those of a Capacity Scheduler, which is what most tools read.
func scheduler(ctx context.Context, r *gate.Request) (any, error) {
	queues, err := r.Cluster.Queues(ctx, "")
	if err != nil {
		return nil, err
	}
	t := tree{cluster: queues[0].Max, children: map[string][]client.Queue{}}
	for _, q := range queues[1:] {
		parent := q.Name[:strings.LastIndex(q.Name, ".")]
		t.children[parent] = append(t.children[parent], q)
	}
	root := t.describe(queues[0], 1, 1, 1)
	root["type"], root["maxCapacity"] = "capacityScheduler", 100
	return object{"scheduler": object{"schedulerInfo": root}}, nil
}

type tree struct {
	cluster  resource.Size
	children map[string][]client.Queue
}

// share returns the larger of a size's shares of the cluster's memory and cores.
func (t tree) share(s resource.Size) float64 {
	return max(ratio(float64(s.Memory), float64(t.cluster.Memory)), ratio(float64(s.VCores), float64(t.cluster.VCores)))
}

func ratio(part, all float64) float64 {
	if all == 0 {
		return 0
	}
	return part / all
}

// describe takes shares of the cluster: the queue's capacity, and its parent's capacity and maximum.
func (t tree) describe(q client.Queue, capacity, parentCapacity, parentMax float64) object {
	used, most := t.share(q.Used), t.share(q.Max)
	percent := func(part, all float64) float32 { return float32(100 * ratio(part, all)) }
	info := object{
		"queueName": lastPart(q.Name), "queuePath": q.Name, "state": "RUNNING", "weight": q.Weight, "numApplications": q.Apps,
		"capacity": percent(capacity, parentCapacity), "usedCapacity": percent(used, capacity), "maxCapacity": percent(most, parentMax),
		"absoluteCapacity": percent(capacity, 1), "absoluteUsedCapacity": percent(used, 1), "absoluteMaxCapacity": percent(most, 1),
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
	for i, share := range t.capacities(t.children[q.Name], capacity) {
		children = append(children, t.describe(t.children[q.Name][i], share, capacity, most))
	}
	info["queues"] = object{"queue": children}
	return info
}

// capacities gives each queue its minimum, and those with none the rest by weight. Every queue of YARN's has
// a capacity, and tools divide by it.
func (t tree) capacities(queues []client.Queue, parent float64) []float64 {
	shares, rest, weights := make([]float64, len(queues)), parent, 0.0
	for i, q := range queues {
		shares[i] = t.share(q.Min)
		if shares[i] == 0 {
			weights += q.Weight
		}
		rest -= shares[i]
	}
	for i, q := range queues {
		if shares[i] == 0 {
			shares[i] = max(rest, 0) * ratio(q.Weight, weights)
		}
	}
	return shares
}

func lastPart(queue string) string { return queue[strings.LastIndex(queue, ".")+1:] }
