package clientapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
)

// Package check has each limit of form. These show that nothing on the way to the scheduler has a lower one.
func TestTheLargestRequestsAreTaken(t *testing.T) {
	t.Parallel()
	admin := servicetest.Start(t).User("admin")
	name := apitest.Text(apitest.Stated(t, "Names", 0))
	id := admin.Submit(fmt.Sprintf(`%s, "name": %q, "type": %[2]q, "tags": [%[2]q, %s], "max_attempts": %d`,
		servicetest.Managed, name, apitest.Numbered(apitest.Stated(t, "Names", 1)-1, `"t%d"`), apitest.Stated(t, "`max_attempts`", 0)))
	apitest.WantLimit(t, apitest.Stated(t, "Diagnostics", 0), apierr.Limit, "diagnostics", func(n int) error {
		return admin.Send("attempt-fail", `{"attempt_id": "%s", "diagnostics": %q}`, id, apitest.Text(n))
	})
	apitest.WantLimit(t, 1000, apierr.Limit, "application_ids", func(n int) error {
		return admin.Send("app-list", `{"application_ids": [%s]}`, apitest.Numbered(n, `"application_1_%04d"`))
	})

	const queues = `{"config": {"root": {"queues": [%s]}}}`
	depth := apitest.Stated(t, "Queues", 1)
	admin.Must("queue-apply", queues, strings.Repeat(`{"name": "q", "queues": [`, depth)+strings.Repeat("]}", depth))
	admin.Must("queue-apply", queues, apitest.Numbered(apitest.Stated(t, "Queues", 0), `{"name": "q%d"}`))
	config := apitest.Padded(apitest.Stated(t, "The whole configuration", 0), func(text string) *weftv1.QueueConfig {
		return &weftv1.QueueConfig{
			Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "default"}}}, Groups: map[string]*weftv1.Group{"g": {Users: []string{text}}},
		}
	})
	if err := admin.Call("queue-apply", &weftv1.ApplyQueuesRequest{Config: config}, new(weftv1.Reply)); err != nil {
		t.Errorf("the largest configuration got %v", err)
	}
}

func TestLimitsOnLiveApplications(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	submit := func(user servicetest.User) error {
		return user.Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Unmanaged: true}, new(weftv1.Reply))
	}
	ann, bob := c.User("ann"), c.User("bob")
	each, all := apitest.Stated(t, "Live applications", 0), apitest.Stated(t, "Live applications", 1)
	first := ann.Submit(servicetest.Unmanaged).App
	inParallel(t, each-1, func(int) error { return submit(ann) })
	apitest.WantRefusal(t, submit(ann), apierr.Limit, "", fmt.Sprintf("ann has %d live applications", each))
	inParallel(t, all-each, func(int) error { return submit(bob) })
	apitest.WantRefusal(t, submit(c.User("admin")), apierr.Limit, "", fmt.Sprintf("the cluster has %d live applications", all))

	ann.Must("app-kill", `{"application_id": "%s"}`, first)
	ann.Must("app-show", `{"application_id": "%s", "wait_ms": 60000}`, first)
	ann.Submit(servicetest.Unmanaged)
}

func TestLimitOnReservedIDs(t *testing.T) {
	t.Parallel()
	ann, limit := servicetest.Start(t).User("ann"), apitest.Stated(t, "Reserved ids", 0)
	reserve := func(int) error { return ann.Send("app-reserve", `{"reservation_id": %q}`, uuid.NewString()) }
	inParallel(t, limit, reserve)
	apitest.WantRefusal(t, reserve(0), apierr.Limit, "", fmt.Sprintf("ann has %d reserved ids", limit))
}

func TestLimitOnRequestsInProgressHoldsBackOnlyItsCaller(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob, limit := c.User("ann"), c.User("bob"), apitest.Stated(t, "Requests in progress", 0)
	app := bob.Submit(servicetest.Unmanaged).App
	for range limit + 10 { // the refusal says how many were let in
		if err := ann.Conn.Publish(ann.Prefix+"app-show", fmt.Appendf(nil, `{"application_id": "%s", "wait_ms": 60000}`, app)); err != nil {
			t.Fatal(err)
		}
	}
	apitest.WantRefusal(t, ann.Send("app-show", "{}"), apierr.Limit, "", fmt.Sprintf("%d of this caller's requests", limit))
	bob.App(app)
}

func TestAFullJournalRefusesOnlyNewWork(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t, servicetest.SmallJournal)
	ann, earlier := c.User("ann"), submission(servicetest.Unmanaged)
	app := servicetest.Get[weftv1.SubmitReply](ann.Caller, "submit", "%s", earlier).GetApplicationId()
	c.FillJournal()
	c.WantNoCommands(t, func() {
		ann.WantRefusals(t,
			refusal("submit", submission(servicetest.Unmanaged), apierr.Limit, "", "journal"),
			refusal("app-reserve", field("reservation_id", uuid.NewString()), apierr.Limit, "", "journal"),
		)
	})
	if again := servicetest.Get[weftv1.SubmitReply](ann.Caller, "submit", "%s", earlier).GetApplicationId(); again != app {
		t.Errorf("a repeat of the submission that made %s got %s", app, again)
	}
	ann.Must("app-kill", `{"application_id": %q}`, app)
}
