package batches

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func awaitStates(t *testing.T, c *client.Client, id ids.App, b *client.Batch, want string) {
	t.Helper()
	cluster.Eventually(t, "the states "+want, func() bool {
		tasks, _, err := c.Outcomes(t.Context(), id, b)
		expect.NoError(t, err)
		var states []string
		for _, task := range tasks {
			states = append(states, string(task.State))
		}
		return strings.Join(states, " ") == want
	})
}

func TestKilledTasksEndWhereverTheyAreAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{VCores: "1"})
	user, dir := cluster.ClientOf(t, c.Config), t.TempDir()
	b := &client.Batch{
		Launch:    launch.Spec{Cwd: dir, Command: []string{"sh", "-c", `echo $WEFT_TASK_INDEX >>ran; until [ -e go ]; do sleep 0.05; done`}},
		Resources: resource.Size{VCores: resource.Core}, MaxRunning: 3, Retries: 1,
	}
	for place := range 6 {
		b.Tasks = append(b.Tasks, client.Task{Index: new(10 * place)})
	}
	id, err := user.Submit(t.Context(), client.Submission{Batch: b})
	expect.NoError(t, err)
	ran := func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "ran"))
		return strings.Join(strings.Fields(string(text)), " ")
	}
	cluster.Eventually(t, "the first task", func() bool { return ran() == "0" })

	if err := user.KillTasks(t.Context(), id, []int{10, 5}); !errors.Is(err, apierr.NotFound) {
		t.Errorf("an index that the batch lacks gave %v", err)
	}
	for range 2 { // one waits for room, and one has yet to be asked for
		expect.NoError(t, user.KillTasks(t.Context(), id, []int{20, 50}))
	}
	awaitStates(t, user, id, b, "RUNNING WAITING SKIPPED WAITING WAITING SKIPPED")
	c.Restart(cluster.Scheduler, cluster.AppMaster)
	expect.NoError(t, user.KillTasks(t.Context(), id, []int{0}))
	awaitStates(t, user, id, b, "UNFINISHED RUNNING SKIPPED WAITING WAITING SKIPPED")

	expect.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	app, err := user.Wait(t.Context(), id)
	expect.NoError(t, err)
	awaitStates(t, user, id, b, "UNFINISHED SUCCEEDED SKIPPED SUCCEEDED SUCCEEDED SKIPPED")
	const want = "FAILED: 3 of 6 tasks did not succeed, of which 2 were killed while they waited; ran 0 10 30 40"
	if got := fmt.Sprintf("%s: %s; ran %s", app.FinalStatus, app.Diagnostics, ran()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	expect.NoError(t, user.KillTasks(t.Context(), id, []int{10}))
}

func TestABatchThatWaitsEndsWithTheKillOfItsLastTask(t *testing.T) {
	t.Parallel()
	user := cluster.ClientOf(t, cluster.Shared(t).Config)
	b := &client.Batch{Launch: launch.Spec{Command: []string{"true"}}, Count: 4}
	later := client.Submission{Batch: b, Begin: time.Now().Add(time.Hour)}
	id, err := user.Submit(t.Context(), later)
	expect.NoError(t, err)
	if err := cluster.ClientOf(t, cluster.Shared(t).Config).KillTasks(t.Context(), id, []int{0}); !errors.Is(err, apierr.Forbidden) {
		t.Errorf("another user got %v", err)
	}
	expect.NoError(t, user.KillTasks(t.Context(), id, []int{2}))
	awaitStates(t, user, id, b, "WAITING WAITING SKIPPED WAITING")
	expect.NoError(t, user.KillTasks(t.Context(), id, []int{3, 0, 1}))
	if app, err := user.Wait(t.Context(), id); err != nil || app.FinalStatus != status.Killed {
		t.Errorf("it ended as %+v, %v", app, err)
	}

	b.Gang = true
	id, err = user.Submit(t.Context(), later)
	expect.NoError(t, err)
	if err := user.KillTasks(t.Context(), id, []int{0}); !errors.Is(err, apierr.Conflict) {
		t.Errorf("a member of a gang gave %v", err)
	}
}

// Short tasks wait on their nodes as successors, and their asks are long, so kills land in every place that a task can be.
func TestEachTaskOfABusyBatchSettlesOnceWhileSomeAreKilled(t *testing.T) {
	t.Parallel()
	user := cluster.ClientOf(t, cluster.Shared(t).Config)
	b := &client.Batch{Launch: launch.Spec{Command: []string{"true"}}, Count: 200, Resources: resource.Size{VCores: 40 * resource.Core}}
	id, err := user.Submit(t.Context(), client.Submission{Batch: b})
	expect.NoError(t, err)
	killed, ends := map[int]bool{}, map[int]int{}
	_, err = user.WatchBatch(t.Context(), id, b, func(task client.Outcome) error {
		if task.State == client.TaskRunning {
			return nil
		}
		ends[task.Index]++
		if task.State != client.TaskSucceeded && !killed[task.Index] {
			t.Errorf("task %d is %s", task.Index, task.State)
		}
		if task.Index%10 != 0 || task.Index+33 >= b.Count {
			return nil
		}
		some := []int{task.Index + 3, task.Index + 7, task.Index + 15, task.Index + 33}
		for _, index := range some {
			killed[index] = true
		}
		return user.KillTasks(t.Context(), id, some)
	})
	expect.NoError(t, err)
	for index := range b.Count {
		if ends[index] != 1 {
			t.Errorf("task %d ended %d times", index, ends[index])
		}
	}
}
