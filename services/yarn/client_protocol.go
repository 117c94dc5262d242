package yarn

import (
	"context"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

const clientProtocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"

func (s *Service) clientServer() *ipc.Server {
	server, as := &ipc.Server{Log: s.log}, s.users.claimed
	route(server, clientProtocol, "getNewApplication", as, s.newApp)
	route(server, clientProtocol, "submitApplication", as, s.submit)
	route(server, clientProtocol, "forceKillApplication", as, kill)
	route(server, clientProtocol, "failApplicationAttempt", as, failAttempt)
	route(server, clientProtocol, "moveApplicationAcrossQueues", as, move)
	route(server, clientProtocol, "updateApplicationPriority", as, setPriority)
	route(server, clientProtocol, "getApplicationReport", as, s.appReport)
	route(server, clientProtocol, "getApplications", as, s.appReports)
	route(server, clientProtocol, "getApplicationAttemptReport", as, s.attemptReport)
	route(server, clientProtocol, "getApplicationAttempts", as, s.attemptReports)
	route(server, clientProtocol, "getContainerReport", as, s.containerReport)
	route(server, clientProtocol, "getContainers", as, s.containerReports)
	route(server, clientProtocol, "getClusterNodes", as, nodeReports)
	route(server, clientProtocol, "getClusterMetrics", as, clusterMetrics)
	route(server, clientProtocol, "getQueueInfo", as, s.queueReport)
	ipc.Route(server, clientProtocol, "getDelegationToken", refuseKerberos)
	s.routeHistory(server)
	return server
}

func refuseKerberos(context.Context, ipc.Caller, *hadooppb.Empty) (proto.Message, error) {
	return nil, ipc.ErrKerberos
}

// listApps returns the live and the recently ended applications.
func (u user) listApps(ctx context.Context) (apps []*weftv1.Application, err error) {
	for reply := (&weftv1.ListAppsReply{More: true}); reply.GetMore(); {
		if err := u.Call(ctx, "app-list", &weftv1.ListAppsRequest{Page: reply.GetNextPage()}, reply); err != nil {
			return nil, err
		}
		apps = append(apps, reply.GetApplications()...)
	}
	return apps, nil
}

func (u user) show(ctx context.Context, id ids.App) (*weftv1.Application, error) {
	var reply weftv1.ShowAppReply
	err := u.Call(ctx, "app-show", &weftv1.ShowAppRequest{ApplicationId: id.String()}, &reply)
	return reply.GetApplication(), orMissing(ipc.AppNotFound, err)
}

// control sends a request about an application that returns nothing.
func (u user) control(ctx context.Context, op string, request proto.Message) error {
	return orMissing(ipc.AppNotFound, u.Call(ctx, op, request, &weftv1.Reply{}))
}

func kill(ctx context.Context, u user, r *hadooppb.AppRequest) (proto.Message, error) {
	id := wire.App(r.GetId())
	if err := u.control(ctx, "app-kill", &weftv1.KillAppRequest{ApplicationId: id.String()}); err != nil {
		return nil, err
	}
	app, err := u.show(ctx, id)
	return &hadooppb.Done{Done: new(app.GetFinishedAt() != nil)}, err
}

func failAttempt(ctx context.Context, u user, r *hadooppb.AttemptRequest) (proto.Message, error) {
	return nil, u.control(ctx, "attempt-fail", &weftv1.FailAttemptRequest{AttemptId: wire.Attempt(r.GetId()).String()})
}

func move(ctx context.Context, u user, r *hadooppb.MoveRequest) (proto.Message, error) {
	return nil, u.control(ctx, "app-move", &weftv1.MoveAppRequest{ApplicationId: wire.App(r.GetId()).String(), Queue: r.GetQueue()})
}

func setPriority(ctx context.Context, u user, r *hadooppb.PriorityRequest) (proto.Message, error) {
	err := u.control(ctx, "app-priority", &weftv1.SetPriorityRequest{ApplicationId: wire.App(r.GetId()).String(), Priority: r.GetPriority().GetValue()})
	return &hadooppb.PriorityReply{Priority: r.GetPriority()}, err
}
