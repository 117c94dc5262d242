package yarn

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/session"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

// unknown is what YARN's reports say for text that they lack.
const unknown = "N/A"

func (s *Service) appReport(ctx context.Context, u user, r *hadooppb.AppRequest) (proto.Message, error) {
	app, err := u.show(ctx, wire.App(r.GetId()))
	if err != nil {
		return nil, err
	}
	report := s.describe(app)
	report.Diagnostics = new(s.diagnostics(ctx, u, app))
	if app.GetUnmanaged() && app.GetUser() == string(u.name) && app.GetFinalStatus() == weftv1.FinalStatus_UNDEFINED {
		report.MasterToken = s.mint.Token(tokens.Identity{Attempt: latestAttempt(app), User: u.name, Key: s.mint.Key()})
	}
	return &hadooppb.AppsReply{Reports: []*hadooppb.AppReport{report}}, nil
}

func (s *Service) appReports(ctx context.Context, u user, r *hadooppb.AppsRequest) (proto.Message, error) {
	apps, err := u.listApps(ctx)
	var out hadooppb.AppsReply
	for _, app := range apps {
		if int64(len(out.GetReports())) < r.GetLimit() && matchesFilter(app, r, u.name) {
			out.Reports = append(out.Reports, s.describe(app))
		}
	}
	return &out, err
}

func matchesFilter(app *weftv1.Application, r *hadooppb.AppsRequest, caller ids.User) bool {
	anyOf := func(wanted []string, match func(string) bool) bool {
		return len(wanted) == 0 || slices.ContainsFunc(wanted, match)
	}
	started, finished := *wire.Millis(app.GetSubmittedAt()), *wire.Millis(app.GetFinishedAt())
	return (len(r.GetStates()) == 0 || slices.Contains(r.GetStates(), int32(app.GetState()))) &&
		(r.GetScope() != hadooppb.AppsRequest_OWN || app.GetUser() == string(caller)) &&
		(r.Name == nil || r.GetName() == app.GetName()) &&
		r.GetStartedFrom() <= started && started <= r.GetStartedTo() && r.GetFinishedFrom() <= finished && finished <= r.GetFinishedTo() &&
		anyOf(r.GetTypes(), func(kind string) bool { return strings.EqualFold(kind, app.GetType()) }) &&
		anyOf(r.GetUsers(), func(name string) bool { return name == app.GetUser() }) &&
		anyOf(r.GetQueues(), func(queue string) bool { return strings.Contains("."+app.GetQueue()+".", "."+queue+".") }) &&
		anyOf(r.GetTags(), func(tag string) bool {
			return slices.ContainsFunc(app.GetTags(), func(own string) bool { return strings.EqualFold(own, tag) })
		})
}

func latestAttempt(app *weftv1.Application) ids.Attempt {
	id, _ := ids.ParseAttempt(app.GetAttemptId())
	return id
}

// about returns nothing of a master that is gone, whose port may be another's by now.
func (s *Service) about(app *weftv1.Application) session.About {
	if app.GetState() != weftv1.AppState_RUNNING {
		return session.About{}
	}
	return s.masters.about(latestAttempt(app))
}

