package yarn

import (
	"context"
	"strings"
	"time"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// noPort makes HOST:PORT of a node's name, which is what tools parse. A node listens on none.
const noPort = ":0"

type nodeInfo struct {
	ID               string      `json:"id"`
	Rack             string      `json:"rack"`
	State            status.Node `json:"state"`
	HostName         ids.Node    `json:"nodeHostName"`
	HTTPAddress      string      `json:"nodeHTTPAddress"`
	LastHealthUpdate int64       `json:"lastHealthUpdate"`
	HealthReport     string      `json:"healthReport"`
	Containers       int         `json:"numContainers"`
	UsedMemory       int64       `json:"usedMemoryMB"`
	AvailableMemory  int64       `json:"availMemoryMB"`
	UsedCores        int64       `json:"usedVirtualCores"`
	AvailableCores   int64       `json:"availableVirtualCores"`
	Labels           []string    `json:"nodeLabels,omitempty"`
	Used             size        `json:"usedResource"`
	Available        size        `json:"availableResource"`
	Total            size        `json:"totalResource"`
}

func describeNode(n client.Node) nodeInfo {
	used, total := whole(n.Used), whole(n.Capacity)
	var free size
	if n.State == status.NodeRunning {
		free = total.less(used)
	}
	info := nodeInfo{
		ID: string(n.Name) + noPort, Rack: n.Rack, State: n.State, HostName: n.Name, HealthReport: n.Reason, Containers: n.Containers,
		UsedMemory: used.Memory, AvailableMemory: free.Memory, UsedCores: used.VCores, AvailableCores: free.VCores,
		Used: used, Available: free, Total: total,
	}
	if n.State == status.NodeRunning || n.State == status.NodeUnhealthy || n.State == status.NodeDecommissioning {
		info.LastHealthUpdate = millis(time.Now()) // heartbeats are not stored, and a node that stops them is soon LOST
	}
	if n.Partition != "" {
		info.Labels = []string{n.Partition}
	}
	return info
}

func listNodes(ctx context.Context, r *gate.Request) (any, error) {
	states, err := choose(r.Query, "states", "NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN")
	if err != nil {
		return nil, err
	}
	nodes, err := r.Cluster.Nodes(ctx)
	var chosen []nodeInfo
	for _, n := range nodes {
		if states.passes(string(n.State)) {
			chosen = append(chosen, describeNode(n))
		}
	}
	return list("nodes", "node", chosen), err
}

func showNode(ctx context.Context, r *gate.Request) (any, error) {
	node, err := r.Cluster.Node(ctx, ids.Node(strings.TrimSuffix(r.Path("id"), noPort)))
	if err != nil {
		return nil, err
	}
	return object{"node": describeNode(node.Node)}, nil
}

func metrics(ctx context.Context, r *gate.Request) (any, error) {
	cluster, err := r.Cluster.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := r.Cluster.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	pending, err := pendingEverywhere(ctx, r.Cluster, nodes)
	var offered, held, promised []resource.Size
	in, containers := map[status.Node]int{}, 0
	for _, n := range nodes {
		in[n.State]++
		containers += n.Containers
		held, promised = append(held, n.Used), append(promised, n.Reserved)
		if n.State == status.NodeRunning {
			offered = append(offered, n.Capacity)
		} else { // it takes nothing more
			offered = append(offered, n.Used)
		}
	}
	var submitted int64
	for _, n := range cluster.Apps {
		submitted += n
	}
	total, used, reserved, apps := whole(offered...), whole(held...), whole(promised...), cluster.Apps
	free := total.less(used)
	return object{"clusterMetrics": object{
		"appsSubmitted": submitted, "appsPending": apps[status.AppAccepted], "appsRunning": apps[status.AppRunning],
		"appsCompleted": apps[status.AppFinished], "appsFailed": apps[status.AppFailed], "appsKilled": apps[status.AppKilled],
		"totalMB": total.Memory, "allocatedMB": used.Memory, "reservedMB": reserved.Memory, "availableMB": free.Memory,
		"totalVirtualCores": total.VCores, "allocatedVirtualCores": used.VCores, "reservedVirtualCores": reserved.VCores, "availableVirtualCores": free.VCores,
		"containersAllocated": containers, "containersReserved": cluster.ReservedContainers, "containersPending": cluster.PendingContainers,
		"totalNodes": len(nodes), "activeNodes": in[status.NodeRunning], "unhealthyNodes": in[status.NodeUnhealthy], "lostNodes": in[status.NodeLost],
		"decommissioningNodes": in[status.NodeDecommissioning], "decommissionedNodes": in[status.NodeDecommissioned],
		"shutdownNodes": in[status.NodeShutdown], "rebootedNodes": 0,
		"pendingMB": pending.Memory, "pendingVirtualCores": pending.VCores, "crossPartitionMetricsAvailable": true,
		"totalClusterResourcesAcrossPartition": total, "totalUsedResourcesAcrossPartition": used,
		"totalReservedResourcesAcrossPartition": reserved, "totalAllocatedContainersAcrossPartition": containers,
	}}, err
}

// pendingEverywhere returns what asks wait for, masters included, in all the partitions that have nodes.
func pendingEverywhere(ctx context.Context, c *client.Client, nodes []client.Node) (size, error) {
	partitions := map[string]bool{"": true}
	for _, n := range nodes {
		partitions[n.Partition] = true
	}
	var pending []resource.Size
	for partition := range partitions {
		queues, err := c.Queues(ctx, partition)
		if err != nil {
			return size{}, err
		}
		pending = append(pending, queues[0].Pending)
	}
	return whole(pending...), nil
}
