package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
)

// batchRig has one node, and a batch that has been submitted and scheduled.
type batchRig struct {
	*rig
	app     *state.App
	session uint64
}

func newBatchRig(t *testing.T, tasks int32) batchRig {
	r := batchRig{rig: newRig(t)}
	joined, err := r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
		Node: "n", Request: &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: &weftv1.Resources{MemoryMib: 1024, Vcores: 1}},
	}}})
	r.accepted(err)
	r.session = joined.GetSession()
	r.accepted(r.submitBatch(&weftv1.Batch{Launch: &weftv1.Launch{Command: []string{"true"}}, Count: &tasks}, nil))
	r.engine.Schedule(r.now, 1000)
	r.app = r.state.Apps.Get(1)
	return r
}

func (r batchRig) submitBatch(batch *weftv1.Batch, list []byte) error {
	step, err := batchmaster.Review(batch, batchmaster.NewView(), batchmaster.MinWindow).Step(nil)
	r.accepted(err)
	_, err = r.do(&journalpb.Command{Kind: &journalpb.Command_Submit{Submit: &journalpb.Submit{
		Caller: &journalpb.Caller{User: "ann"}, Request: &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Batch: batch},
		Asks: step.Asks, Checkpoint: step.Checkpoint, TaskList: list,
	}}})
	return err
}

// nextStep returns the command of the master's next step, and does not send it.
func (r batchRig) nextStep(window int) *journalpb.Command {
	step, err := batchmaster.Review(r.app.Batch.GetBatch(), batchmaster.ViewOf(r.app), window).Step(nil)
	r.accepted(err)
	cursor := r.state.Committed(r.app)
	for _, u := range r.app.Updates.Uncommitted {
		cursor = r.state.Next(cursor, u)
	}
	return &journalpb.Command{Kind: &journalpb.Command_Allocate{Allocate: &journalpb.Allocate{
		Target: &journalpb.Target{Cluster: r.app.ID.Cluster, App: 1, Attempt: 1},
		Asks:   step.Asks, Commit: cursor.Proto(), Checkpoint: step.Checkpoint, Serial: r.app.Updates.Serial + 1,
	}}}
}

func TestABatchOfOneTaskNeedsOnlyItsSubmissionAndItsExit(t *testing.T) {
	for exit, verdict := range []weftv1.FinalStatus_Value{weftv1.FinalStatus_SUCCEEDED, weftv1.FinalStatus_FAILED} {
		t.Run(verdict.String(), func(t *testing.T) {
			r := newBatchRig(t, 1)
			task := r.app.Containers.Get(1)
			if r.app.Containers.Len() != 1 || task.Phase != state.PhaseStarted || r.app.State() != weftv1.AppState_RUNNING {
				t.Fatalf("after its submission it is %s, with %d containers", r.app.State(), r.app.Containers.Len())
			}
			_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: &journalpb.ReportExits{
				Node: "n", Request: &weftv1.ReportRequest{Session: r.session, Exits: []*weftv1.ContainerExit{{ContainerId: task.ID().String(), ExitStatus: int32(exit)}}},
			}}})
			if err != nil || !r.app.Ended() || r.app.Verdict.FinalStatus != verdict || r.app.Attempt().State != weftv1.AttemptState_FINISHED {
				t.Errorf("after its exit it is %s, with the verdict %v: %v", r.app.State(), r.app.Verdict, err)
			}
		})
	}
}

func TestOfTwoStepsFromOneCheckpointOnlyTheFirstIsTaken(t *testing.T) {
	r := newBatchRig(t, 1000)
	narrow, wide := r.nextStep(100), r.nextStep(batchmaster.MaxWindow) // whose asks end at other tasks
	_, err := r.do(narrow)
	r.accepted(err)
	pending := r.app.Pending
	for _, late := range []*journalpb.Command{wide, narrow} {
		if _, err := r.do(late); !errors.Is(err, apierr.Stale) || r.app.Pending != pending {
			t.Errorf("got %v, and %d tasks wait where %d did", err, r.app.Pending, pending)
		}
	}
	_, err = r.do(r.nextStep(batchmaster.MaxWindow))
	if err != nil || r.app.Pending+int64(r.app.Running) != 1000 {
		t.Errorf("%d tasks wait and %d run: %v", r.app.Pending, r.app.Running, err)
	}
}

func TestABatchKeepsItsTimeoutWhenTheQueuesMaximumIsLowered(t *testing.T) {
	r := batchRig{rig: newRig(t)}
	batch := &weftv1.Batch{Launch: &weftv1.Launch{Command: []string{"true"}, TimeoutMs: new(time.Hour.Milliseconds())}, Count: new(int32(1000))}
	r.accepted(r.submitBatch(batch, nil))
	r.engine.Schedule(r.now, 1000)
	r.app = r.state.Apps.Get(1)
	_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_ApplyQueues{ApplyQueues: &journalpb.ApplyQueues{
		Caller: &journalpb.Caller{Admin: true}, Version: r.state.ConfigVersion,
		Config: &weftv1.QueueConfig{Root: &weftv1.QueueSpec{MaxTimeoutMs: 1000, Queues: []*weftv1.QueueSpec{{Name: "default"}}}},
	}}})
	r.accepted(err)
	first := r.app.Pending
	if _, err := r.do(r.nextStep(batchmaster.MaxWindow)); err != nil || r.app.Pending <= first {
		t.Fatalf("%d tasks wait where %d did: %v", r.app.Pending, first, err)
	}
	for _, ask := range r.app.Asks {
		if ask.TimeLimit != time.Hour {
			t.Errorf("ask %d has a limit of %s", ask.ID, ask.TimeLimit)
		}
	}
	if err := r.submitBatch(batch, nil); !errors.Is(err, apierr.Limit) {
		t.Errorf("a new batch got %v", err)
	}
}

func TestASnapshotHoldsABatch(t *testing.T) {
	r := newBatchRig(t, 5)
	loaded, err := state.Load(r.state.Save())
	r.accepted(err)
	if app := loaded.Apps.Get(1); !app.Hosted || app.Unmanaged || !proto.Equal(app.Batch, r.app.Batch) || app.Updates.Serial != 1 {
		t.Errorf("got %+v", app.Settings)
	}
}

func TestNewBatchesLeaveLiveOnesRoomToAsk(t *testing.T) {
	r := newBatchRig(t, 1000)
	list := make([]byte, 1<<20)
	var err error
	for err == nil {
		err = r.submitBatch(r.app.Batch.GetBatch(), list)
	}
	r.refused(err, "the limit for one user")
	_, err = r.do(r.nextStep(batchmaster.MaxWindow))
	r.accepted(err)
}
