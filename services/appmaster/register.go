package appmaster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// pageItems is how much of each list a register reply holds.
const pageItems = 4096

// page is the last key of each list that earlier replies held. Keys, unlike offsets, stay right while
// containers come and go.
type page struct {
	seen, open ids.Ask
	container  ids.ContainerNumber
}

const pageFormat = "%d.%d.%d"

func (s *Service) register(ctx context.Context, id ids.Attempt, r *weftv1.RegisterRequest) (proto.Message, error) {
	s.live.Heard(id)
	if err := check.RegisterMaster(r); err != nil {
		return nil, err
	}
	var p page
	if r.GetPage() != "" {
		if _, err := fmt.Sscanf(r.GetPage(), pageFormat, &p.seen, &p.open, &p.container); err != nil {
			return nil, apierr.New(apierr.Invalid, "page", "%.80q is not a page; use next_page from a reply", r.GetPage())
		}
	}
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_RegisterMaster{
		RegisterMaster: &journalpb.RegisterMaster{Target: journal.Target(id), Request: r},
	}})
	if err != nil {
		return nil, err
	}
	reply := &weftv1.RegisterReply{MaxSilenceMs: int32(min(s.config.Timeouts.MasterExpiry.Milliseconds(), 1<<30))}
	return reply, s.journal.Read(func(st *state.State) error {
		app, err := st.ActingFor(id)
		if err == nil {
			reply.Cursor, reply.Checkpoint, reply.Files = formatCursor(st.Committed(app)), app.Updates.Checkpoint, app.MasterLaunch.GetFiles()
			reply.Blacklist = app.Blacklist.Sent
			p.fill(st, app, reply)
		}
		return err
	})
}

func (p page) fill(st *state.State, app *state.App, reply *weftv1.RegisterReply) {
	for run := range app.Seen.From(p.seen) {
		if len(reply.GetSeenAsks()) == pageItems {
			break
		}
		if run.Last > p.seen {
			reply.SeenAsks, p.seen = append(reply.SeenAsks, &weftv1.AskRange{First: int64(run.First), Last: int64(run.Last)}), run.Last
		}
	}
	open := app.OpenAsks()
	slices.SortFunc(open, func(a, b *state.Ask) int { return cmp.Compare(a.ID, b.ID) })
	for _, ask := range open {
		if ask.ID > p.open && len(reply.GetOpenAsks()) < pageItems {
			reply.OpenAsks, p.open = append(reply.OpenAsks, ask.Proto(st.Resources)), ask.ID
		}
	}
	for c := range app.Containers.After(p.container) {
		if len(reply.GetContainers()) == pageItems {
			break
		}
		if !c.Ask.Master() {
			reply.Containers, p.container = append(reply.Containers, c.Proto(st.Resources)), c.Number
		}
	}
	reply.More = max(len(reply.GetSeenAsks()), len(reply.GetOpenAsks()), len(reply.GetContainers())) == pageItems
	if reply.GetMore() {
		reply.NextPage = fmt.Sprintf(pageFormat, p.seen, p.open, p.container)
	}
}

func (s *Service) finish(ctx context.Context, id ids.Attempt, r *weftv1.FinishRequest) (proto.Message, error) {
	s.live.Heard(id)
	if err := check.Finish(r); err != nil {
		return nil, err
	}
	_, err := s.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_Finish{
		Finish: &journalpb.Finish{Target: journal.Target(id), Request: r},
	}})
	return nil, err
}
