package clientapi_test

import (
	"fmt"
	"slices"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// In these queues, the group ops administers a, and only ann may submit to b.
const twoQueues = `{"config": {
	"root": {"queues": [{"name": "a", "admin": {"groups": ["ops"]}}, {"name": "b", "submit": {"users": ["ann"]}}]},
	"placement": [{"queue": "a"}], "groups": {"staff": {"users": ["ann"]}}
}}`

// withQueueAdmin returns a cluster with twoQueues, in which olga is in the group ops.
func withQueueAdmin(t *testing.T) *servicetest.Cluster {
	t.Helper()
	c := servicetest.Start(t)
	c.ChangeRoles(func(table *roles.Table) { table.Users["olga"] = roles.Role{Groups: []string{"ops"}} })
	c.User("admin").Must("queue-apply", twoQueues)
	return c
}

func TestOnlyItsUserAndAdminsControlAnApplication(t *testing.T) {
	t.Parallel()
	c := withQueueAdmin(t)
	ann, bob, olga := c.User("ann"), c.User("bob"), c.User("olga")
	controls := func(id ids.Attempt) []servicetest.Refusal {
		const why = "belongs to ann"
		return []servicetest.Refusal{
			refusal("log-read", field("id", id.App), apierr.Forbidden, "id", why),
			refusal("app-priority", fmt.Sprintf(`{"application_id": "%s", "priority": 3}`, id.App), apierr.Forbidden, "", why),
			refusal("app-move", fmt.Sprintf(`{"application_id": "%s", "queue": "a"}`, id.App), apierr.Forbidden, "", why),
			refusal("attempt-fail", field("attempt_id", id), apierr.Forbidden, "", why),
			refusal("app-kill", field("application_id", id.App), apierr.Forbidden, "", why),
		}
	}
	inB := ann.Submit(servicetest.Managed + `, "queue": "b"`)
	bob.WantRefusals(t, controls(inB)...)
	olga.WantRefusals(t, controls(inB)...)
	if app := bob.App(inB.App); app.GetState() != weftv1.AppState_ACCEPTED || app.GetPriority() != 0 || app.GetQueue() != "root.b" || app.GetDiagnostics() != "" {
		t.Errorf("after only refusals it is %v", app)
	}
	for name, user := range map[string]servicetest.User{"ann": ann, "olga": olga, "admin": c.User("admin")} {
		inA := ann.Submit(servicetest.Managed)
		for _, control := range controls(inA) {
			user.Must(control.Op, "%s", control.Body)
		}
		if app := ann.App(inA.App); app.GetDiagnostics() != "killed by "+name || app.GetPriority() != 3 || app.GetAttempts()[0].GetDiagnostics() != "failed by "+name {
			t.Errorf("after %s's changes it is %v", name, app)
		}
	}
	bob.WantRefusals(t,
		refusal("submit", submission(`"unmanaged": true, "queue": "b"`), apierr.Forbidden, "queue", "submit list"),
		refusal("app-move", fmt.Sprintf(`{"application_id": "%s", "queue": "b"}`, bob.Submit(servicetest.Unmanaged).App), apierr.Forbidden, "queue", "submit list"),
	)
}

func TestOnlyAdminsRunTheCluster(t *testing.T) {
	t.Parallel()
	c := withQueueAdmin(t)
	admin, olga := c.User("admin"), c.User("olga")
	c.RegisteredNode("n")
	changes := []servicetest.Refusal{
		refusal("queue-apply", twoQueues, apierr.Forbidden, "", "not an admin"),
		refusal("node-drain", `{"node": "n"}`, apierr.Forbidden, "", "not an admin"),
		refusal("node-resume", `{"node": "n"}`, apierr.Forbidden, "", "not an admin"),
		refusal("node-set", `{"node": "n", "settings": {"capacity": {"vcores": 3}}}`, apierr.Forbidden, "", "not an admin"),
		refusal("files-quota", `{"user": "olga", "bytes": 1}`, apierr.Forbidden, "", "only an admin"),
		refusal("files-list", `{"user": "ann"}`, apierr.Forbidden, "user", "only an admin"),
		refusal("files-remove", `{"user": "ann", "unused": true}`, apierr.Forbidden, "user", "only an admin"),
	}
	olga.WantRefusals(t, append(changes, refusal("files-remove", `{"unknown": true}`, apierr.Forbidden, "unknown", "only an admin"))...)
	if node := olga.Node("n"); node.GetState() != weftv1.NodeState_RUNNING || node.GetCapacity().GetVcores() != 8 {
		t.Errorf("after only refusals the node is %v", node)
	}
	for _, change := range changes {
		admin.Must(change.Op, "%s", change.Body)
	}
	if node := olga.Node("n"); node.GetState() != weftv1.NodeState_RUNNING || node.GetCapacity().GetVcores() != 3 {
		t.Errorf("after the admin's changes the node is %v", node)
	}

	// Olga asks first, since hiding the lists from her must not take them from the admin.
	for i, user := range []servicetest.User{olga, admin} {
		config := servicetest.Get[weftv1.QueueConfigReply](user.Caller, "queue-config", "{}").GetConfig()
		queues := config.GetRoot().GetQueues()
		shown := []bool{queues[0].GetAdmin() != nil, queues[1].GetSubmit() != nil, len(config.GetGroups()) > 0, len(config.GetPlacement()) > 0}
		if isAdmin := i == 1; slices.Contains(shown, !isAdmin) {
			t.Errorf("only an admin may see who is on the lists, and with admin %t it is %v", isAdmin, config)
		}
	}
}

func TestARevokedUserKeepsNoApplication(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob := c.User("ann"), c.User("bob")
	anns, bobs := ann.Submit(servicetest.Unmanaged).App, bob.Submit(servicetest.Unmanaged).App
	c.ChangeRoles(func(table *roles.Table) { table.Former.Set("ann", roles.Disowned{Revoked: true}) })

	ann.WantRefusals(t, refusal("submit", submission(servicetest.Unmanaged), apierr.Forbidden, "", "revoked"))
	ended := servicetest.Get[weftv1.ShowAppReply](bob.Caller, "app-show", `{"application_id": "%s", "wait_ms": 60000}`, anns).GetApplication()
	if ended.GetDiagnostics() != "killed by weft creds revoke" || bob.App(bobs).GetState() != weftv1.AppState_ACCEPTED {
		t.Errorf("hers is %v, and his %v", ended, bob.App(bobs))
	}

	erased := ended.GetSubmittedAt().AsTime().UnixMilli() + 1
	c.ChangeRoles(func(table *roles.Table) { table.Former.Set("ann", roles.Disowned{ErasedMs: erased}) })
	ann.WantRefusals(t, refusal("log-read", field("id", anns), apierr.Forbidden, "id", "earlier holder of the name"))
	ann.Submit(servicetest.Unmanaged)
}
