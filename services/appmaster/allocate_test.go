package appmaster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
)

// task is the fields of an ask whose containers start when they are granted.
const task = `"launch": {"command": ["task"]}`

func withNode(t *testing.T, changes ...func(*config.Config)) (*servicetest.Cluster, *servicetest.Master, *servicetest.Node) {
	t.Helper()
	c := servicetest.Start(t, changes...)
	return c, c.RegisteredMaster(c.User("ann")), c.RegisteredNode("a")
}

func TestARepeatedAskGrantsNothingMore(t *testing.T) {
	t.Parallel()
	c, master, _ := withNode(t)
	const body = `{"skip_updates": true, "asks": [{"id": 1, "count": 2, "priority": 4, "resources": {"memory_mib": 100, "vcores": 0.25}}]}`
	if reply := master.Allocate(body); len(reply.GetRepeatedAsks())+len(reply.GetUpdates()) > 0 {
		t.Errorf("the first reply is %v", reply)
	}
	for _, update := range master.Updates(2) {
		if got := update.GetGranted(); got.GetAskId() != 1 || got.GetPriority() != 4 || !proto.Equal(got.GetResources(), &weftv1.Resources{MemoryMib: 100, Vcores: 0.25}) {
			t.Errorf("got %v", update)
		}
	}
	c.Restart(auth.Scheduler, auth.AppMaster)
	if reply := master.Allocate(body); !slices.Equal(reply.GetRepeatedAsks(), []int64{1}) || reply.GetHeadroom().GetMemoryMib() != 8192-200 {
		t.Errorf("the second reply is %v", reply)
	}

	master.Allocate(`{"cancels": [2]}`) // it has overtaken its ask
	master.Allocate(`{"asks": [{"id": 2, "count": 1}]}`)
	if has := master.Register(); len(has.GetContainers()) != 2 || len(has.GetOpenAsks()) > 0 {
		t.Errorf("the application has %v", has)
	}
}

func TestUpdatesComeAgainUntilTheyAreCommitted(t *testing.T) {
	t.Parallel()
	c, master, _ := withNode(t)
	first := master.Grant(1, task)
	afterFirst := master.Cursor
	second := master.Grant(2, task)
	want := func(reply *weftv1.AllocateReply, containers ...string) {
		t.Helper()
		var got []string
		for _, update := range reply.GetUpdates() {
			got = append(got, update.GetGranted().GetId())
		}
		if !slices.Equal(got, containers) || reply.GetCursor() != master.Cursor {
			t.Errorf("got %v up to %s, want %v up to %s", got, reply.GetCursor(), containers, master.Cursor)
		}
	}

	c.WantNoCommands(t, func() { // a plain poll writes nothing
		want(master.Allocate(`{"cursor": %q, "manual_commit": true}`, afterFirst), second)
		want(master.Allocate("{}"), first, second)
	})
	want(master.Allocate(`{"cursor": %q}`, afterFirst), second)
	c.Restart(auth.AppMaster)
	want(master.Allocate("{}"), second)

	master.Checkpoint(2, []byte("newer"))
	master.Checkpoint(1, []byte("late"))
	master.Allocate(`{"commit": {"cursor": %q, "serial": 3}}`, afterFirst) // it is behind
	want(master.Allocate("{}"))
	if has := master.Register(); string(has.GetCheckpoint()) != "newer" || has.GetCursor() != master.Cursor {
		t.Errorf("what is committed is %q at %s", has.GetCheckpoint(), has.GetCursor())
	}
}

func TestAPollEndsWithAnUpdateOrWithItsWait(t *testing.T) {
	t.Parallel()
	_, master, node := withNode(t)
	container := master.Grant(1, task)
	long := servicetest.Poll[weftv1.AllocateReply](master.Caller, "allocate", `{"cursor": %q, "wait_ms": 60000}`, master.Cursor)
	if short := master.Allocate(`{"cursor": %q, "wait_ms": 20}`, master.Cursor); len(short.GetUpdates()) > 0 || short.GetCursor() != master.Cursor {
		t.Errorf("with nothing to tell, the reply is %v", short)
	}
	node.Exit(container, 7)
	if reply, err := long(); err != nil || len(reply.GetUpdates()) != 1 || reply.GetUpdates()[0].GetCompleted().GetExitStatus() != 7 {
		t.Errorf("the long poll got %v, %v", reply, err)
	}
}

