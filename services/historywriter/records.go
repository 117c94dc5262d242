package historywriter

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/journal"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/ids"
)

// record is a start or finish record on its way to the stream.
type record struct {
	app      ids.App
	kind     string // the end of its subject
	data     proto.Message
	position position
}

// batch holds the records of one batch of the journal, which may be none.
type batch struct {
	end     journal.Position
	records []record
}

// recorder makes records from the events after resume. The same journal always gives the same records.
type recorder struct {
	resume position
	out    chan<- batch
	done   <-chan struct{}

	next    position // of the coming event, but for its hash
	records []record
}

func (r *recorder) event(s *state.State, event *journalpb.Event, change state.Change) {
	r.next.epoch, r.next.sequence = s.Epoch, max(r.next.sequence, 1)
	if r.next.sequence > r.resume.sequence || r.next.sequence == r.resume.sequence && r.next.index > r.resume.index {
		recordsOf(s, event, change, func(kind string, data proto.Message) {
			r.records = append(r.records, record{change.App.ID, kind, data, r.next})
		})
	}
	r.next.index++
}

func (r *recorder) batch(end journal.Position) {
	for i := range r.records {
		r.records[i].position.hash = shortHash(end)
	}
	select {
	case r.out <- batch{end, r.records}:
	case <-r.done:
	}
	r.next, r.records = position{sequence: end.Sequence + 1}, nil
}

func recordsOf(s *state.State, event *journalpb.Event, change state.Change, add func(kind string, data proto.Message)) {
	app := change.App
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted:
		add("application.start", &weftv1.ApplicationStartData{
			Id: app.ID.String(), Name: app.Name, Type: app.Type, User: string(app.User), Queue: app.Queue.Path, Tags: app.Tags, Priority: app.Priority,
			SubmittedAt: timestamppb.New(time.UnixMilli(kind.AppSubmitted.GetReceivedMs())), StartedAt: timestamppb.New(s.Now.Wall),
		})
	case *journalpb.Event_AppEnded:
		add("application.finish", &weftv1.ApplicationFinishData{
			Id: app.ID.String(), FinishedAt: timestamppb.New(s.Now.Wall),
			Diagnostics: app.Verdict.Diagnostics, FinalStatus: app.Verdict.FinalStatus, State: app.Verdict.State,
		})
	case *journalpb.Event_AttemptStarted:
		if app.Unmanaged {
			add("attempt.start", attemptStart(app.Attempt()))
		}
	case *journalpb.Event_AttemptEnded:
		if !app.Unmanaged && app.Attempt().Node == "" {
			add("attempt.start", attemptStart(app.Attempt()))
		}
		add("attempt.finish", attemptFinish(s, app))
	case *journalpb.Event_ContainerGranted:
		if change.Ask.Master() {
			add("attempt.start", attemptStart(app.Attempt()))
		}
		add("container.start", containerStart(s, change.Container))
	case *journalpb.Event_ContainerEnded:
		add("container.finish", containerFinish(s, change.Container, kind.ContainerEnded))
	}
}

func attemptStart(attempt *state.Attempt) proto.Message {
	start := &weftv1.ApplicationAttemptStartData{Id: attempt.ID.String(), Host: string(attempt.Node), StartedAt: timestamppb.New(attempt.StartedAt)}
	if attempt.Node != "" {
		start.MasterContainerId = attempt.Master.String()
	}
	return start
}

func attemptFinish(s *state.State, app *state.App) proto.Message {
	attempt, verdict := app.Attempt(), weftv1.FinalStatus_FAILED
	if app.Verdict != nil {
		verdict = app.Verdict.FinalStatus
	}
	return &weftv1.ApplicationAttemptFinishData{
		Id: attempt.ID.String(), TrackingUrl: attempt.TrackingURL, RpcPort: attempt.RPCPort,
		Diagnostics: attempt.Diagnostics, FinalStatus: verdict, State: attempt.State, FinishedAt: timestamppb.New(s.Now.Wall),
	}
}

func containerStart(s *state.State, c *state.Container) proto.Message {
	return &weftv1.ContainerStartData{
		Id: c.ID().String(), Resources: s.Resources.Proto(c.Size()), Node: string(c.Node.Name), Priority: c.Ask.Priority,
		StartedAt: timestamppb.New(s.Now.Wall), User: string(c.App().User), Queue: c.App().Queue.Path,
		AskId: c.Ask.PublicID(), AskIndex: c.Index, Locality: c.Locality, Master: c.Ask.Master(), Opportunistic: c.Opportunistic,
	}
}

func containerFinish(s *state.State, c *state.Container, e *journalpb.ContainerEnded) proto.Message {
	held := c.Held(s.Now.Engine)
	return &weftv1.ContainerFinishData{
		Id: c.ID().String(), FinishedAt: timestamppb.New(s.Now.Wall),
		Diagnostics: e.GetDiagnostics(), ExitStatus: e.GetExitStatus(), Replaced: e.GetReplaced(),
		PeakMemoryBytes: e.GetPeakMemoryBytes(), CpuMs: e.GetCpuMs(), OutputBytes: e.GetOutputBytes(),
		MemoryMibSeconds: held.MiBSeconds, VcoreSeconds: held.VCoreSeconds,
	}
}
