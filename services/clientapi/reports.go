package clientapi

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// fullPage is the size in bytes at which a list takes no further item.
	fullPage  = 512 << 10
	shownAsks = 1000
)

func (s *Service) showApp(ctx context.Context, _ ids.User, r *weftv1.ShowAppRequest) (proto.Message, error) {
	id, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	var ended bool
	var report *weftv1.Application
	look := func() (bool, error) {
		err := s.journal.Read(func(st *state.State) error {
			app, err := st.App("application_id", id)
			if err == nil {
				ended, report = app.Ended(), detail(st, app)
			}
			return err
		})
		return ended, err
	}
	if err = s.ended.Until(ctx, id, bus.Wait(r.GetWaitMs()), look); err == nil && !ended && r.GetWaitMs() > 0 {
		_, err = look() // much may have changed during the wait
	}
	if err != nil || ended {
		return &weftv1.ShowAppReply{Application: report}, err
	}
	ceiling, err := s.ceilings.Get(ctx, id)
	report.IdCeiling = int64(ceiling)
	return &weftv1.ShowAppReply{Application: report}, streams.Unavailable(err)
}

func summary(st *state.State, app *state.App) *weftv1.Application {
	report := &weftv1.Application{
		Id: app.ID.String(), Name: app.Name, Type: app.Type, User: string(app.User), Queue: app.Queue, Priority: app.Priority, Tags: app.Tags,
		State: app.State(), SubmittedAt: timestamppb.New(app.SubmittedAt),
		Running: app.Running, Pending: app.Pending, Used: st.Resources.Proto(app.Used),
	}
	for _, attempt := range app.Attempts {
		if attempt.Diagnostics != "" {
			report.Diagnostics = attempt.Diagnostics
		}
	}
	if app.Verdict != nil {
		report.FinalStatus, report.Diagnostics = app.Verdict.FinalStatus, app.Verdict.Diagnostics
	}
	if app.Ended() {
		report.FinishedAt = timestamppb.New(app.EndedAt)
	}
	return report
}

func detail(st *state.State, app *state.App) *weftv1.Application {
	report := summary(st, app)
	for _, t := range app.Attempts {
		attempt := &weftv1.Attempt{Id: t.ID.String(), State: t.State, Node: string(t.Node), TrackingUrl: t.TrackingURL, Diagnostics: t.Diagnostics}
		if t.Node != "" {
			attempt.MasterContainerId = t.Master.String()
		}
		report.Attempts = append(report.Attempts, attempt)
	}
	open := app.OpenAsks()
	for _, ask := range open[:min(len(open), shownAsks)] {
		report.OpenAsks = append(report.OpenAsks, ask.Proto(st.Resources))
	}
	return report
}

// pageNumber reads a page, which is the number of the first item on it.
func pageNumber(page string) (int32, error) {
	if page == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(page, 10, 31)
	if err != nil {
		return 0, apierr.New(apierr.Invalid, "page", "%.80q is not a page; use next_page from a reply", page)
	}
	return int32(n), nil
}

func (s *Service) listApps(ctx context.Context, _ ids.User, r *weftv1.ListAppsRequest) (proto.Message, error) {
	first, err := pageNumber(r.GetPage())
	if err != nil {
		return nil, err
	}
	reply, bytes := new(weftv1.ListAppsReply), 0
	return reply, s.read(ctx, func(st *state.State) error {
		for app := range st.Apps.After(state.AppNumber(first - 1)) {
			if bytes >= fullPage {
				reply.More, reply.NextPage = true, strconv.Itoa(int(app.Number()))
				break
			}
			report := summary(st, app)
			reply.Applications, bytes = append(reply.Applications, report), bytes+proto.Size(report)
		}
		return nil
	})
}

func (s *Service) listNodes(ctx context.Context, _ ids.User, r *weftv1.ListNodesRequest) (proto.Message, error) {
	first, err := pageNumber(r.GetPage())
	if err != nil {
		return nil, err
	}
	reply, bytes := new(weftv1.ListNodesReply), 0
	return reply, s.read(ctx, func(st *state.State) error {
		for _, node := range st.Nodes[min(int(first), len(st.Nodes)):] {
			if bytes >= fullPage {
				reply.More, reply.NextPage = true, strconv.Itoa(int(node.Number))
				break
			}
			report := &weftv1.Node{
				Name: string(node.Name), Rack: node.Rack, State: node.State, Containers: int32(len(node.Containers)),
				Capacity: st.Resources.Proto(node.Capacity), Used: st.Resources.Proto(node.Used),
			}
			reply.Nodes, bytes = append(reply.Nodes, report), bytes+proto.Size(report)
		}
		return nil
	})
}
