package session_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/nodes"
	"github.com/weftrm/weft/services/yarn/internal/session"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/launcher"
	"github.com/weftrm/weft/services/yarn/relay"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// master does what Hadoop's client library does: it keeps the response id of the last reply that reached it.
type master struct {
	*session.Session
	t          *testing.T
	cluster    *servicetest.Cluster
	user       servicetest.User
	node       *servicetest.Node
	mint       tokens.Mint
	responseID int32
}

// withListener makes a node one that Hadoop's containers can run on.
func withListener(r *weftv1.RegisterNodeRequest) {
	r.Attributes = map[string]string{relay.Flag: "true", relay.Attribute: r.GetHost() + ":8041"}
}

// start returns the master of a new application, on a cluster with the one node a. It has not registered.
func start(t *testing.T, submission string) *master {
	t.Helper()
	c := servicetest.Start(t)
	m := &master{t: t, cluster: c, user: c.User("ann"), node: c.RegisteredNode("a", withListener)}
	m.mint = tokens.Mint{Secret: func() string { return "secret" }, Life: 100 * 365 * 24 * time.Hour}
	m.connect(m.user.Submit(submission))
	return m
}

func registered(t *testing.T) *master {
	t.Helper()
	m := start(t, servicetest.Unmanaged)
	m.register()
	return m
}

// connect opens a session as a gateway that has just started would.
func (m *master) connect(attempt ids.Attempt) {
	gateway := session.Gateway{Mint: m.mint, Nodes: new(nodes.Directory), Link: func(app ids.App) string { return "http://proxy.test/" + app.String() }}
	m.Session = session.New(gateway, tokens.Identity{Attempt: attempt, User: "ann"},
		bus.Client.Attach(m.user.Conn, "ann", zap.NewNop()), bus.Master.Attach(m.cluster.Master(attempt).Conn, attempt.String(), zap.NewNop()))
}

func (m *master) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *master) register() *hadooppb.RegisterReply {
	m.t.Helper()
	reply, err := m.Register(m.t.Context(), m.mint.Key(), &hadooppb.RegisterRequest{})
	m.must(err)
	m.responseID = 0
	return reply
}

// send makes an allocate call with these fields, in JSON, whose reply does not reach the master.
func (m *master) send(fields string) (*hadooppb.AllocateReply, error) {
	m.t.Helper()
	var request hadooppb.AllocateRequest
	m.must(protojson.Unmarshal([]byte("{"+fields+"}"), &request))
	request.ResponseId = new(m.responseID)
	return m.Allocate(m.t.Context(), &request)
}

func (m *master) allocate(fields string) *hadooppb.AllocateReply {
	m.t.Helper()
	reply, err := m.send(fields)
	m.must(err)
	m.responseID = reply.GetResponseId()
	return reply
}

// count is the fields that say how many containers of 1 GiB the master wants, anywhere.
func count(n int) string {
	return fmt.Sprintf(`"counts": [{"place": "*", "count": %d, "size": {"memory_mib": 1024, "vcores": 1}, "priority": {"value": 5}, "request_id": 9}]`, n)
}

// awaitHeld waits until the application has this many containers in the cluster, and waits for no more.
func (m *master) awaitHeld(n int32) {
	m.t.Helper()
	waittest.Until(m.t, fmt.Sprint("the application holds ", n), func() bool {
		app := m.user.App(m.Attempt.App)
		return app.GetRunning() == n && app.GetPending() == 0
	})
}

// obtain asks for one container, and returns it once the master has heard of it.
func (m *master) obtain() *hadooppb.Container {
	m.t.Helper()
	held := m.user.App(m.Attempt.App).GetRunning()
	m.allocate(count(1))
	m.awaitHeld(held + 1)
	granted := m.allocate("").GetGranted()
	if len(granted) != 1 {
		m.t.Fatalf("for a count of 1 it was granted %v", granted)
	}
	return granted[0]
}

func (m *master) launch(c *hadooppb.Container) ids.Container {
	m.t.Helper()
	id := wire.Container(c.GetId())
	m.must(m.Start(m.t.Context(), id, c.GetNode(), &hadooppb.LaunchContext{Command: []string{"java", "Task"}}))
	return id
}

func (m *master) wantEnd(reply *hadooppb.AllocateReply, id ids.Container, exit int32) {
	m.t.Helper()
	if ends := reply.GetCompleted(); len(ends) != 1 || wire.Container(ends[0].GetId()) != id || ends[0].GetExitStatus() != exit {
		m.t.Errorf("got %v, want the end of %s with %d", ends, id, exit)
	}
}

func (m *master) wantNoNews(reply *hadooppb.AllocateReply) {
	m.t.Helper()
	if len(reply.GetGranted())+len(reply.GetCompleted()) > 0 {
		m.t.Errorf("with nothing to tell, the reply is %v", reply)
	}
}

func wantThrown(t *testing.T, err error, class ipc.Class, text string) {
	t.Helper()
	if e, ok := errors.AsType[*ipc.Exception](err); !ok || e.Class != class || !strings.Contains(e.Message, text) {
		t.Errorf("got %#v, want %s saying %q", err, class, text)
	}
}

