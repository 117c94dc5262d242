package clientapi

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// fullPage is the size in bytes at which a list takes no further item.
	fullPage  = 512 << 10
	shownAsks = 1000
	maxChosen = 1000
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
	report.IdCeiling, report.StorageWait = int64(ceiling), s.store.Wait(id)
	return &weftv1.ShowAppReply{Application: report}, streams.Unavailable(err)
}

func summary(st *state.State, app *state.App) *weftv1.Application {
	report := &weftv1.Application{
		Id: app.ID.String(), Name: app.Name, Type: app.Type, User: string(app.User), Queue: app.Queue.Path, Priority: app.Priority, Tags: app.Tags,
		EffectivePriority: app.EffectivePriority(),
		State:             app.State(), SubmittedAt: timestamppb.New(app.SubmittedAt), AttemptId: app.Attempt().ID.String(), Unmanaged: app.Unmanaged, KeepContainers: app.KeepContainers,
		Running: app.Running, Pending: app.Pending, Used: st.Resources.Proto(app.Used), Usage: usage(st, app),
	}
	if !app.Begin.IsZero() {
		report.BeginAt = timestamppb.New(app.Begin)
	}
	report.Dependencies = app.Dependencies()
	for _, awaited := range st.Awaited(app) {
		report.WaitsFor = append(report.WaitsFor, awaited.App.ID.String())
	}
	if attempt := app.Attempt(); attempt.Node != "" && st.Container(attempt.Master) != nil {
		report.MasterNode = string(attempt.Node)
	}
	if started := app.Account.StartedAt; !started.IsZero() {
		report.StartedAt = timestamppb.New(started)
	}
	if first := app.Account.FirstGrant; first != nil {
		report.FirstGrantMs = new(first.Milliseconds())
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

// engineNow allows for an idle cluster, which writes nothing, so that the journal's clock may be long behind.
func engineNow(st *state.State) time.Duration { return st.Now.Engine + max(time.Since(st.Now.Wall), 0) }

func usage(st *state.State, app *state.App) *weftv1.Usage {
	names, held := st.Resources, app.Account.Held.At(engineNow(st), app.Used)
	var pending, reach state.Vector
	for _, ask := range app.Asks {
		pending = pending.Plus(ask.Size.Times(int(ask.Outstanding()))).Min(queues.NoLimit)
	}
	for _, p := range st.Partitions {
		reach = reach.Plus(queues.LimitsOf(st, app.Queue, p).Reach)
	}
	var locality []*weftv1.LocalityCount
	for asked, row := range app.Account.Locality {
		for got, n := range row {
			if n > 0 {
				locality = append(locality, &weftv1.LocalityCount{Asked: weftv1.Locality_Value(asked), Got: weftv1.Locality_Value(got), Containers: n})
			}
		}
	}
	return &weftv1.Usage{
		Locality: locality, SuccessorContainers: app.Account.Successors,
		Reserved: names.Proto(app.Reserved), Pending: names.Proto(pending), Opportunistic: names.Proto(app.Opportunistic),
		PreemptedContainers: app.Account.PreemptedCount, Preempted: names.Proto(app.Account.Preempted), ReReservations: app.Account.ReReservations,
		MemoryMibSeconds: held.MiBSeconds, VcoreSeconds: held.VCoreSeconds,
		QueueShare: min(app.Used.Share(reach), 1), ClusterShare: min(app.Used.Share(st.Capacity), 1),
	}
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
	if !app.Ended() {
		report.Headroom, report.Blacklist = st.Resources.Proto(queues.Headroom(st, app, st.Partitions[0])), app.Blacklist.Sent
	}
	for r := range app.Reservations.All() {
		if len(report.GetReservations()) < shownAsks {
			report.Reservations = append(report.Reservations, &weftv1.Reservation{
				AskId: r.Ask.PublicID(), Node: string(r.Node.Name), Resources: st.Resources.Proto(r.Ask.Size), Preempting: r.Promised,
			})
		}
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
	chosen, err := chosenApps(r.GetApplicationIds())
	if err != nil {
		return nil, err
	}
	reply, bytes := new(weftv1.ListAppsReply), 0
	return reply, s.read(ctx, func(st *state.State) error {
		for app := range appsFrom(st, first, chosen) {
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

// chosenApps returns the ids in order, each once.
func chosenApps(texts []string) (chosen []ids.App, err error) {
	if len(texts) > maxChosen {
		return nil, apierr.New(apierr.Limit, "application_ids", "there are %d, and the limit is %d", len(texts), maxChosen)
	}
	err = check.Each("application_ids", texts, func(text string) error {
		id, err := check.ID("", text, ids.ParseApp)
		chosen = append(chosen, id)
		return err
	})
	slices.SortFunc(chosen, func(a, b ids.App) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Cluster, b.Cluster))
	})
	return slices.Compact(chosen), err
}

// appsFrom yields the applications from a number on: the chosen ones or, with none, all.
func appsFrom(st *state.State, first int32, chosen []ids.App) iter.Seq[*state.App] {
	if len(chosen) == 0 {
		return st.Apps.After(state.AppNumber(first - 1))
	}
	var found []*state.App
	for _, id := range chosen {
		if app, err := st.App("", id); err == nil && id.Number >= first {
			found = append(found, app)
		}
	}
	return slices.Values(found)
}
