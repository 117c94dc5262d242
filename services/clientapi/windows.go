package clientapi

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// shownOverrunning is how many applications a report on a window names.
const shownOverrunning = 10

func (s *Service) listWindows(ctx context.Context) (proto.Message, error) {
	reply := new(weftv1.ListNodesReply)
	return reply, s.read(ctx, func(st *state.State) error {
		for _, w := range st.Windows {
			reply.Windows = append(reply.Windows, windowReport(st, w))
		}
		return nil
	})
}

// windowOutline reports on a window, which may be nil, without its lists.
func windowOutline(w *state.Window) *weftv1.Window {
	if w == nil {
		return nil
	}
	report := &weftv1.Window{
		Number: int32(w.Number), All: len(w.Nodes) == 0, Start: timestamppb.New(w.Start), LengthMs: w.End.Sub(w.Start).Milliseconds(),
		Reason: w.Reason, AllowUnlimited: w.AllowUnlimited, User: string(w.User),
	}
	if w.Timeout != nil {
		report.TimeoutMs = new(w.Timeout.Milliseconds())
	}
	return report
}

func windowReport(st *state.State, w *state.Window) *weftv1.Window {
	report, start := windowOutline(w), st.Now.Engine+w.Start.Sub(st.Now.Wall)
	var apps []ids.App
	for _, node := range st.Nodes {
		if !w.Covers(node) {
			continue
		}
		if !report.GetAll() {
			report.Nodes = append(report.Nodes, string(node.Name))
		}
		for _, c := range node.Containers {
			end, limited := c.EndsBy()
			if lifetime := c.App().EndsBy(); w.LetIn(c) || limited && end <= start || lifetime != 0 && lifetime <= start {
				continue
			}
			report.Overrunning++
			if len(apps) < shownOverrunning && !slices.Contains(apps, c.App().ID) {
				apps = append(apps, c.App().ID)
				report.OverrunningApplicationIds = append(report.OverrunningApplicationIds, c.App().ID.String())
			}
		}
	}
	return report
}

func (s *Service) planWindow(ctx context.Context, user ids.User, w *weftv1.Window) (proto.Message, error) {
	outcome, err := s.changeWindow(ctx, user, &journalpb.ChangeWindow{Kind: &journalpb.ChangeWindow_Plan{Plan: w}})
	if err != nil {
		return nil, err
	}
	reply := new(weftv1.DrainNodeReply)
	return reply, s.journal.Read(func(st *state.State) error {
		planned := st.Window(state.WindowNumber(outcome.GetWindow()))
		if planned == nil {
			return apierr.New(apierr.Conflict, "window", "maintenance window %d is over already, or was cancelled", outcome.GetWindow())
		}
		reply.Window = windowReport(st, planned)
		return nil
	})
}

func (s *Service) cancelWindow(ctx context.Context, user ids.User, r *weftv1.ResumeNodeRequest) error {
	if r.GetNode() != "" {
		return apierr.New(apierr.Invalid, "window", "is cancelled for all its nodes, so leave out node")
	}
	_, err := s.changeWindow(ctx, user, &journalpb.ChangeWindow{Kind: &journalpb.ChangeWindow_Cancel{Cancel: r.GetWindow()}})
	return err
}

func (s *Service) changeWindow(ctx context.Context, user ids.User, change *journalpb.ChangeWindow) (*journalpb.Outcome, error) {
	err := s.read(ctx, func(st *state.State) error {
		change.Caller, change.Version = s.caller(user), uint32(st.WindowsVersion)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ChangeWindow{ChangeWindow: change}})
}