func TestPagesHoldEachContainerAndAskOnce(t *testing.T) {
	t.Parallel()
	const containers, asks = 9000, 5000
	c, master, _ := withNode(t)
	master.Allocate(`{"skip_updates": true, "asks": [{"id": 1, "count": %d, "resources": {"memory_mib": 1, "vcores": 0.001}}]}`, containers)
	c.RegisteredNode("b")
	ann := c.User("ann")
	waittest.Until(t, "all are granted", func() bool { return ann.App(master.App).GetRunning() == containers })
	// No node has room for these, and no two of their ids are adjacent.
	master.Allocate(`{"skip_updates": true, "asks": [%s]}`, apitest.Numbered(asks, `{"id": %d0, "count": 1, "resources": {"memory_mib": 8192}}`))

	call := func(op string, request proto.Message, reply servicetest.Reply) {
		if err := master.Call(op, request, reply); err != nil {
			t.Fatal(err)
		}
	}
	var granted, held []string
	var open, seen []int64
	var pagesOfUpdates, pages int
	for reply := (&weftv1.AllocateReply{More: true}); reply.GetMore(); pagesOfUpdates++ {
		call("allocate", &weftv1.AllocateRequest{Cursor: reply.GetCursor(), ManualCommit: true}, reply)
		for _, update := range reply.GetUpdates() {
			granted = append(granted, update.GetGranted().GetId())
		}
	}
	for reply := (&weftv1.RegisterReply{More: true}); reply.GetMore(); pages++ {
		call("register", &weftv1.RegisterRequest{Page: reply.GetNextPage()}, reply)
		for _, container := range reply.GetContainers() {
			held = append(held, container.GetId())
		}
		for _, ask := range reply.GetOpenAsks() {
			open = append(open, ask.GetId())
		}
		for _, run := range reply.GetSeenAsks() {
			seen = append(seen, run.GetFirst())
		}
	}
	if pagesOfUpdates < 2 || pages < 2 || !slices.Equal(granted, held) || len(slices.Compact(held)) != containers {
		t.Errorf("%d pages have %d grants, and %d pages %d containers", pagesOfUpdates, len(granted), pages, len(held))
	}
	if !slices.Equal(seen[1:], open) || len(slices.Compact(open)) != asks {
		t.Errorf("there are %d runs of seen asks, and %d open asks", len(seen), len(open))
	}
}

