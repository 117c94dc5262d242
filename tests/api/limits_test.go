package api

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// stated returns a figure of the manual's table of limits: the one at an index, in the row that starts so.
// Tests take their figures from here, so neither the table nor the code can change alone.
func stated(t *testing.T, row string, index int) int {
	t.Helper()
	manual, err := os.ReadFile("../../docs/protocol.md")
	_, table, _ := strings.Cut(string(manual), "## Limits")
	_, rest, found := strings.Cut(table, "\n| "+row)
	if !found {
		t.Fatalf("the manual has no limit on %q: %v", row, err)
	}
	var figures []int
	for word := range strings.FieldsSeq(strings.NewReplacer(",", "", ";", "").Replace(strings.Split(rest, "|")[1])) {
		if n, err := strconv.Atoi(word); err == nil {
			figures = append(figures, n)
		} else if shift, ok := map[string]int{"KiB": 10, "MiB": 20}[word]; ok {
			figures[len(figures)-1] <<= shift
		} else if power, ok := strings.CutPrefix(word, "2^"); ok {
			n, _ := strconv.Atoi(power)
			figures = append(figures, 1<<n)
		}
	}
	return figures[index]
}

// wantLimit wants a refusal that gives the limit.
func wantLimit(t *testing.T, err error, limit int) {
	t.Helper()
	if !errors.Is(err, apierr.Limit) && !errors.Is(err, apierr.Invalid) || !strings.Contains(err.Error(), strconv.Itoa(limit)) {
		t.Errorf("one past the limit of %d got %v", limit, err)
	}
}

// numbered joins n copies of a format, each with its number from 1 up.
func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(items, ",")
}

// padded returns a message of exactly this size, given one that holds a long text.
func padded[M proto.Message](size int, with func(text string) M) M {
	return with(strings.Repeat("x", 2*size-proto.Size(with(strings.Repeat("x", size)))))
}

