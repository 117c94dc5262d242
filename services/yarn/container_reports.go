package yarn

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) containerReport(ctx context.Context, u user, r *hadooppb.ContainerRequest) (proto.Message, error) {
	reply, err := s.containers(ctx, u, wire.Container(r.GetId()).String(), true)
	return reply, orMissing(ipc.ContainerNotFound, err)
}

// containerReports lists the live ones, as the ResourceManager does.
func (s *Service) containerReports(ctx context.Context, u user, r *hadooppb.AttemptRequest) (proto.Message, error) {
	reply, err := s.containers(ctx, u, wire.Attempt(r.GetId()).String(), false)
	return reply, orMissing(ipc.AttemptNotFound, err)
}

func (s *Service) containers(ctx context.Context, u user, id string, ended bool) (*hadooppb.ContainersReply, error) {
	view, err := s.nodes.View(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	var out hadooppb.ContainersReply
	for reply := (&weftv1.ShowHistoryReply{More: true}); reply.GetMore(); {
		if err := u.Call(ctx, "history-show", &weftv1.ShowHistoryRequest{Id: id, Page: reply.GetNextPage()}, reply); err != nil {
			return nil, err
		}
		for _, records := range slices.DeleteFunc(reply.GetContainers(), func(c *weftv1.ContainerHistoryData) bool {
			return c.GetStart() == nil || c.GetFinish() != nil && !ended
		}) {
			start, finish := records.GetStart(), records.GetFinish()
			id, _ := ids.ParseContainer(start.GetId())
			node := view.ID(start.GetNode())
			report := &hadooppb.ContainersReply_Report{
				Id: wire.ContainerID(id), Size: wire.Resource(start.GetResources()), Priority: wire.Priority(start.GetPriority()),
				Node: node, NodeHttpAddress: new(s.logsURL(u, "/")), LogUrl: new(s.logsURL(u, "/ws/v1/node/containers/"+id.String()+"/logs/stderr")),
				ExecutionType: wire.Execution(start.GetOpportunistic()),
				StartedAt:     wire.Millis(start.GetStartedAt()), FinishedAt: wire.Millis(finish.GetFinishedAt()),
				State: hadooppb.ContainerState_RUNNING.Enum(), ExitStatus: new(finish.GetExitStatus()), Diagnostics: new(finish.GetDiagnostics()),
			}
			if finish != nil {
				report.State = hadooppb.ContainerState_COMPLETE.Enum()
			}
			out.Reports = append(out.Reports, report)
		}
	}
	return &out, nil
}
