package session

import (
	"context"
	"errors"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/launcher"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// These are what a master asks of a node. They need no registration, so they work across a restart of the gateway.

// Start launches a container. One that was launched before, or has ended, is left as it is.
func (s *Session) Start(ctx context.Context, id ids.Container, node *hadooppb.NodeID, c *hadooppb.LaunchContext) error {
	launch, err := launcher.Launch(c, s.gateway.Inherited, node)
	if err != nil {
		return err
	}
	return s.change(ctx, &weftv1.AllocateRequest{Launches: []*weftv1.ContainerLaunch{{ContainerId: id.String(), Launch: launch}}})
}

// Stop ends a container.
func (s *Session) Stop(ctx context.Context, id ids.Container) error {
	s.stopped.Store(id.String(), true)
	err := s.change(ctx, &weftv1.AllocateRequest{Releases: []string{id.String()}})
	if refused(err) {
		s.stopped.Delete(id.String())
	}
	return err
}

// Status reports on a container.
func (s *Session) Status(ctx context.Context, id ids.Container) (*hadooppb.ContainerStatus, error) {
	var reply weftv1.ShowHistoryReply
	err := s.user.Call(ctx, "history-show", &weftv1.ShowHistoryRequest{Id: id.String()}, &reply)
	if id.App() != s.Attempt.App || errors.Is(err, apierr.NotFound) || err == nil && len(reply.GetContainers()) == 0 {
		return nil, ipc.Throw(ipc.Failed, "%s has no container %s", s.Attempt.App, id)
	} else if err != nil {
		return nil, err
	}
	records := reply.GetContainers()[0]
	status := &hadooppb.ContainerStatus{
		Id: wire.ContainerID(id), State: hadooppb.ContainerState_RUNNING.Enum(),
		Diagnostics: new(records.GetFinish().GetDiagnostics()), Size: wire.Resource(records.GetStart().GetResources()),
	}
	if finish := records.GetFinish(); finish != nil {
		status.State, status.ExitStatus = hadooppb.ContainerState_COMPLETE.Enum(), new(finish.GetExitStatus())
	}
	return status, nil
}