func TestEachLimitOnARequestHoldsAtItsStatedFigure(t *testing.T) { //nolint:funlen // a row for each limit
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	user, master, id := c.Admin(), c.Unmanaged(), 1_000_000
	expect.Accepted(t, master.Caller, "register", "{}")
	text := func(n int) string { return strings.Repeat("x", n) }
	allocate := func(format string, args ...any) error {
		return expect.Send(t, master.Caller, "allocate", "{"+fmt.Sprintf(format, args...)+"}")
	}
	ask := func(format string, args ...any) error {
		id++ // cancelled at once, so that nothing is granted
		return allocate(`"asks": [{"id": %d, %s}], "cancels": [%[1]d]`, id, fmt.Sprintf(format, args...))
	}
	askFor := func(a *weftv1.Ask) error {
		id++
		a.Id, a.Count = int64(id), 1
		return master.Call("allocate", &weftv1.AllocateRequest{Asks: []*weftv1.Ask{a}, Cancels: []int64{a.GetId()}}, new(weftv1.Reply))
	}
	submit := func(format string, args ...any) error {
		return expect.Send(t, user, "submit", fmt.Sprintf(`{"submission_id": %q, %s}`, uuid.NewString(), fmt.Sprintf(format, args...)))
	}
	queues := func(list string) error {
		return expect.Send(t, user, "queue-apply", `{"config": {"root": {"queues": [`+list+`]}}}`)
	}
	command := []string{"true"}
	for _, tc := range []struct {
		row   string
		index int
		try   func(n int) error
	}{
		{"A request's body", 0, func(n int) error { return allocate("%s", strings.Repeat(" ", n-2)) }},
		{"Asks, cancels", 0, func(n int) error { return allocate(`"cancels": [%s]`, numbered(n, "%d")) }},
		{"`count` of an ask", 0, func(n int) error { return ask(`"count": %d`, n) }},
		{"`count` of an ask", 1, func(n int) error { return ask(`"count": %d, "gang": true`, n) }},
		{"Tags and constraints", 0, func(n int) error { return ask(`"count": 1, "tags": [%s]`, numbered(n, `"t%d"`)) }},
		{"Tags and constraints", 0, func(n int) error {
			return ask(`"count": 1, "constraints": [%s]`, numbered(n, `{"tag": "t%d", "max": 0}`))
		}},
		{"Tags and constraints", 1, func(n int) error { return ask(`"count": 1, "attributes": {%s}`, numbered(n, `"a%d": "b"`)) }},
		{"Entries in a blacklist", 0, func(n int) error { return allocate(`"blacklist": {"hosts": [%s]}`, numbered(n, `"h%d"`)) }},
		{"Hosts, and racks", 0, func(n int) error { return ask(`"count": 1, "hosts": [%s]`, numbered(n, `"h%d"`)) }},
		{"Hosts, and racks", 0, func(n int) error { return ask(`"count": 1, "racks": [%s]`, numbered(n, `"r%d"`)) }},
		{"Any amount", 0, func(n int) error { return ask(`"count": 1, "resources": {"memory_mib": %d}`, n) }},
		{"A launch", 0, func(n int) error {
			l := padded(n, func(text string) *weftv1.Launch {
				return &weftv1.Launch{Command: command, Env: map[string]string{"A": text}}
			})
			return askFor(&weftv1.Ask{Launch: l})
		}},
		{"A launch", 0, func(n int) error {
			i := padded(n, func(text string) *weftv1.Instance { return &weftv1.Instance{Env: map[string]string{"A": text}} })
			return askFor(&weftv1.Ask{Launch: &weftv1.Launch{Command: command}, Instances: []*weftv1.Instance{i}})
		}},
		{"A checkpoint", 0, func(n int) error {
			return master.Call("allocate", &weftv1.AllocateRequest{Commit: &weftv1.Commit{Cursor: "0.0.0", Checkpoint: make([]byte, n)}}, new(weftv1.Reply))
		}},
		{"A tracking URL", 0, func(n int) error {
			return expect.Send(t, master.Caller, "register", `{"tracking_url": "http://`+text(n-7)+`"}`)
		}},
		{"Different sizes", 0, func(n int) error {
			return allocate(`"asks": [%s]`, numbered(n, `{"id": 9%09[1]d, "count": 1, "resources": {"memory_mib": 99%04[1]d}}`))
		}},
		{"Diagnostics", 0, func(n int) error {
			return expect.Send(t, user, "attempt-fail", fmt.Sprintf(`{"attempt_id": "%s", "diagnostics": %q}`, master.Attempt, text(n)))
		}},
		{"Names", 0, func(n int) error { return submit(`"unmanaged": true, "name": %q`, text(n)) }},
		{"Names", 0, func(n int) error { return submit(`"unmanaged": true, "type": %q`, text(n)) }},
		{"Names", 0, func(n int) error { return submit(`"unmanaged": true, "tags": [%q]`, text(n)) }},
		{"Names", 1, func(n int) error { return submit(`"unmanaged": true, "tags": [%s]`, numbered(n, `"t%d"`)) }},
		{"`max_attempts`", 0, func(n int) error { return submit(`"max_attempts": %d, "master": {"launch": {"command": ["true"]}}`, n) }},
		{"Queues", 0, func(n int) error { return queues(numbered(n, `{"name": "q%d"}`)) }},
		{"Queues", 1, func(n int) error {
			return queues(strings.Repeat(`{"name": "q", "queues": [`, n) + strings.Repeat("]}", n))
		}},
		{"The whole configuration", 0, func(n int) error {
			return user.Call("queue-apply", &weftv1.ApplyQueuesRequest{Config: padded(n, func(text string) *weftv1.QueueConfig {
				return &weftv1.QueueConfig{
					Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "default"}}}, Groups: map[string]*weftv1.Group{"g": {Users: []string{text}}},
				}
			})}, new(weftv1.Reply))
		}},
	} {
		limit := stated(t, tc.row, tc.index)
		wantLimit(t, tc.try(limit+1), limit)
		if err := tc.try(limit); err != nil {
			t.Errorf("%s: the limit of %d got %v", tc.row, limit, err)
		}
	}
	expect.Working(t, c)
}

func TestLimitsOnWhatNodesDeclare(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.Kill("node0")
	node, incarnation := c.Node("node0"), 0
	var reply weftv1.RegisterNodeReply
	register := func(partition string, others map[string]int64) error {
		incarnation++
		err := node.Call("register", &weftv1.RegisterNodeRequest{
			MachineId: uuid.Nil.String(), Incarnation: uint64(incarnation), Partition: partition,
			Capacity: &weftv1.Resources{MemoryMib: 1, Vcores: 1, Others: others},
		}, &reply)
		if err != nil {
			return err
		}
		// Or the next would wait to be told from a twin.
		return node.Call("leave", &weftv1.LeaveRequest{Session: reply.GetSession()}, new(weftv1.Reply))
	}
	expect.Accepted(t, node, "leave", `{"session": 1}`)
	for row, add := range map[string]func(name string) error{
		"Kinds of resource": func(name string) error { return register("", map[string]int64{name: 1}) },
		"Partitions":        func(name string) error { return register(name, nil) },
	} {
		limit := stated(t, row, 0)
		for i := range limit {
			if err := add("a" + strconv.Itoa(i)); err != nil {
				t.Fatalf("%s: number %d got %v", row, i+1, err)
			}
		}
		wantLimit(t, add("b"), limit)
	}
}