// Package check has each limit of form. These show that nothing on the way to the scheduler has a lower one.
func TestTheLargestRequestsAreTaken(t *testing.T) {
	t.Parallel()
	_, master, _ := withNode(t)
	stated := func(row string, index int) int { return apitest.Stated(t, row, index) }
	apitest.WantLimit(t, stated("A request's body", 0), apierr.Limit, "", func(n int) error { return master.Send("allocate", "{%s}", strings.Repeat(" ", n-2)) })
	apitest.WantLimit(t, stated("Asks, cancels", 0), apierr.Limit, "asks", func(n int) error {
		return master.Send("allocate", `{"cancels": [%s]}`, apitest.Numbered(n, "9%06d"))
	})
	apitest.WantLimit(t, stated("A checkpoint", 0), apierr.Limit, "commit.checkpoint", func(n int) error {
		return master.Call("allocate", &weftv1.AllocateRequest{Commit: &weftv1.Commit{Cursor: "0.0.0", Checkpoint: make([]byte, n)}}, new(weftv1.Reply))
	})
	master.Must("register", `{"tracking_url": "http://%s"}`, apitest.Text(stated("A tracking URL", 0)-len("http://")))
	master.Allocate(`{"blacklist": {"hosts": [%s]}}`, apitest.Numbered(stated("Entries in a blacklist", 0), `"h%d"`))

	places, rules := apitest.Numbered(stated("Hosts, and racks", 0), `"p%d"`), stated("Tags and constraints", 0)
	for i, fields := range []string{
		fmt.Sprintf(`"count": %d`, stated("`count` of an ask", 0)),
		fmt.Sprintf(`"count": %d, "gang": true`, stated("`count` of an ask", 1)),
		fmt.Sprintf(`"count": 1, "resources": {"memory_mib": %d}`, stated("Any amount", 0)),
		fmt.Sprintf(`"count": 1, "hosts": [%s], "racks": [%[1]s]`, places),
		fmt.Sprintf(`"count": 1, "tags": [%s], "constraints": [%s]`, apitest.Numbered(rules, `"t%d"`), apitest.Numbered(rules, `{"tag": "t%d", "max": 0}`)),
		fmt.Sprintf(`"count": 1, "attributes": {%s}`, apitest.Numbered(stated("Tags and constraints", 1), `"a%d": "b"`)),
	} {
		master.Allocate(`{"asks": [{"id": %d, %s}], "cancels": [%[1]d]}`, i+1, fields) // cancelled at once, so that nothing is granted
	}
	ask := &weftv1.Ask{
		Id: 100, Count: 1,
		Launch:    apitest.Padded(stated("A launch", 0), func(text string) *weftv1.Launch { return &weftv1.Launch{Command: []string{text}} }),
		Instances: []*weftv1.Instance{apitest.Padded(stated("A launch", 0), func(text string) *weftv1.Instance { return &weftv1.Instance{Command: []string{text}} })},
	}
	if err := master.Call("allocate", &weftv1.AllocateRequest{Asks: []*weftv1.Ask{ask}}, new(weftv1.Reply)); err != nil {
		t.Errorf("the largest launch and instance got %v", err)
	}
}

func TestLimitsOnWhatAnApplicationWaitsFor(t *testing.T) {
	t.Parallel()
	c, master, _ := withNode(t)
	apitest.WantLimit(t, apitest.Stated(t, "Different sizes", 0), apierr.Limit, "asks", func(n int) error {
		return master.Send("allocate", `{"asks": [%s]}`, apitest.Numbered(n, `{"id": %d, "count": 1, "resources": {"memory_mib": 99%04[1]d}}`))
	})

	master = c.RegisteredMaster(c.User("ann"))
	master.Allocate(`{"blacklist": {"hosts": ["a"]}}`)
	asked, limit := 0, apitest.Stated(t, "Asks of an application", 0)
	ask := func(n int) error {
		request := &weftv1.AllocateRequest{SkipUpdates: true}
		for range n {
			asked++
			request.Asks = append(request.Asks, &weftv1.Ask{Id: int64(asked), Count: 1})
		}
		return master.Call("allocate", request, new(weftv1.Reply))
	}
	for asked < limit {
		if err := ask(min(limit-asked, 10_000)); err != nil {
			t.Fatal(err)
		}
	}
	apitest.WantRefusal(t, ask(1), apierr.Limit, "asks", fmt.Sprint("the limit is ", limit))
	c.RegisteredMaster(c.User("bob")).Grant(1, task)
}

func TestAFullJournalHoldsBackOnlyNewAsks(t *testing.T) {
	t.Parallel()
	c, master, _ := withNode(t, servicetest.SmallJournal)
	container := master.Grant(1, task)
	c.FillJournal()
	c.WantNoCommands(t, func() {
		err := master.Send("allocate", `{"asks": [{"id": 2, "count": 1}]}`)
		apitest.WantRefusal(t, err, apierr.Limit, "asks", "journal")
		if !apierr.Proto(err).GetRetry() {
			t.Error("the master is not told to try again")
		}
	})
	master.Allocate(`{"asks": [{"id": 1, "count": 1, %s}], "releases": [%q]}`, task, container)
	master.Must("finish", `{"final_status": "SUCCEEDED"}`)
}
