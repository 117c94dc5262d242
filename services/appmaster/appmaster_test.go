package appmaster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"go.uber.org/goleak"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func refusal(op, body string, code apierr.Code, field, text string) servicetest.Refusal {
	return servicetest.Refusal{Op: op, Body: body, Code: code, Field: field, Text: text}
}

// The subtests share one cluster, since a refusal changes nothing.
func TestRefusals(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, node := c.User("ann"), c.RegisteredNode("a")
	master, unregistered := c.RegisteredMaster(ann), c.Master(ann.Submit(servicetest.Unmanaged))
	unknown, foreign := ids.Container{Attempt: master.Attempt, Number: 999999}, ids.Container{Attempt: unregistered.Attempt, Number: 1}

	// Each bad part comes after a good ask, which must not be taken either.
	const good = `{"asks": [{"id": 1, "count": 1}`
	ask := func(fields string, code apierr.Code, field, text string) servicetest.Refusal {
		return refusal("allocate", good+`, {`+fields+`}]}`, code, field, text)
	}
	with := func(fields string, code apierr.Code, field, text string) servicetest.Refusal {
		return refusal("allocate", good+`], `+fields+`}`, code, field, text)
	}
	launch := func(id ids.Container) string {
		return fmt.Sprintf(`"launches": [{"container_id": "%s", "launch": {"command": ["a"]}}]`, id)
	}

	t.Run("malformed bodies", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			master.WantMalformedRefused(t, []string{"allocate", "finish"}, []string{"register"})
			ann.WantMalformedRefused(t, []string{"credentials"}, nil)
			node.WantMalformedRefused(t, []string{"credentials"}, nil)
		})
	})
	t.Run("before anything is stored", func(t *testing.T) {
		c.WantNoCommands(t, func() {
			unregistered.WantRefusals(t, refusal("allocate", good+"]}", apierr.Conflict, "", "call register first"))
			master.WantRefusals(t,
				ask(`"id": 2, "count": -3`, apierr.Invalid, "asks[1].count", "not -3"),
				ask(`"id": 2, "count": 4294967297`, apierr.Invalid, "", "count"),
				ask(`"id": 2, "count": 1, "resources": {"vcores": "NaN"}`, apierr.Invalid, "asks[1].resources.vcores", "NaN"),
				with(`"wait_ms": -1`, apierr.Invalid, "wait_ms", "0 or more"),
				with(`"cancels": [-1]`, apierr.Invalid, "cancels[0]", "1 or more"),
				with(`"blacklist": {"hosts": [""]}`, apierr.Invalid, "blacklist.hosts[0]", "required"),
				with(`"cursor": "nonsense"`, apierr.Invalid, "cursor", "not a cursor"),
				with(`"cursor": "0.1.999999"`, apierr.Stale, "cursor", "past the end"),
				with(`"cursor": "7.1.0"`, apierr.Stale, "cursor", "epoch 7"),
				with(`"commit": {"cursor": "nonsense"}`, apierr.Invalid, "commit.cursor", "not a cursor"),
				with(`"releases": ["nonsense"]`, apierr.Invalid, "releases[0]", "nonsense"),
				with(`"releases": ["`+foreign.String()+`"]`, apierr.Forbidden, "releases[0]", "does not belong"),
				with(`"resizes": [{"container_id": "`+foreign.String()+`"}]`, apierr.Forbidden, "resizes[0].container_id", "does not belong"),
				with(launch(foreign), apierr.Forbidden, "launches[0].container_id", "does not belong"),
				refusal("register", `{"rpc_port": -1}`, apierr.Invalid, "rpc_port", "not -1"),
				refusal("register", `{"page": "nonsense"}`, apierr.Invalid, "page", "next_page"),
				refusal("finish", `{"final_status": 99}`, apierr.Invalid, "final_status", "not 99"),
			)
			ann.WantRefusals(t,
				refusal("credentials", `{"attempt_id": "nonsense"}`, apierr.Invalid, "attempt_id", "nonsense"),
				refusal("credentials", `{"attempt_id": "`+master.String()+`"}`, apierr.Invalid, "public_key", "NATS user key"),
			)
		})
	})
	t.Run("by the scheduler", func(t *testing.T) {
		master.WantRefusals(t,
			ask(`"id": 1, "count": 2`, apierr.Conflict, "asks[1].id", "other content"),
			ask(`"id": 2, "count": 1, "resources": {"others": {"fpga": 1}}`, apierr.NotFound, "asks[1].resources.others", "fpga"),
			ask(`"id": 2, "count": 1, "partition": "absent"`, apierr.NotFound, "asks[1].partition", "absent"),
			with(`"releases": ["`+unknown.String()+`"]`, apierr.NotFound, "releases[0]", "999999"),
			with(launch(unknown), apierr.NotFound, "launches[0].container_id", "999999"),
		)
	})

	if has := master.Register(); len(has.GetSeenAsks())+len(has.GetContainers()) > 0 {
		t.Errorf("after only refusals, the application has %v", has)
	}
	master.Grant(1, `"priority": 0`)
}