func TestLimitOnAsksOfAnApplication(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	master, asked := c.Unmanaged(), 0
	expect.Accepted(t, master.Caller, "register", `{}`)
	expect.Accepted(t, master.Caller, "allocate", `{"blacklist": {"hosts": ["node0"]}}`)
	ask := func(n int) error {
		request := &weftv1.AllocateRequest{SkipUpdates: true}
		for range n {
			asked++
			request.Asks = append(request.Asks, &weftv1.Ask{Id: int64(asked), Count: 1})
		}
		return master.Call("allocate", request, new(weftv1.Reply))
	}
	limit := stated(t, "Asks of an application", 0)
	for asked < limit {
		if err := ask(min(limit-asked, 10_000)); err != nil {
			t.Fatal(err)
		}
	}
	wantLimit(t, ask(1), limit)
	expect.Working(t, c)
}

func TestLimitsOnLiveApplications(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bob"}})
	submit := func(user *cluster.Caller) (string, error) {
		var reply weftv1.SubmitReply
		err := user.Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Unmanaged: true}, &reply)
		return reply.GetApplicationId(), err
	}
	fill := func(user *cluster.Caller, n int) {
		var calls errgroup.Group
		calls.SetLimit(500)
		for range n {
			calls.Go(func() error { _, err := submit(user); return err })
		}
		if err := calls.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	ann, each, all := c.User("ann"), stated(t, "Live applications", 0), stated(t, "Live applications", 1)
	first, err := submit(ann)
	if err != nil {
		t.Fatal(err)
	}
	fill(ann, each-1)
	_, err = submit(ann)
	wantLimit(t, err, each)
	fill(c.User("bob"), all-each)
	_, err = submit(c.Admin())
	wantLimit(t, err, all)

	c.MustRun("app", "kill", first)
	fill(ann, 1)
}

func TestTheRateIsLimitedForEachCallerAndTheLibraryWaitsItOut(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	rate, burst := stated(t, "Requests a second", 0), stated(t, "Requests a second", 1)
	user, master := c.Admin(), c.Unmanaged()
	library, err := client.Open(t.Context(), c.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()

	// An empty body is the cheapest request, and so the fastest flood.
	var (
		served  atomic.Int64
		refused atomic.Pointer[apierr.Error]
		flood   errgroup.Group
	)
	began := time.Now()
	for range 200 {
		flood.Go(func() error {
			for refused.Load() == nil && time.Since(began) < cluster.Patience {
				err := user.Call("app-show", new(weftv1.ShowAppRequest), new(weftv1.Reply))
				if e, ok := errors.AsType[*apierr.Error](err); !ok {
					return err
				} else if e.Code == apierr.Limit {
					refused.Store(e)
				} else {
					served.Add(1)
				}
			}
			return nil
		})
	}
	if err := flood.Wait(); err != nil {
		t.Fatal(err)
	}
	most := burst + int(time.Since(began).Seconds()*float64(rate)) + 1
	if n := int(served.Load()); n < burst || n > most {
		t.Errorf("%d requests were served, want from %d to %d", n, burst, most)
	}
	if refused.Load() == nil {
		t.Skipf("this machine does not reach %d requests a second", rate)
	}
	wantLimit(t, refused.Load(), rate)

	for range 500 { // far more than there is allowance for
		flood.Go(func() error { _, err := library.Nodes(t.Context()); return err })
	}
	if err := flood.Wait(); err != nil {
		t.Errorf("the library gave %v", err)
	}
	expect.Accepted(t, master.Caller, "register", "{}")
}

func TestLimitOnRequestsInProgress(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	user, app, limit := c.Admin(), c.Unmanaged().App, stated(t, "Requests in progress", 0)
	for range limit + 10 { // the refusal says how many were let in
		if err := user.Publish(user.Prefix+"app-show", fmt.Appendf(nil, `{"application_id": "%s", "wait_ms": 60000}`, app)); err != nil {
			t.Fatal(err)
		}
	}
	wantLimit(t, expect.Send(t, user, "app-show", "{}"), limit)
}
