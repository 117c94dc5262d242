package api

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestEveryOperationRefusesMalformedBodies(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	oversized := strings.Repeat(" ", 1<<20)
	mayBeEmpty := []string{"app-list", "node-list", "history-read", "history-list", "history-usage", "am register"}
	for caller, ops := range map[*cluster.Caller][]string{
		c.Admin(): {
			"submit", "app-reserve", "app-show", "app-list", "app-kill", "attempt-fail", "node-list", "file-has", "file-put", "log-read",
			"history-read", "history-list", "history-show", "history-usage", "credentials", "node-show", "node-drain", "node-resume", "node-set",
		},
		c.Unmanaged().Caller: {"am register", "allocate", "finish"},
		c.Node("node0"):      {"register", "sync", "report", "leave", "credentials", "file-get", "log-put"},
	} {
		for _, name := range ops {
			op := strings.TrimPrefix(name, "am ")
			if !slices.Contains(mayBeEmpty, name) {
				expect.Refusal(t, caller, op, "", apierr.Invalid, "empty")
			}
			expect.Refusal(t, caller, op, "\x0a\x20cut short", apierr.Invalid, "protobuf")
			expect.Refusal(t, caller, op, `{"page": "cut sh`, apierr.Invalid, "JSON")
			expect.Refusal(t, caller, op, `{"no_such_field": 1}`, apierr.Invalid, "no_such_field")
			expect.Refusal(t, caller, op, "{"+oversized+"}", apierr.Limit, "too large")
		}
	}
	expect.Working(t, c)
}

func TestBadAllocatesNameTheirCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	master := c.Unmanaged()
	expect.Refusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}]}`, apierr.Conflict, "register")
	expect.Accepted(t, master.Caller, "register", "{}")

	// Each bad part comes after a good ask, which must not be taken either.
	const good = `{"asks": [{"id": 1, "count": 1}`
	ask := func(fields string) string { return good + `, {"id": 2, ` + fields + `}]}` }
	size := func(fields string) string { return ask(`"count": 1, "resources": {` + fields + `}`) }
	with := func(fields string) string { return good + `], ` + fields + `}` }
	unknown := ids.Container{Attempt: master.Attempt, Number: 999999}.String()
	for _, tc := range []struct {
		body  string
		code  apierr.Code
		cause string
	}{
		{ask(`"count": -3`), apierr.Invalid, "asks[1].count"},
		{ask(`"count": 0`), apierr.Invalid, "asks[1].count"},
		{ask(`"count": 2147483647`), apierr.Invalid, "asks[1].count"},
		{ask(`"count": 4294967297`), apierr.Invalid, "count"},
		{ask(`"count": 1, "priority": -1`), apierr.Invalid, "asks[1].priority"},
		{ask(`"count": 1, "hosts": [""]`), apierr.Invalid, "asks[1].hosts[0]"},
		{ask(`"count": 1, "launch": {}`), apierr.Invalid, "asks[1].launch.command"},
		{ask(`"count": 1, "launch": {"command": ["a\u0000b"]}`), apierr.Invalid, "asks[1].launch.command[0]"},
		{ask(`"count": 1, "launch": {"command": ["a"], "files": [{"name": "../a"}]}`), apierr.Invalid, "asks[1].launch.files[0].name"},
		{ask(`"count": 2, "launch": {"command": ["a"]}, "instances": [{}]`), apierr.Invalid, "asks[1].instances"},
		{good + `, {"id": -1, "count": 1}]}`, apierr.Invalid, "asks[1].id"},
		{good + `, {"id": 1, "count": 2}]}`, apierr.Conflict, "asks[1].id"},
		{good + strings.Repeat(`, {"id": 2, "count": 1}`, 10_000) + `]}`, apierr.Limit, "10000"},
		{size(`"memory_mib": -1`), apierr.Invalid, "asks[1].resources.memory_mib"},
		{size(`"memory_mib": "4611686018427387904"`), apierr.Invalid, "asks[1].resources.memory_mib"},
		{size(`"vcores": -0.5`), apierr.Invalid, "asks[1].resources.vcores"},
		{size(`"vcores": 1e300`), apierr.Invalid, "asks[1].resources.vcores"},
		{size(`"vcores": "NaN"`), apierr.Invalid, "asks[1].resources.vcores"},
		{size(`"vcores": 0.0001`), apierr.Invalid, "asks[1].resources.vcores"},
		{size(`"others": {"gpu": -1}`), apierr.Invalid, "asks[1].resources.others.gpu"},
		{with(`"wait_ms": -1`), apierr.Invalid, "wait_ms"},
		{with(`"cancels": [-1]`), apierr.Invalid, "cancels[0]"},
		{with(`"cursor": "nonsense"`), apierr.Invalid, "cursor"},
		{with(`"cursor": "0.1.999999"`), apierr.Stale, "cursor"},
		{with(`"releases": ["nonsense"]`), apierr.Invalid, "releases[0]"},
		{with(`"releases": ["` + unknown + `"]`), apierr.NotFound, "releases[0]"},
		{with(`"launches": [{"container_id": "` + unknown + `", "launch": {"command": ["a"]}}]`), apierr.NotFound, "launches[0]"},
	} {
		expect.Refusal(t, master.Caller, "allocate", tc.body, tc.code, tc.cause)
	}
	expect.Refusal(t, master.Caller, "finish", `{"final_status": 99}`, apierr.Invalid, "final_status")

	var state weftv1.RegisterReply
	if err := master.Call("register", &weftv1.RegisterRequest{}, &state); err != nil || len(state.GetSeenAsks())+len(state.GetContainers()) > 0 {
		t.Errorf("after only refusals, the application has %v, %v", &state, err)
	}
	expect.Working(t, c)
}

func TestBadRequestsOfUsersAndNodesNameTheirCause(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	user, node, live := c.Admin(), c.Node("node0"), c.Unmanaged()
	absent := ids.App{Cluster: live.App.Cluster, Number: 999}
	submit := func(fields string) string { return fmt.Sprintf(`{"submission_id": %q, %s}`, uuid.NewString(), fields) }
	field := func(name string, value any) string { return fmt.Sprintf(`{%q: "%v"}`, name, value) }
	for _, tc := range []struct {
		caller   *cluster.Caller
		op, body string
		code     apierr.Code
		cause    string
	}{
		{user, "submit", `{"unmanaged": true}`, apierr.Invalid, "submission_id"},
		{user, "submit", submit(`"name": "no master"`), apierr.Invalid, "master"},
		{user, "submit", submit(`"unmanaged": true, "priority": -1`), apierr.Invalid, "priority"},
		{user, "submit", submit(`"unmanaged": true, "max_attempts": -1`), apierr.Invalid, "max_attempts"},
		{user, "submit", submit(`"unmanaged": true, "queue": "absent"`), apierr.NotFound, "queue"},
		{user, "submit", submit(`"unmanaged": true, "name": "` + strings.Repeat("n", 257) + `"`), apierr.Limit, "name"},
		{user, "submit", submit(`"master": {"resources": {"memory_mib": "9223372036854775807"}}`), apierr.Invalid, "master.resources.memory_mib"},
		{user, "app-show", "{}", apierr.Invalid, "application_id"},
		{user, "app-show", field("application_id", "application_1_99999999999"), apierr.Invalid, "too large"},
		{user, "app-show", field("application_id", absent), apierr.NotFound, absent.String()},
		{user, "app-kill", field("application_id", absent), apierr.NotFound, absent.String()},
		{user, "app-kill", field("application_id", ids.App{Cluster: 1, Number: live.App.Number}), apierr.NotFound, "application_1_"},
		{user, "app-list", field("page", "nonsense"), apierr.Invalid, "page"},
		{user, "node-list", field("page", -1), apierr.Invalid, "page"},
		{user, "node-show", field("node", "a.>"), apierr.NotFound, "a.>"},
		{user, "node-drain", `{"node": "node0", "timeout_ms": "9223372036854775807"}`, apierr.Invalid, "timeout_ms"},
		{user, "node-set", `{"node": "node0", "settings": {"capacity": {"vcores": -1}}}`, apierr.Invalid, "vcores"},
		{user, "attempt-fail", field("attempt_id", ids.Attempt{App: live.App, Number: 2}), apierr.NotFound, "attempt_id"},
		{user, "attempt-fail", field("attempt_id", ids.Attempt{App: live.App}), apierr.NotFound, "attempt_id"},
		{user, "app-reserve", field("reservation_id", "a.>"), apierr.Invalid, "reservation_id"},
		{user, "credentials", field("attempt_id", live.Attempt), apierr.Invalid, "public_key"},
		{user, "file-has", field("sha256", "a.>"), apierr.Invalid, "sha256"},
		{user, "file-put", field("offset", -524288), apierr.Invalid, "offset"},
		{user, "log-read", field("id", ">"), apierr.Invalid, "id"},
		{user, "history-read", field("application_id", "*"), apierr.Invalid, "application_id"},
		{user, "history-list", `{"limit": 1001}`, apierr.Invalid, "limit"},
		{user, "history-list", `{"statuses": [64]}`, apierr.Invalid, "statuses[0]"},
		{user, "history-show", `{"id": "a", "node": "b"}`, apierr.Invalid, "id"},
		{user, "history-usage", `{"edges": ["2026-01-02T00:00:00Z", "2026-01-01T00:00:00Z"]}`, apierr.Invalid, "edges[1]"},
		{user, "history-read", field("cursor", -1), apierr.Invalid, "cursor"},
		{node, "register", "{}", apierr.Invalid, "machine_id"},
		{node, "sync", field("session", uint64(math.MaxUint64)), apierr.Stale, "session"},
		{node, "report", `{"exits": [{"container_id": "nonsense"}]}`, apierr.Invalid, "exits[0].container_id"},
	} {
		expect.Refusal(t, tc.caller, tc.op, tc.body, tc.code, tc.cause)
	}
	var list weftv1.ListAppsReply
	if err := user.Call("app-list", &weftv1.ListAppsRequest{}, &list); err != nil || len(list.GetApplications()) != 1 {
		t.Errorf("after only refusals, the applications are %v, %v", &list, err)
	}
	expect.Working(t, c)
}

func TestAStaleAttemptIsRefused(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	admin := c.Admin()
	first := cluster.StartSleepingMaster(t, admin)
	master := c.MasterOf(c.Node("node0"), first)
	expect.Accepted(t, master.Caller, "register", "{}")
	c.MustRun("app", "fail-attempt", first.App.String())
	cluster.AwaitLaunch(t, admin, ids.Attempt{App: first.App, Number: 2})

	expect.Refusal(t, master.Caller, "register", "{}", apierr.Stale, first.String())
	expect.Refusal(t, master.Caller, "allocate", "{}", apierr.Stale, first.String())
	expect.Refusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}]}`, apierr.Stale, first.String())
	expect.Refusal(t, master.Caller, "finish", `{"final_status": "SUCCEEDED"}`, apierr.Stale, first.String())
	if app := cluster.ShowApp(t, admin, first.App); app.GetState() != weftv1.AppState_ACCEPTED || app.GetRunning() > 0 || app.GetPending() > 0 {
		t.Errorf("the stale attempt changed its application: %v", app)
	}
}

