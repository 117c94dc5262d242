package clientapi_test

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const someHash = "0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f0f"

func submission(fields string) string {
	return fmt.Sprintf(`{"submission_id": %q, %s}`, uuid.NewString(), fields)
}

func field(name string, value any) string { return fmt.Sprintf(`{%q: "%v"}`, name, value) }

func refusal(op, body string, code apierr.Code, field, text string) servicetest.Refusal {
	return servicetest.Refusal{Op: op, Body: body, Code: code, Field: field, Text: text}
}

func invalid(op, body, field, text string) servicetest.Refusal {
	return refusal(op, body, apierr.Invalid, field, text)
}

func appIDs(reply *weftv1.ListAppsReply) (list []string) {
	for _, app := range reply.GetApplications() {
		list = append(list, app.GetId())
	}
	return list
}

// inParallel makes n calls, enough at a time that they share writes.
func inParallel(t *testing.T, n int, call func(i int) error) {
	t.Helper()
	var calls errgroup.Group
	calls.SetLimit(500)
	for i := range n {
		calls.Go(func() error { return call(i) })
	}
	if err := calls.Wait(); err != nil {
		t.Fatal(err)
	}
}

// The operations of users.
var (
	opsWithABody = []string{
		"submit", "app-reserve", "app-show", "app-dependents", "app-kill", "attempt-fail", "app-move", "app-priority", "queue-apply", "file-has", "file-put",
		"kept-list", "kept-read", "kept-history", "files-remove", "files-quota", "log-read", "node-show", "node-drain", "node-resume", "node-set",
		"app-pipeline", "task-list",
	}
	opsThatMayBeEmpty = []string{"cluster-show", "app-list", "queue-config", "queue-list", "files-list", "node-list"}
)

