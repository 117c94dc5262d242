package clientapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/prototext"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestOnlyItsUserAndTheClustersAdminsSeeOrSearchABatchsLines(t *testing.T) {
	t.Parallel()
	c := withQueueAdmin(t)
	ann := c.User("ann")
	app := ann.Submit(`"batch": {"wait": true, "template": {"command": ["secret-tool", "{{x}}", "{1}"]}, "arg_names": ["sample"], ` +
		taskFile(t, ann, `{"args": ["Secret-a"]}`, `{"args": ["b"]}`, `{"index": 9, "args": ["secret-c"]}`) + `}`).App
	list := func(user ids.User, search string) (reply *weftv1.ListTasksReply, indexes string) {
		reply = servicetest.Get[weftv1.ListTasksReply](c.User(user).Caller, "task-list", `{"application_id": "%s", "search": %q}`, app, search)
		for _, task := range reply.GetTasks() {
			indexes += fmt.Sprint(task.GetIndex())
		}
		return reply, indexes
	}
	// Each outsider searches just after an insider, whose result is then at hand.
	for insider, outsider := range map[ids.User]ids.User{"ann": "bob", "admin": "olga"} {
		reply, found := list(insider, "SECRET")
		if found != "09" || reply.GetTasks()[1].GetLine() != "secret-c" || strings.Join(reply.GetCommand(), " ") != "secret-tool {x} {sample}" || !reply.GetRerunnable() {
			t.Errorf("%s finds %v", insider, reply)
		}
		if reply, found = list(outsider, "SECRET"); found != "" || reply.GetMatches() != 0 {
			t.Errorf("%s finds %v", outsider, reply)
		}
		for search, want := range map[string]string{"": "019", "9": "9"} {
			reply, found = list(outsider, search)
			if found != want || !reply.GetOutline() || reply.GetRerunnable() || reply.GetCounts().GetWaiting() != 3 || strings.Contains(prototext.Format(reply), "ecret") {
				t.Errorf("for %q, %s sees %v", search, outsider, reply)
			}
		}
	}

	body := func(fields string) string { return fmt.Sprintf(`{"application_id": "%s", %s}`, app, fields) }
	absent := app
	absent.Number = 999
	ann.WantRefusals(t,
		invalid("task-list", body(`"limit": 101`), "limit", "from 1 to 100"),
		invalid("task-list", body(`"offset": -1`), "offset", "0 or more"),
		refusal("task-list", body(`"search": "`+strings.Repeat("x", 257)+`"`), apierr.Limit, "search", "the limit is 256"),
		invalid("task-list", field("application_id", ann.Submit(servicetest.Unmanaged).App), "application_id", "is not a batch"),
		refusal("task-list", field("application_id", ann.Submit(`"batch": {"wait": true, "count": 500001, "launch": {"command": ["x"]}}`).App), apierr.Limit, "", "weft app tasks"),
		refusal("task-list", field("application_id", absent), apierr.NotFound, "application_id", absent.String()),
		refusal("app-pipeline", field("application_id", absent), apierr.NotFound, "application_id", absent.String()),
	)
}

func TestALongPipelineIsCutToTheNearestStages(t *testing.T) {
	t.Parallel()
	ann := servicetest.Start(t).User("ann")
	chain := []string{ann.Submit(servicetest.Managed).App.String()}
	for len(chain) < 51 {
		request := fmt.Sprintf(`{%s, "begin": {"submission_id": %q, "after": [{"application_id": %q, "kind": "ENDED"}]}}`, servicetest.Managed, uuid.NewString(), chain[len(chain)-1])
		chain = append(chain, servicetest.Get[weftv1.SubmitReply](ann.Caller, "submit", "%s", request).GetApplicationId())
	}
	for _, c := range []struct{ from, first int }{{0, 0}, {50, 1}} {
		reply := servicetest.Get[weftv1.ShowPipelineReply](ann.Caller, "app-pipeline", `{"application_id": %q}`, chain[c.from])
		stages := reply.GetStages()
		if len(stages) != 50 || !reply.GetMore() || stages[0].GetApplicationId() != chain[c.first] || fmt.Sprint(stages[1].GetWaitsFor()) != fmt.Sprint(chain[c.first:c.first+1]) {
			t.Errorf("from stage %d: %v", c.from, reply)
		}
	}
}
