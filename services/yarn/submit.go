package yarn

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/jobhistory"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/launcher"
	"github.com/weftrm/weft/shared/ids"
)

func (s *Service) newApp(ctx context.Context, u user, _ *hadooppb.Empty) (proto.Message, error) {
	view, err := s.nodes.View(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	var reply weftv1.ReserveAppReply
	if err := u.Call(ctx, "app-reserve", &weftv1.ReserveAppRequest{ReservationId: uuid.NewString()}, &reply); err != nil {
		return nil, err
	}
	id, err := ids.ParseApp(reply.GetApplicationId())
	return &hadooppb.NewAppReply{Id: wire.AppID(id), Largest: wire.Resource(view.Largest)}, err
}

func (s *Service) submit(ctx context.Context, u user, r *hadooppb.SubmitRequest) (proto.Message, error) {
	app := r.GetContext()
	if app.GetReservation() != nil {
		return nil, ipc.Throw(ipc.Failed, "Weft does not support YARN's reservation system; give the application's queue a min instead")
	}
	id := wire.App(app.GetId()).String()
	request := &weftv1.SubmitRequest{
		ApplicationId: id, SubmissionId: uuid.NewSHA1(uuid.Nil, []byte(id)).String(), // the same for a repeat
		Name: check.Cut(app.GetName(), check.MaxName), Type: app.GetType(), Priority: max(app.GetPriority().GetValue(), 0), Tags: app.GetTags(),
		Unmanaged: app.GetUnmanaged(), KeepContainers: new(app.GetKeepContainers()), FailureWindowMs: max(app.GetFailureWindowMs(), 0),
	}
	if app.GetQueue() != "default" { // which clients send for no choice, and to which placement rules apply in YARN too
		request.Queue = app.GetQueue()
	}
	for _, lifetime := range app.GetTimeouts() {
		request.MaxLifetimeMs = 1000 * min(max(lifetime.GetSeconds(), 0), math.MaxInt32)
	}
	if !app.GetUnmanaged() {
		master, err := s.master(ctx, u, app)
		if err != nil {
			return nil, err
		}
		request.Master, request.MaxAttempts = master, min(max(app.GetMaxAttempts(), 0), check.MaxAttempts)
	}
	return nil, u.Call(ctx, "submit", request, &weftv1.SubmitReply{})
}

func (s *Service) master(ctx context.Context, u user, app *hadooppb.SubmitRequest_Context) (*weftv1.Master, error) {
	size, label := app.GetMasterSize(), app.GetLabel()
	for _, request := range app.GetMasterRequests() {
		if request.GetPlace() == "*" {
			size, label = cmp.Or(request.GetSize(), size), cmp.Or(request.GetLabel(), label)
		}
	}
	view, err := s.nodes.View(ctx, u.Conn)
	if err != nil {
		return nil, err
	}
	launch, err := launcher.Launch(app.GetMaster(), launcher.MasterEnv(s.config), nil)
	if err == nil && strings.EqualFold(app.GetType(), mapReduceType) {
		launch.Outputs = []string{jobhistory.Outputs}
	}
	return &weftv1.Master{Resources: wire.Size(size).Proto(), Partition: label, Launch: launch}, cmp.Or(err, view.Fits(size))
}
