package pipeline

import (
	"testing"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

// There are 2^64 paths from its last stage to its first.
func TestAFailureIsTracedThroughManyDiamonds(t *testing.T) {
	waiting := func(upstreams ...*run) *run {
		r := &run{
			job: &batch.Job{Batch: client.Batch{Count: 2}}, start: new(history.ApplicationStartData), barred: map[int]bool{},
			tasks: []client.Outcome{{State: client.TaskWaiting}, {State: client.TaskWaiting}},
		}
		for _, upstream := range upstreams {
			r.after = append(r.after, link{client.Dependency{Kind: status.AfterEach}, upstream})
		}
		return r
	}
	last := waiting()
	last.tasks[1].State = client.TaskFailed
	for range 64 {
		last = waiting(waiting(last), waiting(last))
	}
	if last.doomed(0) || !last.doomed(1) {
		t.Error("task 1, and no other, waits for a failure")
	}
}
