package clientapi

import (
	"context"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) showCluster(ctx context.Context, user ids.User, r *weftv1.ShowClusterRequest) (_ proto.Message, err error) {
	reply := new(weftv1.ShowClusterReply)
	if r.GetServices() {
		if reply.Services, err = s.checkServices(ctx); err != nil {
			return nil, err
		}
	}
	return reply, s.read(ctx, func(st *state.State) error {
		if r.GetRights() {
			reply.Rights = queues.RightsOf(st, s.caller(user))
		}
		reply.Id, reply.FailedApps, reply.KilledApps = st.Cluster, st.FailedApps, st.KilledApps
		reply.FinishedApps = int64(st.Arrivals) - st.FailedApps - st.KilledApps
		for _, past := range st.PastEpochs {
			reply.PastEpochs = append(reply.PastEpochs, &weftv1.PastEpoch{Id: past.Cluster, LastApplication: int32(past.LastApp)})
		}
		for app := range st.Apps.All() {
			switch app.State() {
			case weftv1.AppState_ACCEPTED:
				reply.AcceptedApps++
			case weftv1.AppState_RUNNING:
				reply.RunningApps++
			default:
				continue
			}
			reply.FinishedApps--
			reply.PendingContainers += app.Pending
			reply.ReservedContainers += int64(app.Reservations.Len())
		}
		return nil
	})
}
