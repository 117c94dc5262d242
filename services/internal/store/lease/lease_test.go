package lease_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// link is a connection that can go silent without closing, as that of a machine that has lost power.
type link struct {
	net.Conn
	silent atomic.Bool
}

func (l *link) Dial(network, address string) (_ net.Conn, err error) {
	l.Conn, err = net.Dial(network, address)
	return l, err
}

func (l *link) Write(data []byte) (int, error) {
	if l.silent.Load() {
		return len(data), nil
	}
	return l.Conn.Write(data)
}

type candidate struct {
	link *link
	conn *nats.Conn
	won  chan *lease.Tenure
	lost chan struct{}
	stop func()
}

func stand(t *testing.T, url string, period time.Duration) *candidate {
	t.Helper()
	link := new(link)
	conn, err := nats.Connect(url, nats.SetCustomDialer(link), nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	js, _ := jetstream.New(conn)
	l, err := lease.Open(t.Context(), js, "service", period, 1, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	c := &candidate{link, conn, make(chan *lease.Tenure, 1), make(chan struct{}), func() { cancel(); <-done }}
	go func() {
		defer close(done)
		_ = l.LeadOnce(ctx, func(ctx context.Context, tenure *lease.Tenure) error {
			c.won <- tenure
			<-ctx.Done()
			close(c.lost)
			return nil
		})
	}()
	t.Cleanup(func() { c.stop(); conn.Close() })
	return c
}

func TestAStoppedLeaderHandsOverWithoutWaitingOutItsLease(t *testing.T) {
	url := natstest.Start(t).ConnectedUrl()
	first := stand(t, url, time.Hour)
	old := <-first.won
	first.stop()
	if next := <-stand(t, url, time.Hour).won; next.Term <= old.Term {
		t.Fatalf("term %d follows term %d", next.Term, old.Term)
	}
}

func TestALeaderThatIsCutOffHasPausedBeforeItIsReplaced(t *testing.T) {
	url := natstest.Start(t).ConnectedUrl()
	first := stand(t, url, 600*time.Millisecond)
	old := <-first.won
	second := stand(t, url, 600*time.Millisecond)
	first.link.silent.Store(true)
	next := <-second.won
	if next.Term <= old.Term || old.Unbroken() != 0 {
		t.Fatalf("term %d follows term %d, which has been unbroken for %s", next.Term, old.Term, old.Unbroken())
	}
	if a, b := old.Elapsed(), old.Elapsed(); a != b {
		t.Fatalf("its clock went on from %s to %s", a, b)
	}
}

func TestALeaderWhoseConnectionHasClosedIsReplacedWithinItsLease(t *testing.T) {
	url := natstest.Start(t).ConnectedUrl()
	first := stand(t, url, time.Hour)
	old := <-first.won
	second := stand(t, url, time.Hour)
	first.conn.Close()
	if next := <-second.won; next.Term <= old.Term {
		t.Fatalf("term %d follows term %d", next.Term, old.Term)
	}
}

// The first release writes only an id, and subscribes to nothing.
func TestAHolderThatAnswersNoProbesKeepsItsLease(t *testing.T) {
	conn := natstest.Start(t)
	js, _ := jetstream.New(conn)
	kv, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: lease.Bucket})
	if err == nil {
		_, err = kv.PutString(t.Context(), "service", "0b0e8c1c-6f0a-4f0e-9d43-5a3a2f1d7c11")
	}
	if err != nil {
		t.Fatal(err)
	}
	looks, err := conn.SubscribeSync("$JS.API.DIRECT.GET.KV_" + lease.Bucket + ".>")
	if err != nil {
		t.Fatal(err)
	}
	standby := stand(t, conn.ConnectedUrl(), time.Hour)
	for range 3 {
		if _, err := looks.NextMsg(time.Minute); err != nil || len(standby.won) > 0 {
			t.Fatalf("the standby stopped looking (%v), or took the lease", err)
		}
	}
}

func TestALeaderLearnsThatItWasReplaced(t *testing.T) {
	conn := natstest.Start(t)
	leader := stand(t, conn.ConnectedUrl(), 300*time.Millisecond)
	<-leader.won
	js, _ := jetstream.New(conn)
	kv, err := js.KeyValue(t.Context(), lease.Bucket)
	if err == nil {
		_, err = kv.PutString(t.Context(), "service", "a rival")
	}
	if err != nil {
		t.Fatal(err)
	}
	<-leader.lost
	leader.stop()
	if entry, err := kv.Get(t.Context(), "service"); err != nil || string(entry.Value()) != "a rival" {
		t.Fatalf("the rival's lease became %v, %v", entry, err)
	}
}
