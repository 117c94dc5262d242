package recovery

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

var leaders = []string{cluster.Scheduler, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter}

// runOne needs the appmaster, the scheduler and the tracker.
func runOne(s *stage.Stage, master *am.Master, id ids.Ask) {
	s.T.Helper()
	s.Must(master.Ask(s.Ctx, am.Ask{ID: id, Count: 1, Resources: stage.ActorSize, Launch: &launch.Spec{Command: []string{"true"}}}))
	if end := s.AwaitEnds(master, 1)[0]; end.Ask != id || end.ExitStatus != 0 {
		s.T.Fatalf("ask %d ended as %+v", id, end)
	}
}

func TestAStandbyReplacesAKilledLeaderWithoutWaitingOutItsLease(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Servers: 3, Copies: 2, Lease: time.Hour})
	master := s.Direct()
	for i, service := range leaders {
		dead := s.Leader(service)
		s.Kill(dead)
		cluster.Eventually(t, "a new leader of "+service, func() bool { return s.Leader(service) != dead })
		runOne(s, master, ids.Ask(i+1))
	}
}

func TestAClusterThatWasKilledWholeGoesOnWithoutWaitingOutItsLeases(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Lease: time.Hour})
	master := s.Direct()
	runOne(s, master, 1)
	s.Restart(cluster.AllButNodes...)
	runOne(s, master, 2)
}

func TestANewLeaderTellsMastersAndNodesToSendAgain(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{})
	for service, caller := range map[string]*cluster.Caller{cluster.AppMaster: s.Unmanaged().Caller, cluster.ResourceTracker: s.Node("node0")} {
		news, err := caller.SubscribeSync(caller.Inbox + ".leader")
		s.Must(err)
		s.Must(caller.Flush())
		s.Restart(service)
		_, err = news.NextMsg(cluster.Patience)
		s.Must(err)
	}
}

// In each of these the leader lives, and for a time answers nobody.
func TestALiveLeaderKeepsItsLease(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]struct {
		servers int
		cause   func(s *stage.Stage, leader string) (mend func())
	}{
		"it is suspended": {1, func(s *stage.Stage, leader string) func() {
			s.Signal(leader, syscall.SIGSTOP)
			return func() { s.Signal(leader, syscall.SIGCONT) }
		}},
		"its link is slow": {1, func(s *stage.Stage, leader string) func() {
			s.Link(leader).Slow(time.Second)
			return s.Link(leader).Mend
		}},
		"its server has died": {3, func(s *stage.Stage, leader string) func() {
			server := serverOf(s, cluster.Scheduler)
			s.Signal(leader, syscall.SIGSTOP) // so that it does not find another
			s.Kill(server)
			return func() { s.Signal(leader, syscall.SIGCONT) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stage.New(t, cluster.Options{Servers: trouble.servers, Copies: 2, Proxied: trouble.servers == 1, Lease: time.Hour})
			master := s.Direct()
			leader := s.Leader(cluster.Scheduler)
			mend := trouble.cause(s, leader)
			awaitLooks(s, cluster.Scheduler)
			mend()
			runOne(s, master, 1)
			for _, name := range s.Copies(cluster.Scheduler) {
				if led := strings.Contains(s.Log(name), " leading {"); led != (name == leader) {
					t.Errorf("%s led: %v, and %s was to keep its lease", name, led, leader)
				}
			}
		})
	}
}

// serverOf returns the server that a service's lease names.
func serverOf(s *stage.Stage, service string) string {
	leases, err := s.Core().KeyValue(s.Ctx, "WEFT_LEASES")
	s.Must(err)
	entry, err := leases.Get(s.Ctx, service)
	s.Must(err)
	_, number, _ := strings.Cut(string(entry.Value()), " nats")
	i, err := strconv.Atoi(number)
	s.Must(err)
	return s.Servers[i]
}

// awaitLooks returns when a standby has read the lease so often that it would have taken a dead leader's, even if it
// had to reconnect first.
func awaitLooks(s *stage.Stage, service string) {
	looks, err := s.Core().Conn().SubscribeSync("$JS.API.DIRECT.GET.KV_WEFT_LEASES.$KV.WEFT_LEASES." + service)
	s.Must(err)
	for range 12 {
		_, err := looks.NextMsg(cluster.Patience)
		s.Must(err)
	}
}
