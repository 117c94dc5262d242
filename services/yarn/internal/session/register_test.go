package session_test

import (
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/ids"
)

// resume does what a master does on meeting a new gateway: it is refused, and registers again.
func (m *master) resume() {
	m.t.Helper()
	_, err := m.send("")
	wantThrown(m.t, err, ipc.NotRegistered, "may have restarted")
	m.register()
}

func TestANewGatewayRepeatsTheLastReplyOnlyIfItWasLost(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]bool{"lost": true, "arrived": false} {
		t.Run(name, func(t *testing.T) {
			m := registered(t)
			ended := m.launch(m.obtain())
			m.allocate(count(1))
			m.awaitHeld(2)
			m.node.Exit(ended.String(), 3)
			last, err := m.send("")
			m.must(err)
			m.wantEnd(last, ended, 3)
			if len(last.GetGranted()) != 1 {
				t.Fatalf("the last reply is %v", last)
			}
			if !lost {
				m.responseID = last.GetResponseId()
			}

			m.connect(m.Attempt)
			m.resume()
			if lost {
				// The master still wants its container, and so says so again. The one that it never heard of goes back.
				m.wantEnd(m.allocate(count(1)), ended, 3)
				m.awaitHeld(1)
				if next := m.allocate(""); len(next.GetGranted()) != 1 || len(next.GetCompleted()) > 0 {
					t.Errorf("for the grant that was lost, it got %v", next)
				}
			}
			m.wantNoNews(m.allocate(""))
			m.awaitHeld(1)
		})
	}
}

func TestANewGatewayForgetsTheCountsAndBlacklistOfTheLast(t *testing.T) {
	t.Parallel()
	m := registered(t)
	for range 2 {
		m.allocate(`"blacklist": {"additions": ["a.test"]}, ` + count(3))
		if pending := m.user.App(m.Attempt.App).GetPending(); pending != 3 {
			t.Errorf("for a count of 3, the application waits for %d", pending)
		}
		m.connect(m.Attempt)
		m.resume()
	}
	m.allocate(count(2))
	m.awaitHeld(2)
	if reply := m.allocate(""); len(reply.GetGranted()) != 2 || len(reply.GetCompleted()) > 0 {
		t.Errorf("for a count of 2 it got %v", reply)
	}
}

func TestTheNextAttemptIsHandedOnlyContainersThatWereStarted(t *testing.T) {
	t.Parallel()
	m := start(t, servicetest.Managed)
	own := m.user.AwaitLaunch(m.Attempt)
	m.register()
	started := m.launch(m.obtain())
	m.obtain()

	m.must(m.GiveUp(t.Context(), time.Minute))
	m.node.Stop(own)
	m.connect(ids.Attempt{App: m.Attempt.App, Number: 2})
	m.user.AwaitLaunch(m.Attempt)
	welcome := m.register()
	if earlier := welcome.GetEarlierContainers(); len(earlier) != 1 || wire.Container(earlier[0].GetId()) != started || len(welcome.GetNodeTokens()) != 1 {
		t.Errorf("it is handed %v", welcome)
	}
	m.wantNoNews(m.allocate(""))
	m.awaitHeld(1)
	m.node.Exit(started.String(), 0)
	m.wantEnd(m.allocate(""), started, 0)
}
