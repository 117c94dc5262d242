package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
	"github.com/weftrm/weft/shared/status"
)

// reloaded starts the scheduler again from a snapshot.
func (r batchRig) reloaded() batchRig {
	var saved journalpb.SavedState
	data, err := proto.Marshal(r.state.Save())
	r.accepted(err)
	r.accepted(proto.Unmarshal(data, &saved))
	r.state, err = state.Load(&saved)
	r.accepted(err)
	r.engine, r.app = engine.New(r.state, nil, engine.Config{LaunchExpiry: time.Hour}), r.state.Apps.Get(1)
	r.accepted(r.engine.Lead(r.now, r.state.Terms[journalpb.Role_ROLE_SCHEDULER]+1))
	r.accepted(r.engine.Audit())
	return r
}

func (r batchRig) killTasks(places ...int32) {
	c := &journalpb.KillTasks{Caller: &journalpb.Caller{User: "ann"}, Target: &journalpb.Target{Cluster: r.app.ID.Cluster, App: 1}}
	for _, place := range places {
		c.Tasks = append(c.Tasks, &journalpb.TaskSkip{Place: place, Index: place})
	}
	_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_KillTasks{KillTasks: c}})
	r.accepted(err)
}

func TestASnapshotHoldsWhichTasksWereKilled(t *testing.T) {
	const count = 1000
	r := newBatchRig(t, count)
	if !r.app.Kills.Begun(4) || r.app.Kills.Begun(count-1) {
		t.Fatal("the first ask should have the first tasks, and not the last")
	}
	r.killTasks(3, count-1)
	r = r.reloaded()
	r.killTasks(3, 4, count-1)
	if r.app.TasksSettled != 3 || r.app.Kills.Dropped != 2 {
		t.Errorf("%d tasks are settled and %d dropped, want 3 and 2", r.app.TasksSettled, r.app.Kills.Dropped)
	}
	_, err := r.do(r.nextStep(batchmaster.MaxWindow))
	r.accepted(err)
	if left := r.app.Pending + int64(r.app.Running); left != count-3 || r.app.TasksSettled != 3 || r.app.Kills.Dropped != 3 {
		t.Errorf("with all asked for, %d tasks wait or run, %d are settled and %d dropped", left, r.app.TasksSettled, r.app.Kills.Dropped)
	}
}

func TestASnapshotHoldsHowOftenATaskWasRequeued(t *testing.T) {
	r := batchRig{rig: newRig(t)}
	joined, err := r.do(&journalpb.Command{Kind: &journalpb.Command_RegisterNode{RegisterNode: &journalpb.RegisterNode{
		Node: "n", Request: &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: &weftv1.Resources{MemoryMib: 1024, Vcores: 1}},
	}}})
	r.accepted(err)
	r.accepted(r.submitBatch(&weftv1.Batch{Launch: &weftv1.Launch{Command: []string{"true"}, Requeue: new(true)}, Count: new(int32(1))}, nil))
	for want := range int32(3) {
		r.engine.Schedule(r.now, 1000)
		r.engine.Take()
		r = r.reloaded()
		task := slices.Collect(r.app.Containers.All())[0]
		if got := task.Ask.RestartsOf(task.Index); got != want {
			t.Fatalf("it has %d restarts, want %d", got, want)
		}
		exit := &weftv1.ContainerExit{ContainerId: task.ID().String(), ExitStatus: int32(status.ExitRequeued)}
		_, err := r.do(&journalpb.Command{Kind: &journalpb.Command_ReportExits{ReportExits: &journalpb.ReportExits{
			Node: "n", Request: &weftv1.ReportRequest{Session: joined.GetSession(), Exits: []*weftv1.ContainerExit{exit}},
		}}})
		r.accepted(err)
	}
}
