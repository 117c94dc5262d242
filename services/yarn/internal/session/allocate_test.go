package session_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

func TestACountThatIsSentAgainAsksForNoMore(t *testing.T) {
	t.Parallel()
	m := registered(t)
	m.allocate(count(2))
	m.awaitHeld(2)
	reply := m.allocate(count(2)) // the master has yet to hear of the grants
	if len(reply.GetGranted()) != 2 || len(reply.GetNodeTokens()) != 1 || reply.GetHeadroom().GetMemoryMib() != 6<<10 {
		t.Fatalf("got %v", reply)
	}
	for _, c := range reply.GetGranted() {
		id, err := m.mint.Container(c.GetToken(), c.GetNode())
		if err != nil || id != wire.Container(c.GetId()) || wire.Address(c.GetNode()) != "a.test:8041" ||
			c.GetPriority().GetValue() != 5 || c.GetRequestId() != 9 || c.GetSize().GetMemoryMib() != 1024 {
			t.Errorf("it is granted %v, %v", c, err)
		}
	}
	if reply = m.allocate(""); len(reply.GetNodeTokens()) > 0 {
		t.Errorf("it is sent the node's token again: %v", reply)
	}
	m.wantNoNews(reply)
	m.awaitHeld(2)
}

func TestWhatALoweredCountHasNoRoomForIsGivenBackUnseen(t *testing.T) {
	t.Parallel()
	m := registered(t)
	m.allocate(count(10)) // the node has room for 8
	waittest.Until(t, "the node is full", func() bool { return m.user.App(m.Attempt.App).GetRunning() == 8 })
	if reply := m.allocate(count(1)); len(reply.GetGranted()) != 1 || len(reply.GetCompleted()) > 0 {
		t.Errorf("for a count of 1 it got %v", reply)
	}
	m.awaitHeld(1)
	m.wantNoNews(m.allocate(""))
}

func TestALostReplyIsSentAgainAndAnyOtherResponseIDIsRefused(t *testing.T) {
	t.Parallel()
	m := registered(t)
	m.allocate(count(1))
	m.awaitHeld(1)
	lost, err := m.send(count(1))
	m.must(err)
	if again := m.allocate(count(1)); len(again.GetGranted()) != 1 || !proto.Equal(again, lost) {
		t.Errorf("the reply was %v, and is %v", lost, again)
	}
	for _, wrong := range []int32{0, 3} {
		m.responseID = wrong
		_, err := m.send(count(1))
		wantThrown(t, err, ipc.BadMasterRequest, fmt.Sprint("expect responseId to be 2, but get ", wrong))
	}
	m.responseID = 2
	m.wantNoNews(m.allocate(""))
	m.awaitHeld(1)
}

func TestAContainerIsResizedAndReleased(t *testing.T) {
	t.Parallel()
	m := registered(t)
	container := m.obtain()
	id := protojson.Format(container.GetId())
	shrink := func(mib int) string {
		return fmt.Sprintf(`"updates": [{"id": %s, "version": 0, "type": "DECREASE", "size": {"memory_mib": %d, "vcores": 1}}]`, id, mib)
	}
	if got := m.allocate(shrink(512)).GetChanged(); len(got) != 1 || got[0].GetType() != hadooppb.UpdateType_DECREASE || got[0].GetContainer().GetSize().GetMemoryMib() != 512 {
		t.Errorf("the changes are %v", got)
	}
	if got := m.allocate(shrink(256)).GetRefused(); len(got) != 1 || got[0].GetReason() != "INCORRECT_CONTAINER_VERSION_ERROR" || got[0].GetVersion() != 1 {
		t.Errorf("with the old version, the refusals are %v", got)
	}
	m.wantEnd(m.allocate(`"releases": [`+id+`]`), wire.Container(container.GetId()), int32(status.ExitAborted))
	m.wantNoNews(m.allocate(`"releases": [` + id + `]`))
}

func TestContainersAvoidBlacklistedHostsAndNodesWithNoListener(t *testing.T) {
	t.Parallel()
	m := start(t, servicetest.Unmanaged)
	m.cluster.RegisteredNode("b", withListener)
	m.cluster.RegisteredNode("plain")
	m.register()
	m.allocate(`"blacklist": {"additions": ["a.test"]}`)
	m.allocate(`"blacklist": {"additions": ["b.test"]}, ` + count(1))
	if app := m.user.App(m.Attempt.App); app.GetPending() != 1 || !slices.Equal(app.GetBlacklist().GetHosts(), []string{"a", "b"}) {
		t.Fatalf("with nowhere to run, the application is %v", app)
	}
	m.allocate(`"blacklist": {"removals": ["b.test"]}`)
	m.awaitHeld(1)
	if got := m.user.Node("b").GetContainers(); got != 1 {
		t.Errorf("b has %d containers", got)
	}
}

func TestABadAllocateIsThrownAsHadoopWouldAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	m := registered(t)
	unknown := protojson.Format(wire.ContainerID(ids.Container{Attempt: m.Attempt, Number: 999}))
	for _, tc := range []struct {
		fields string
		class  ipc.Class
		text   string
	}{
		{count(-1), ipc.BadResources, "a count of 0 or more"},
		{`"counts": [{"count": 1}]`, ipc.BadResources, "needs a host, a rack or *"},
		{`"counts": [{"place": "*", "count": 1, "size": {"memory_mib": 8193, "vcores": 1}}]`, ipc.BadResources, "larger than any node"},
		{`"counts": [{"place": "*", "count": 1, "label": "absent"}]`, ipc.BadResources, `partition "absent"`},
		{`"scheduling_requests": [{}]`, ipc.BadResources, "does not support"},
		{`"blacklist": {"additions": ["*"]}`, ipc.BadBlacklist, "* cannot be blacklisted"},
		{`"releases": [` + unknown + `]`, ipc.BadRelease, "999"},
	} {
		_, err := m.send(tc.fields)
		wantThrown(t, err, tc.class, tc.text)
	}
	m.awaitHeld(0)
	m.obtain()
}