// The subtests share one cluster, since a refusal changes nothing.
func TestRefusals(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	admin, node := c.User("admin"), c.RegisteredNode("a")
	live := admin.Submit(servicetest.Unmanaged)
	absent, container := ids.App{Cluster: live.App.Cluster, Number: 999}, ids.Container{Attempt: live, Number: 1}
	app := func(fields string) string { return fmt.Sprintf(`{"application_id": "%s", %s}`, live.App, fields) }

	t.Run("malformed bodies", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			admin.WantMalformedRefused(t, opsWithABody, opsThatMayBeEmpty)
			node.WantMalformedRefused(t, []string{"file-get", "result-put", "log-put"}, nil)
		})
	})
	t.Run("of users, before anything is stored", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			admin.WantRefusals(t,
				invalid("submit", `{"unmanaged": true}`, "submission_id", "UUID"),
				invalid("submit", submission(`"name": "no master"`), "master", "required"),
				invalid("app-reserve", field("reservation_id", "a.>"), "reservation_id", "UUID"),
				invalid("app-show", "{}", "application_id", ""),
				invalid("app-show", field("application_id", "application_1_99999999999"), "application_id", "too large"),
				invalid("app-show", app(`"wait_ms": -1`), "wait_ms", "0 or more"),
				refusal("app-show", field("application_id", absent), apierr.NotFound, "application_id", absent.String()),
				invalid("app-list", field("page", "nonsense"), "page", "next_page"),
				invalid("app-list", `{"application_ids": ["nonsense"]}`, "application_ids[0]", "nonsense"),
				invalid("app-kill", field("application_id", live), "application_id", live.String()),
				invalid("attempt-fail", field("attempt_id", live.App), "attempt_id", live.App.String()),
				invalid("app-move", app(`"queue": ""`), "queue", "required"),
				refusal("app-move", fmt.Sprintf(`{"application_id": "%s", "queue": "default"}`, absent), apierr.NotFound, "application_id", absent.String()),
				invalid("app-priority", app(`"priority": -1`), "priority", "0 or more"),
				invalid("queue-apply", `{"config": {"root": {"queues": [{"name": "a.b"}]}}}`, "config.root.queues[0].name", "a.b"),
				refusal("queue-list", field("partition", "absent"), apierr.NotFound, "partition", "absent"),
				invalid("node-list", field("page", -1), "page", "next_page"),
				refusal("node-show", field("node", "a.>"), apierr.NotFound, "node", "a.>"),
				refusal("node-resume", field("node", "absent"), apierr.NotFound, "node", "absent"),
				invalid("node-drain", `{"node": "a", "timeout_ms": "9223372036854775807"}`, "timeout_ms", "must be from 0"),
				invalid("node-set", `{"node": "a", "settings": {"capacity": {"vcores": -1}}}`, "settings.capacity.vcores", "must be from 0"),
				invalid("file-has", field("sha256", "a.>"), "sha256", "a.>"),
				invalid("file-has", `{"sha256": "`+someHash+`", "size": -1}`, "size", "0 or more"),
				invalid("file-put", field("offset", -524288), "offset", "-524288"),
				invalid("file-put", field("sha256", someHash), "data", "not 0"),
				invalid("files-remove", "{}", "", "exactly one"),
				refusal("files-remove", field("id", absent), apierr.NotFound, "id", absent.String()),
				invalid("files-quota", `{"bytes": 1}`, "user", "required"),
				invalid("files-quota", `{"user": "ann", "bytes": -1}`, "bytes", "0 or more"),
				invalid("log-read", field("id", ">"), "id", ">"),
				invalid("log-read", fmt.Sprintf(`{"id": "%s", "cursor": "-1"}`, live.App), "cursor", "not a cursor"),
				invalid("log-read", fmt.Sprintf(`{"id": "%s", "taken": true}`, container), "taken", "whole application"),
				refusal("log-read", field("id", absent), apierr.NotFound, "id", absent.String()),
				refusal("kept-list", field("id", live.App), apierr.NotFound, "id", "no files"),
				invalid("kept-read", field("id", live.App), "sha256", "hexadecimal"),
				invalid("kept-history", app(`"since": "2026-01-01T00:00:00Z"`), "", "leave out kinds and since"),
				invalid("kept-history", app(`"cursor": "nonsense"`), "cursor", "nonsense"),
			)
		})
	})
	t.Run("of nodes", func(t *testing.T) {
		node.WantRefusals(t,
			invalid("file-get", field("container_id", "nonsense"), "container_id", "nonsense"),
			invalid("file-get", field("container_id", container), "sha256", "hexadecimal"),
			invalid("result-put", fmt.Sprintf(`{"container_id": "%s", "begin": -1}`, container), "begin", "0 or more"),
			invalid("log-put", `{"chunks": [{"container_id": "nonsense"}]}`, "chunks[0].container_id", "nonsense"),
			invalid("log-put", fmt.Sprintf(`{"chunks": [{"container_id": "%s", "offset": -1}]}`, container), "chunks[0].offset", "0 or more"),
		)
	})
	t.Run("by the scheduler", func(t *testing.T) {
		admin.WantRefusals(t,
			refusal("submit", submission(`"unmanaged": true, "queue": "absent"`), apierr.NotFound, "queue", "absent"),
			refusal("app-move", app(`"queue": "absent"`), apierr.NotFound, "queue", "absent"),
			refusal("app-kill", field("application_id", absent), apierr.NotFound, "application_id", absent.String()),
			refusal("app-kill", field("application_id", ids.App{Cluster: 1, Number: live.App.Number}), apierr.NotFound, "application_id", "application_1_"),
			refusal("attempt-fail", field("attempt_id", ids.Attempt{App: live.App, Number: 2}), apierr.NotFound, "attempt_id", "no attempt"),
			refusal("attempt-fail", field("attempt_id", ids.Attempt{App: live.App}), apierr.NotFound, "attempt_id", "no attempt"),
		)
	})

	apps := servicetest.Get[weftv1.ListAppsReply](admin.Caller, "app-list", "{}").GetApplications()
	if len(apps) != 1 || apps[0].GetState() != weftv1.AppState_ACCEPTED {
		t.Errorf("after only refusals, the applications are %v", apps)
	}
}
