package historywriter

import (
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/historywriter/internal/ledger"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/shared/ids"
)

// record is a start or finish record on its way to the stream.
type record struct {
	cursor
	app  ids.App
	kind string // the end of its subject
	data proto.Message
}

// batch is what one batch of the journal gives.
type batch struct {
	sequence uint64
	made     uint64 // records, up to and with its own
	records  []record
	snapshot *journal.Snapshot // if one was due
}

// recorder makes records and snapshots from the journal. The same journal always gives the same records, and
// the n-th is message n of the stream. That is how a writer resumes, even if retention has left it no record.
type recorder struct {
	out       chan<- batch
	done      <-chan struct{}
	ledger    *ledger.Ledger
	live      *liveApps
	snapshots snapshotSchedule
	log       *zap.Logger

	made    uint64
	index   int // of the coming event
	records []record
}

func (r *recorder) loaded(s *state.State, head *journalpb.SnapshotHead) {
	r.live.load(s)
	r.made, r.snapshots.since = head.GetHistoryRecords(), 0
	r.send(batch{sequence: head.GetSequence(), made: r.made})
}

func (r *recorder) event(s *state.State, event *journalpb.Event, change state.Change) {
	recordsOf(s, event, change, func(kind string, data proto.Message) {
		r.made++
		r.records = append(r.records, record{cursor{r.made, position{epoch: s.Epoch, index: r.index}}, change.App.ID, kind, data})
	})
	r.ledger.Event(s, event, change)
	r.live.touch(change.App)
	r.index++
}

func (r *recorder) batch(s *state.State, end journal.Position, bytes int) {
	b := batch{sequence: end.Sequence, made: r.made, records: r.records}
	for i := range b.records {
		b.records[i].position.sequence, b.records[i].position.hash = end.Sequence, shortHash(end)
	}
	r.ledger.Advance(s.Now)
	r.live.publish(s)
	if r.snapshots.due(bytes) {
		snapshot, err := r.snapshot(s, end)
		r.snapshots.last, r.snapshots.since = len(snapshot.Data), 0
		if err == nil {
			b.snapshot = snapshot
		} else {
			r.log.Error("cannot make a snapshot, so the journal grows", zap.Error(err))
		}
	}
	r.send(b)
	r.index, r.records = 0, nil
}

func (r *recorder) snapshot(s *state.State, end journal.Position) (*journal.Snapshot, error) {
	snapshot, err := journal.NewSnapshot(s, end, r.made)
	if err != nil {
		return snapshot, err
	}
	totals, err := r.ledger.Save()
	if err != nil {
		return snapshot, err
	}
	return snapshot, snapshot.AddLedger(totals)
}

func (r *recorder) send(b batch) {
	select {
	case r.out <- b:
	case <-r.done:
	}
}

func recordsOf(s *state.State, event *journalpb.Event, change state.Change, add func(kind string, data proto.Message)) {
	app := change.App
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_AppSubmitted:
		add("application.start", &weftv1.ApplicationStartData{
			Id: app.ID.String(), Name: app.Name, Type: app.Type, User: string(app.User), Queue: app.Queue.Path, Tags: app.Tags, Priority: app.Priority,
			SubmittedAt: timestamppb.New(time.UnixMilli(min(kind.AppSubmitted.GetReceivedMs(), s.Now.Wall.UnixMilli()))), StartedAt: timestamppb.New(s.Now.Wall),
			Dependencies: kind.AppSubmitted.GetDependencies(),
		})
	case *journalpb.Event_AppEnded:
		add("application.finish", &weftv1.ApplicationFinishData{
			Id: app.ID.String(), FinishedAt: timestamppb.New(s.Now.Wall),
			Diagnostics: app.Verdict.Diagnostics, FinalStatus: app.Verdict.FinalStatus, State: app.Verdict.State, FinalQueue: app.Queue.Path,
		})
	case *journalpb.Event_AttemptStarted:
		if app.Unmanaged || app.Hosted {
			add("attempt.start", attemptStart(app.Attempt()))
		}
	case *journalpb.Event_AttemptEnded:
		if !app.Unmanaged && !app.Hosted && app.Attempt().Node == "" {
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
	case *journalpb.Event_TasksSkipped:
		for _, task := range kind.TasksSkipped.GetTasks() {
			add("task.skip", &weftv1.TaskSkipData{
				ApplicationId: app.ID.String(), Place: task.GetPlace(), Index: task.GetIndex(), Cause: task.GetCause(), SkippedAt: timestamppb.New(s.Now.Wall),
			})
		}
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
		StartedAt: timestamppb.New(s.Now.Wall), User: string(c.App().User), Group: c.App().Group, Queue: c.App().Queue.Path,
		AskId: c.Ask.PublicID(), AskIndex: c.Index, Locality: c.Locality, Master: c.Ask.Master(), Opportunistic: c.Opportunistic, Successor: c.Successor,
	}
}

func containerFinish(s *state.State, c *state.Container, e *journalpb.ContainerEnded) proto.Message {
	held := c.Held(s.Now.Engine)
	return &weftv1.ContainerFinishData{
		Id: c.ID().String(), FinishedAt: timestamppb.New(s.Now.Wall),
		Diagnostics: e.GetDiagnostics(), ExitStatus: e.GetExitStatus(), Replaced: e.GetReplaced(),
		PeakMemoryBytes: e.GetPeakMemoryBytes(), CpuMs: e.GetCpuMs(), OutputBytes: e.GetOutputBytes(),
		MemoryMibSeconds: held.MiBSeconds, VcoreSeconds: held.VCoreSeconds, HeldMs: (s.Now.Engine - c.GrantedAt).Milliseconds(),
		Execs: c.Execs.GetCount(), ExecPrograms: c.Execs.GetPrograms(), Moves: c.App().Moves.Of(c.Number),
	}
}