func TestNoStoredCommandWedgesARestart(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Lease: time.Second})
	master, core := c.Unmanaged(), c.Core()
	expect.Accepted(t, master.Caller, "register", "{}")
	store := func(messages ...[]byte) {
		for _, message := range messages {
			if _, err := core.Publish(t.Context(), "weft.commands", message); err != nil {
				t.Fatal(err)
			}
		}
	}
	// A running scheduler meets them first. Then a new one finds them waiting, with a good one behind.
	store(malformedCommands(t, master.Attempt)...)
	expect.Working(t, c)
	everything := append([]string{cluster.NATS}, cluster.Services...)
	c.Kill(cluster.Scheduler)
	store(malformedCommands(t, master.Attempt)...)
	store(storedAllocate(t, master.Attempt, &weftv1.Ask{Id: 7, Count: 1}))
	c.Restart(everything...)
	c.WaitReady()
	expect.Working(t, c)

	var state weftv1.RegisterReply
	if err := master.Call("register", &weftv1.RegisterRequest{}, &state); err != nil {
		t.Fatal(err)
	}
	if seen := state.GetSeenAsks(); len(seen) != 1 || seen[0].GetFirst() != 7 || seen[0].GetLast() != 7 || len(state.GetContainers()) != 1 {
		t.Errorf("only the good ask should have been taken, and the application has %v", &state)
	}
}

// The commands are put together from field numbers, since their schema is not public.

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func varint(field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
}

func storedCommand(kind protowire.Number, parts ...[]byte) []byte {
	return nested(1, nested(kind, parts...))
}

func storedTarget(attempt ids.Attempt) []byte {
	return nested(1, varint(1, attempt.App.Cluster), varint(2, int64(attempt.App.Number)), varint(3, int64(attempt.Number)))
}

const allocateCommand = 7

func storedAllocate(t *testing.T, attempt ids.Attempt, ask *weftv1.Ask) []byte {
	t.Helper()
	body, err := proto.Marshal(ask)
	if err != nil {
		t.Fatal(err)
	}
	return storedCommand(allocateCommand, storedTarget(attempt), nested(2, body))
}

func malformedCommands(t *testing.T, live ids.Attempt) [][]byte {
	t.Helper()
	whole := storedAllocate(t, live, &weftv1.Ask{Id: 1, Count: 1})
	messages := [][]byte{
		nil, []byte("{}"), []byte("not protobuf"), whole[:len(whole)-1], nested(1), make([]byte, 1<<20),
		storedAllocate(t, live, &weftv1.Ask{Id: 2, Count: -1}),
		storedAllocate(t, live, &weftv1.Ask{Id: 3, Count: math.MaxInt32}),
		storedAllocate(t, live, &weftv1.Ask{Id: 4, Count: 4, Resources: &weftv1.Resources{MemoryMib: 1 << 62}}),
		storedAllocate(t, live, &weftv1.Ask{Id: 5, Count: 1, Resources: &weftv1.Resources{Vcores: math.NaN()}}),
		storedAllocate(t, live, &weftv1.Ask{Id: 6, Count: 2, Instances: []*weftv1.Instance{{}}}),
		storedAllocate(t, ids.Attempt{App: live.App, Number: -1}, &weftv1.Ask{Id: 8, Count: 1}),
		storedCommand(allocateCommand, storedTarget(live), varint(5, -1)),               // a release
		storedCommand(allocateCommand, storedTarget(live), nested(4)),                   // a launch
		storedCommand(allocateCommand, storedTarget(live), nested(6, varint(3, 1<<62))), // a commit
	}
	for kind := protowire.Number(2); kind < 20; kind++ { // every kind, and some that do not exist
		messages = append(messages, storedCommand(kind), storedCommand(kind, nested(1), nested(2)))
	}
	random := rand.NewChaCha8([32]byte{})
	for size := range 30 {
		noise := make([]byte, size)
		_, _ = random.Read(noise) // it cannot fail
		messages = append(messages, noise)
	}
	return messages
}