func TestTheNextAttemptInheritsAndTheLastIsRefused(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, node := c.User("ann"), c.RegisteredNode("a")
	first := c.Master(ann.Submit(servicetest.Managed))
	container := ann.AwaitLaunch(first.Attempt)
	first.Register()
	running, ending := first.Grant(1, task), first.Grant(2, task)
	first.Checkpoint(1, []byte("two tasks"))
	first.Allocate(`{"blacklist": {"hosts": ["bad"]}}`)
	poll := servicetest.Poll[weftv1.AllocateReply](first.Caller, "allocate", `{"cursor": %q, "wait_ms": 60000}`, first.Cursor)

	ann.Must("attempt-fail", `{"attempt_id": "%s"}`, first.Attempt)
	_, err := poll()
	apitest.WantRefusal(t, err, apierr.Stale, "", first.String())
	node.Stop(container)
	node.Exit(ending, 3)
	second := c.Master(ids.Attempt{App: first.App, Number: 2})
	ann.AwaitLaunch(second.Attempt)
	first.WantRefusals(t,
		refusal("register", "{}", apierr.Stale, "", first.String()),
		refusal("allocate", "{}", apierr.Stale, "", first.String()),
		refusal("allocate", `{"asks": [{"id": 3, "count": 1}]}`, apierr.Stale, "", first.String()),
		refusal("finish", `{"final_status": "SUCCEEDED"}`, apierr.Stale, "", first.String()),
	)
	if app := ann.App(first.App); app.GetState() != weftv1.AppState_ACCEPTED || app.GetRunning() != 1 || app.GetPending() > 0 {
		t.Errorf("the stale attempt changed its application: %v", app)
	}

	left := second.Register()
	if containers, seen := left.GetContainers(), left.GetSeenAsks(); len(containers) != 1 || containers[0].GetId() != running ||
		len(seen) != 1 || seen[0].GetLast() != 2 || string(left.GetCheckpoint()) != "two tasks" || !slices.Equal(left.GetBlacklist().GetHosts(), []string{"bad"}) {
		t.Errorf("the next attempt is handed %v", left)
	}
	second.Cursor = left.GetCursor()
	if got := second.Updates(1); len(got) != 1 || got[0].GetCompleted().GetContainer().GetId() != ending || got[0].GetCompleted().GetExitStatus() != 3 {
		t.Errorf("of what happened in between, it is told %v", got)
	}
}

func TestFinishMayBeRepeatedButNotChanged(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")
	master := c.RegisteredMaster(ann)
	for range 2 {
		master.Must("finish", `{"final_status": "FAILED", "diagnostics": "no luck"}`)
	}
	master.WantRefusals(t,
		refusal("finish", `{"final_status": "SUCCEEDED"}`, apierr.Conflict, "final_status", "already finished as FAILED"),
		refusal("allocate", "{}", apierr.Stale, "", master.String()),
	)
	if app := ann.App(master.App); app.GetFinalStatus() != weftv1.FinalStatus_FAILED || app.GetDiagnostics() != "no luck" {
		t.Errorf("the application is %v", app)
	}
}

func TestOnlyASilentMasterExpires(t *testing.T) {
	t.Parallel()
	const expiry = 2 * time.Second
	c := servicetest.Start(t, func(cfg *config.Config) { cfg.Timeouts.MasterExpiry = expiry })
	ann := c.User("ann")
	unregistered, polling, inherited := ann.Submit(servicetest.Unmanaged), c.RegisteredMaster(ann), c.RegisteredMaster(ann)
	if got := polling.Register().GetMaxSilenceMs(); int64(got) != expiry.Milliseconds() {
		t.Errorf("a master is told that it may be silent for %d ms", got)
	}
	c.Restart(auth.AppMaster) // a new leader must watch those that registered before it
	silent := c.RegisteredMaster(ann)
	for _, master := range []*servicetest.Master{inherited, silent} {
		waittest.Until(t, "a silent master has failed", func() bool {
			polling.Allocate(`{"wait_ms": 60000}`) // a poll is cut short, or its master would expire while it waits
			return ann.App(master.App).GetState() == weftv1.AppState_FAILED
		})
		master.WantRefusals(t, refusal("allocate", "{}", apierr.Stale, "", "2s"))
	}
	polling.Allocate("{}")
	c.Master(unregistered).Register()
}

func TestCredentialsGoOnlyToTheAttemptsUserOrNode(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, own := c.User("ann"), c.RegisteredNode("own")
	attempt := ann.Submit(servicetest.Managed)
	container := ann.AwaitLaunch(attempt)
	pair, _ := nkeys.CreateUser() // a key that is missing is refused below
	key, _ := pair.PublicKey()
	body := fmt.Sprintf(`{"attempt_id": "%s", "public_key": %q}`, attempt, key)

	c.RegisteredNode("other").WantRefusals(t, refusal("credentials", body, apierr.Forbidden, "attempt_id", "not on node other"))
	c.User("admin").WantRefusals(t, refusal("credentials", body, apierr.Forbidden, "attempt_id", "not an application of admin"))

	// This leader has not signed for the master, so for all that it knows the master's key is an old one.
	renewals, err := own.Conn.SubscribeSync(bus.RenewSubject("own"))
	if err != nil {
		t.Fatal(err)
	}
	if msg, err := renewals.NextMsg(servicetest.Patience); err != nil || string(msg.Data) != container {
		t.Errorf("the node is asked to renew %v, %v", msg, err)
	}
	for _, caller := range []*servicetest.Caller{own.Caller, ann.Caller} {
		claims, err := auth.Claims([]byte(servicetest.Get[weftv1.CredentialsReply](caller, "credentials", "%s", body).GetJwt()))
		if err != nil || claims.Name != attempt.String() || claims.Subject != key {
			t.Errorf("the JWT says %v, %v", claims, err)
		}
	}
	if list, err := operator.ListMasters.Ask(t.Context(), c.Core.Conn, struct{}{}); err != nil || len(list.Running) != 1 || !list.Running[0].Renewed {
		t.Errorf("the masters are %+v, %v", list, err)
	}

	ann.Must("attempt-fail", `{"attempt_id": "%s"}`, attempt)
	own.WantRefusals(t, refusal("credentials", body, apierr.Stale, "attempt_id", attempt.String()))
}
