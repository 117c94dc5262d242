package yarn

import (
	"context"
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/shuffle"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const nodeProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"

func (s *Service) routeNodes(server *ipc.Server) {
	route(server, nodeProtocol, "startContainers", atNode, s.startContainers)
	route(server, nodeProtocol, "stopContainers", atNode, s.stopContainers)
	route(server, nodeProtocol, "signalToContainer", atNode, s.signalContainer)
	route(server, nodeProtocol, "getContainerStatuses", atNode, s.containerStatuses)
	route(server, nodeProtocol, "updateContainer", atNode, s.updateContainers)
	route(server, nodeProtocol, "increaseContainersResource", atNode, s.updateContainers)
}

func atNode(_ context.Context, from ipc.Caller) (tokens.Identity, error) {
	who, err := tokens.Identify(from.Token)
	if err == nil && who.Node == nil {
		err = ipc.Throw(ipc.InvalidToken, "this call needs a token for a node")
	}
	return who, err
}

// outcomes sorts the containers of a call, which succeeds as a whole whatever becomes of them.
type outcomes struct {
	hadooppb.OutcomesReply
}

func (o *outcomes) add(id ids.Container, err error) {
	if err == nil {
		o.Succeeded = append(o.Succeeded, wire.ContainerID(id))
		return
	}
	fault := ipc.ExceptionOf(exception(err))
	o.Failed = append(o.Failed, &hadooppb.Failure{
		Id: wire.ContainerID(id), Exception: &hadooppb.Failure_Exception{Class: new(string(fault.Class)), Message: &fault.Message},
	})
}

// Each of these fails as a whole if the cluster does not answer, so that the client sends it again.

func (s *Service) startContainers(ctx context.Context, who tokens.Identity, r *hadooppb.StartRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err != nil {
		return nil, err
	}
	var all outcomes
	for _, start := range r.GetStarts() {
		id, err := s.mint.Container(start.GetToken(), who.Node)
		if err == nil {
			err = master.Start(ctx, id, who.Node, start.GetLaunch())
		}
		all.add(id, err)
	}
	// A master needs the shuffle's port even for a job with no reduces. It is the listener's own.
	services := map[string][]byte{shuffle.Service: binary.BigEndian.AppendUint32(nil, uint32(who.Node.GetPort()))}
	return &hadooppb.StartReply{ServiceData: services, Succeeded: all.GetSucceeded(), Failed: all.GetFailed()}, ctx.Err()
}

func (s *Service) stopContainers(ctx context.Context, who tokens.Identity, r *hadooppb.ContainersRequest) (proto.Message, error) {
	master, missing := s.session(ctx, who)
	if missing != nil && !errors.Is(missing, apierr.Stale) {
		return nil, missing
	}
	var all outcomes
	for _, named := range r.GetIds() {
		id, err := wire.Container(named), missing
		if err == nil {
			err = master.Stop(ctx, id)
		}
		if errors.Is(err, apierr.Stale) { // NMClient stops its containers after the master has finished, which has ended them
			err = nil
		}
		all.add(id, err)
	}
	return &all.OutcomesReply, ctx.Err()
}

// signalContainer stops a container, or else is asked for a thread dump, which nodes cannot make. That is not refused:
// a MapReduce master asks for one before it stops a task that hangs, and would then leave the task running.
func (s *Service) signalContainer(ctx context.Context, who tokens.Identity, r *hadooppb.SignalRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err != nil || r.GetCommand() == hadooppb.SignalRequest_THREAD_DUMP {
		return nil, err
	}
	return nil, master.Stop(ctx, wire.Container(r.GetId()))
}

func (s *Service) containerStatuses(ctx context.Context, who tokens.Identity, r *hadooppb.ContainersRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err != nil {
		return nil, err
	}
	var all outcomes
	var statuses []*hadooppb.ContainerStatus
	for _, named := range r.GetIds() {
		status, err := master.Status(ctx, wire.Container(named))
		all.add(wire.Container(named), err)
		if err == nil {
			statuses = append(statuses, status)
		}
	}
	return &hadooppb.StatusesReply{Statuses: statuses, Failed: all.GetFailed()}, ctx.Err()
}

// updateContainers has nothing to do, since a node hears of a resize from the cluster.
func (s *Service) updateContainers(_ context.Context, who tokens.Identity, r *hadooppb.TokensRequest) (proto.Message, error) {
	var all outcomes
	for _, token := range r.GetTokens() {
		all.add(s.mint.Container(token, who.Node))
	}
	return &all.OutcomesReply, nil
}
