package api

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// Each service has its rules tested beside its code. Here one refusal of each kind reaches each kind of caller,
// through NATS's permissions, and the cluster goes on.
func TestRefusalsReachTheirCallersAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	user, node, master := c.Admin(), c.Node("node0"), c.Unmanaged()
	for caller, ops := range map[*cluster.Caller][]string{user: {"submit", "history-show"}, master.Caller: {"allocate"}, node: {"report"}} {
		for _, op := range ops {
			expect.Refusal(t, caller, op, "", apierr.Invalid, "empty")
			expect.Refusal(t, caller, op, "\x0a\x20cut short", apierr.Invalid, "protobuf")
			expect.Refusal(t, caller, op, `{"no_such_field": 1}`, apierr.Invalid, "no_such_field")
			expect.Refusal(t, caller, op, "{"+strings.Repeat(" ", 1<<20)+"}", apierr.Limit, "too large")
		}
	}
	absent := ids.App{Cluster: master.App.Cluster, Number: 999}
	expect.Refusal(t, user, "app-kill", fmt.Sprintf(`{"application_id": "%s"}`, absent), apierr.NotFound, absent.String())
	expect.Refusal(t, node, "sync", `{"session": 999999}`, apierr.Stale, "session")
	expect.Refusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}]}`, apierr.Conflict, "register")
	expect.Accepted(t, master.Caller, "register", "{}")
	expect.Refusal(t, master.Caller, "allocate", `{"asks": [{"id": 1, "count": 1}, {"id": 2, "count": -3}]}`, apierr.Invalid, "asks[1].count")
	expect.Refusal(t, master.Caller, "allocate", `{"cancels": [`+numbered(10_001, "%d")+`]}`, apierr.Limit, "10000")

	var state weftv1.RegisterReply
	if err := master.Call("register", &weftv1.RegisterRequest{}, &state); err != nil || len(state.GetSeenAsks())+len(state.GetContainers()) > 0 {
		t.Errorf("after only refusals, the application has %v, %v", &state, err)
	}
	expect.Working(t, c)
}

// numbered joins n copies of a format, each with its number from 1 up.
func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(items, ",")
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
