package yarn

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/nodes"
)

func nodeReports(ctx context.Context, u user, r *hadooppb.NodesRequest) (proto.Message, error) {
	view, err := nodes.Read(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	var reply hadooppb.NodesReply
	for _, node := range view.All {
		if len(r.GetStates()) == 0 || slices.Contains(r.GetStates(), int32(node.GetState())) {
			reply.Reports = append(reply.Reports, view.Report(node.GetName()))
		}
	}
	return &reply, nil
}

func clusterMetrics(ctx context.Context, u user, _ *hadooppb.Empty) (proto.Message, error) {
	view, err := nodes.Read(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	in := map[weftv1.NodeState_Value]int32{}
	for _, node := range view.All {
		in[node.GetState()]++
	}
	return &hadooppb.MetricsReply{Nodes: &hadooppb.MetricsReply_Nodes{
		Live:    new(in[weftv1.NodeState_RUNNING] + in[weftv1.NodeState_UNHEALTHY] + in[weftv1.NodeState_DECOMMISSIONING]),
		Running: new(in[weftv1.NodeState_RUNNING]), Unhealthy: new(in[weftv1.NodeState_UNHEALTHY]), Lost: new(in[weftv1.NodeState_LOST]),
		Decommissioning: new(in[weftv1.NodeState_DECOMMISSIONING]), Decommissioned: new(in[weftv1.NodeState_DECOMMISSIONED]), Shutdown: new(in[weftv1.NodeState_SHUTDOWN]),
	}}, nil
}