func (s *Service) describe(app *weftv1.Application) *hadooppb.AppReport {
	attempt, about := latestAttempt(app), s.about(app)
	report := &hadooppb.AppReport{
		Id: wire.AppID(attempt.App), Attempt: wire.AttemptID(attempt), User: &app.User, Queue: &app.Queue, Name: &app.Name, Type: &app.Type, Tags: app.GetTags(),
		Priority: wire.Priority(app.GetPriority()), Unmanaged: &app.Unmanaged, Usage: usage(app),
		State: new(int32(app.GetState())), FinalStatus: new(int32(app.GetFinalStatus())), Diagnostics: &app.Diagnostics, Progress: &about.Progress,
		Host: new(cmp.Or(about.Host, unknown)), RpcPort: new(cmp.Or(about.Port, -1)), TrackingUrl: new(s.proxyURL(attempt.App)), OriginalTrackingUrl: new(unknown),
		SubmittedAt: wire.Millis(app.GetSubmittedAt()), StartedAt: wire.Millis(app.GetSubmittedAt()),
		LaunchedAt: wire.Millis(app.GetStartedAt()), FinishedAt: wire.Millis(app.GetFinishedAt()),
	}
	if about.Host == "" && app.GetState() == weftv1.AppState_RUNNING && app.GetFinalStatus() != weftv1.FinalStatus_UNDEFINED {
		// It finished before this gateway started. Given no host, MapReduce's client asks again; given N/A, it takes the job to have no counters.
		report.Host = new("")
	}
	if about.Pages != nil {
		report.OriginalTrackingUrl = new(about.Pages.String())
	}
	if app.GetFinishedAt() != nil {
		report.Progress = new(float32(1))
	}
	return report
}

func usage(app *weftv1.Application) *hadooppb.AppReport_Usage {
	u, containers := app.GetUsage(), app.GetRunning()
	if app.GetMasterNode() != "" {
		containers++
	}
	used, reserved := app.GetUsed(), u.GetReserved()
	memory, vcores := int64(u.GetMemoryMibSeconds()), int64(u.GetVcoreSeconds())
	return &hadooppb.AppReport_Usage{
		Containers: &containers, ReservedContainers: new(int32(len(app.GetReservations()))), Used: wire.Resource(used), Reserved: wire.Resource(reserved),
		Needed:        wire.Resource(&weftv1.Resources{MemoryMib: used.GetMemoryMib() + reserved.GetMemoryMib(), Vcores: used.GetVcores() + reserved.GetVcores()}),
		MemorySeconds: &memory, VcoreSeconds: &vcores, QueuePercent: new(float32(100 * u.GetQueueShare())), ClusterPercent: new(float32(100 * u.GetClusterShare())),
		Seconds: []*hadooppb.AppReport_Usage_Seconds{{Kind: new(wire.Memory), Value: &memory}, {Kind: new(wire.VCores), Value: &vcores}},
	}
}

func (s *Service) attemptReports(ctx context.Context, u user, r *hadooppb.AppRequest) (proto.Message, error) {
	return s.attempts(ctx, u, wire.App(r.GetId()))
}

func (s *Service) attemptReport(ctx context.Context, u user, r *hadooppb.AttemptRequest) (proto.Message, error) {
	id := wire.Attempt(r.GetId())
	reply, err := s.attempts(ctx, u, id.App)
	if err != nil {
		return nil, err
	}
	reply.Reports = slices.DeleteFunc(reply.Reports, func(report *hadooppb.AttemptsReply_Report) bool { return wire.Attempt(report.GetId()) != id })
	if len(reply.GetReports()) == 0 {
		return nil, ipc.Throw(ipc.AttemptNotFound, "%s has no attempt %d", id.App, id.Number)
	}
	return reply, nil
}

func (s *Service) attempts(ctx context.Context, u user, id ids.App) (*hadooppb.AttemptsReply, error) {
	app, err := u.show(ctx, id)
	var reply hadooppb.AttemptsReply
	for _, attempt := range app.GetAttempts() {
		id, _ := ids.ParseAttempt(attempt.GetId())
		about := s.masters.about(id)
		report := &hadooppb.AttemptsReply_Report{
			Id: wire.AttemptID(id), State: new(int32(attempt.GetState())), Diagnostics: &attempt.Diagnostics,
			Host: new(cmp.Or(about.Host, unknown)), RpcPort: new(cmp.Or(about.Port, -1)), TrackingUrl: new(cmp.Or(attempt.GetTrackingUrl(), unknown)),
		}
		if master, err := ids.ParseContainer(attempt.GetMasterContainerId()); err == nil {
			report.Master = wire.ContainerID(master)
		}
		reply.Reports = append(reply.Reports, report)
	}
	return &reply, err
}
