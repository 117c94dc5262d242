package clientapi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestARepeatedSubmissionMakesOneApplication(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob, body := c.User("ann"), c.User("bob"), submission(servicetest.Unmanaged)
	submit := func(user servicetest.User) string {
		return servicetest.Get[weftv1.SubmitReply](user.Caller, "submit", "%s", body).GetApplicationId()
	}
	first := submit(ann)
	c.Restart(auth.Scheduler, auth.ClientAPI)
	if again := submit(ann); again != first {
		t.Errorf("it made %s, and then %s", first, again)
	}
	bobs := submit(bob) // another user's submission_id is not his to match
	if all := appIDs(servicetest.Get[weftv1.ListAppsReply](ann.Caller, "app-list", "{}")); !slices.Equal(all, []string{first, bobs}) {
		t.Errorf("the applications are %v, want %s and %s", all, first, bobs)
	}
}

func TestAReservedIDIsUsedOnceAndByItsUser(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, body := c.User("ann"), field("reservation_id", uuid.NewString())
	reserve := func() string {
		return servicetest.Get[weftv1.ReserveAppReply](ann.Caller, "app-reserve", "%s", body).GetApplicationId()
	}
	id := reserve()
	if again := reserve(); again != id {
		t.Errorf("it reserved %s, and then %s", id, again)
	}
	fields := fmt.Sprintf(`"unmanaged": true, "application_id": %q`, id)
	c.User("bob").WantRefusals(t, refusal("submit", submission(fields), apierr.Forbidden, "application_id", "another user"))
	if got := ann.Submit(fields).App; got.String() != id {
		t.Errorf("under %s it made %s", id, got)
	}
	ann.WantRefusals(t, refusal("submit", submission(fields), apierr.Conflict, "application_id", "already been submitted"))
}

func TestAPollOfAnApplicationEndsWithItOrWithItsWait(t *testing.T) {
	t.Parallel()
	ann := servicetest.Start(t).User("ann")
	app := ann.Submit(servicetest.Unmanaged).App
	long := servicetest.Poll[weftv1.ShowAppReply](ann.Caller, "app-show", `{"application_id": "%s", "wait_ms": 60000}`, app)
	short := servicetest.Get[weftv1.ShowAppReply](ann.Caller, "app-show", `{"application_id": "%s", "wait_ms": 20}`, app)
	if got := short.GetApplication().GetState(); got != weftv1.AppState_ACCEPTED {
		t.Errorf("after a short wait it is %s", got)
	}
	for range 2 { // a kill may be repeated
		ann.Must("app-kill", `{"application_id": "%s"}`, app)
	}
	reply, err := long()
	if got := reply.GetApplication(); err != nil || got.GetState() != weftv1.AppState_KILLED || got.GetDiagnostics() != "killed by ann" || got.GetFinishedAt() == nil {
		t.Errorf("the long poll got %v, %v", got, err)
	}
}

func TestAPollOfADrainingNodeEndsWhenItIsEmpty(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	admin, node := c.User("admin"), c.RegisteredNode("a")
	task := c.RegisteredMaster(admin).Grant(1, `"launch": {"command": ["task"]}`)
	admin.Must("node-drain", `{"node": "a"}`)
	long := servicetest.Poll[weftv1.ShowNodeReply](admin.Caller, "node-show", `{"node": "a", "wait_ms": 60000}`)
	short := servicetest.Get[weftv1.ShowNodeReply](admin.Caller, "node-show", `{"node": "a", "wait_ms": 20}`)
	if short.GetNode().GetState() != weftv1.NodeState_DECOMMISSIONING || !slices.Equal(short.GetContainerIds(), []string{task}) {
		t.Errorf("while its task runs, the node is %v", short)
	}
	node.Exit(task, 0)
	if reply, err := long(); err != nil || reply.GetNode().GetState() != weftv1.NodeState_DECOMMISSIONED || len(reply.GetContainerIds()) > 0 {
		t.Errorf("the long poll got %v, %v", reply, err)
	}
	admin.Must("node-resume", `{"node": "a"}`)
	if got := admin.Node("a").GetState(); got != weftv1.NodeState_RUNNING {
		t.Errorf("once resumed it is %s", got)
	}
}