func TestRegisterMayBeRepeatedUntilTheFirstAllocate(t *testing.T) {
	t.Parallel()
	m := start(t, servicetest.Unmanaged)
	_, err := m.send(count(1))
	wantThrown(t, err, ipc.NotRegistered, m.Attempt.String())
	_, err = m.Register(t.Context(), m.mint.Key(), &hadooppb.RegisterRequest{PlacementConstraints: []*hadooppb.Empty{{}}})
	wantThrown(t, err, ipc.BadResources, "placement constraints")

	// Spark sends -1 for a master with no port.
	request := &hadooppb.RegisterRequest{Host: new("driver.test"), RpcPort: new(int32(-1)), TrackingUrl: new("driver.test:4040")}
	for range 2 {
		reply, err := m.Register(t.Context(), m.mint.Key(), request)
		if err != nil || reply.GetQueue() != "root.default" || reply.GetLargest().GetMemoryMib() != 8192 {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if link := m.user.App(m.Attempt.App).GetAttempts()[0].GetTrackingUrl(); link != "http://proxy.test/"+m.Attempt.App.String() {
		t.Errorf("users are sent to %q", link)
	}
	m.allocate(`"progress": 7`)
	if about := m.About(); about.Pages.String() != "http://driver.test:4040" || about.Progress != 1 {
		t.Errorf("the gateway knows %+v", about)
	}
	_, err = m.Register(t.Context(), m.mint.Key(), request)
	wantThrown(t, err, ipc.BadMasterRequest, "Application Master is already registered : "+m.Attempt.App.String())
}

func TestFinishGivesTheVerdict(t *testing.T) {
	t.Parallel()
	m := start(t, servicetest.Unmanaged)
	for sent, want := range map[int32]weftv1.FinalStatus_Value{0: weftv1.FinalStatus_ENDED, 1: weftv1.FinalStatus_SUCCEEDED, 2: weftv1.FinalStatus_FAILED} {
		m.connect(m.user.Submit(servicetest.Unmanaged))
		m.register()
		for range 2 {
			m.must(m.Finish(t.Context(), &hadooppb.FinishRequest{FinalStatus: &sent, Diagnostics: new(apitest.Text(100_000))}))
		}
		if app := m.user.App(m.Attempt.App); app.GetFinalStatus() != want || len(app.GetDiagnostics()) != apitest.Stated(t, "Diagnostics", 0) || !m.Finished() {
			t.Errorf("status %d ends it as %s, with %d bytes of diagnostics", sent, app.GetFinalStatus(), len(app.GetDiagnostics()))
		}
		_, err := m.send("")
		apitest.WantRefusal(t, err, apierr.Stale, "", m.Attempt.String())
	}
}

func TestAMasterStartsAndStopsAContainerAtItsNode(t *testing.T) {
	t.Parallel()
	m := registered(t)
	container := m.obtain()
	id := wire.Container(container.GetId())
	wantThrown(t, m.Start(t.Context(), id, container.GetNode(), &hadooppb.LaunchContext{}), ipc.Failed, "no command")

	m.connect(m.Attempt) // these calls need no registration
	m.launch(container)
	m.launch(container)
	if got := m.node.Order(id.String()).GetStart().GetLaunch().GetCommand(); !slices.Equal(got, []string{launcher.Command, "java Task"}) {
		t.Errorf("the node is to run %q", got)
	}
	m.must(m.Stop(t.Context(), id))
	m.node.Stop(id.String())
	m.awaitHeld(0)
	m.resume()
	m.wantEnd(m.allocate(""), id, -105) // YARN's KILLED_BY_APPMASTER
}

func TestStatusComesFromHistory(t *testing.T) {
	t.Parallel()
	m := start(t, servicetest.Unmanaged)
	running, ended, unknown := ids.Container{Attempt: m.Attempt, Number: 1}, ids.Container{Attempt: m.Attempt, Number: 2}, ids.Container{Attempt: m.Attempt, Number: 3}
	foreign := ids.Container{Attempt: m.user.Submit(servicetest.Unmanaged), Number: 1}
	history := map[string]*weftv1.ContainerHistoryData{
		running.String(): {}, foreign.String(): {},
		ended.String(): {Finish: &weftv1.ContainerFinishData{ExitStatus: 3, Diagnostics: "it broke"}},
	}
	m.cluster.Run(func(ctx context.Context) error { // in place of the history writer
		server := bus.NewServer(ctx, m.cluster.Edge.Conn, "", prometheus.NewRegistry(), zap.NewNop())
		bus.Route(server, bus.Client, "history-show", func(_ context.Context, _ ids.User, r *weftv1.ShowHistoryRequest) (proto.Message, error) {
			if records := history[r.GetId()]; records != nil {
				return &weftv1.ShowHistoryReply{Containers: []*weftv1.ContainerHistoryData{records}}, nil
			}
			return nil, apierr.New(apierr.NotFound, "id", "there is none")
		})
		return server.Wait()
	})

	if got, err := m.Status(t.Context(), running); err != nil || got.GetState() != hadooppb.ContainerState_RUNNING || got.ExitStatus != nil {
		t.Errorf("one that runs is %v, %v", got, err)
	}
	if got, err := m.Status(t.Context(), ended); err != nil || got.GetState() != hadooppb.ContainerState_COMPLETE || got.GetExitStatus() != 3 || got.GetDiagnostics() != "it broke" {
		t.Errorf("one that has ended is %v, %v", got, err)
	}
	for _, id := range []ids.Container{unknown, foreign} {
		_, err := m.Status(t.Context(), id)
		wantThrown(t, err, ipc.Failed, "has no container "+id.String())
	}
}