func TestReportsAddUpWhatRunsAndWaits(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")
	c.RegisteredNode("a")
	ann.Submit(servicetest.Unmanaged)
	ann.Must("app-kill", `{"application_id": "%s"}`, ann.Submit(servicetest.Unmanaged).App)
	c.RegisteredMaster(ann).Must("finish", `{"final_status": "SUCCEEDED"}`)
	master := c.RegisteredMaster(ann)
	master.Allocate(`{"skip_updates": true, "asks": [{"id": 1, "count": 5, "resources": {"memory_mib": 4096, "vcores": 1}}]}`)
	master.Updates(2)

	app := ann.App(master.App)
	if app.GetRunning() != 2 || app.GetPending() != 3 || app.GetUsed().GetMemoryMib() != 8192 || app.GetUsage().GetPending().GetMemoryMib() != 3*4096 ||
		len(app.GetOpenAsks()) != 1 || app.GetIdCeiling() < 2 {
		t.Errorf("the application is %v", app)
	}
	if node := ann.Node("a"); node.GetContainers() != 2 || node.GetUsed().GetVcores() != 2 {
		t.Errorf("the node is %v", node)
	}
	queues := servicetest.Get[weftv1.ListQueuesReply](ann.Caller, "queue-list", "{}").GetQueues()
	if len(queues) != 2 || slices.ContainsFunc(queues, func(q *weftv1.Queue) bool { return q.GetPendingContainers() != 3 || q.GetUsed().GetMemoryMib() != 8192 }) {
		t.Errorf("root and its one leaf are %v", queues)
	}
	all := servicetest.Get[weftv1.ShowClusterReply](ann.Caller, "cluster-show", "{}")
	if all.GetAcceptedApps() != 1 || all.GetKilledApps() != 1 || all.GetFinishedApps() != 1 || all.GetRunningApps() != 1 || all.GetPendingContainers() != 3 {
		t.Errorf("the cluster is %v", all)
	}
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")

	t.Run("applications", func(t *testing.T) {
		const n = 250
		tags := apitest.Numbered(10, `"%0256d"`)
		inParallel(t, n, func(int) error { return ann.Send("submit", "%s", submission(`"unmanaged": true, "tags": [`+tags+`]`)) })
		list := func(chosen []string) (all []string, pages int) {
			for reply := (&weftv1.ListAppsReply{More: true}); reply.GetMore(); pages++ {
				if err := ann.Call("app-list", &weftv1.ListAppsRequest{Page: reply.GetNextPage(), ApplicationIds: chosen}, reply); err != nil {
					t.Fatal(err)
				}
				all = append(all, appIDs(reply)...)
			}
			return all, pages
		}
		all, pages := list(nil)
		if pages < 2 || len(all) != n || !slices.IsSorted(all) || len(slices.Compact(slices.Clone(all))) != n {
			t.Fatalf("%d pages hold %v", pages, all)
		}
		chosen := slices.Concat(all[n-1:], all[1:], []string{"application_1_0001"}) // out of order, with one twice and one unknown
		if got, pages := list(chosen); pages < 2 || !slices.Equal(got, all[1:]) {
			t.Errorf("of the chosen, %d pages hold %v", pages, got)
		}
	})
	t.Run("nodes", func(t *testing.T) {
		var want, got []string
		attributes := map[string]string{}
		for i := range 64 {
			attributes[fmt.Sprintf("%0256d", i)] = apitest.Text(256)
		}
		for i := range 20 {
			want = append(want, fmt.Sprint("n", i))
			c.RegisteredNode(ids.Node(want[i]), func(r *weftv1.RegisterNodeRequest) { r.Attributes = attributes })
		}
		pages := 0
		for reply := (&weftv1.ListNodesReply{More: true}); reply.GetMore(); pages++ {
			if err := ann.Call("node-list", &weftv1.ListNodesRequest{Page: reply.GetNextPage()}, reply); err != nil {
				t.Fatal(err)
			}
			for _, node := range reply.GetNodes() {
				got = append(got, node.GetName())
			}
		}
		if pages < 2 || !slices.Equal(got, want) {
			t.Errorf("%d pages hold %v", pages, got)
		}
	})
}
