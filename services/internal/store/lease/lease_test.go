package lease_test

import (
	"context"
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

type candidate struct {
	conn *nats.Conn
	won  chan *lease.Tenure
	lost chan struct{}
	stop func()
}

func stand(t *testing.T, url string, period time.Duration) *candidate {
	t.Helper()
	conn, err := nats.Connect(url)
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
	c := &candidate{conn, make(chan *lease.Tenure, 1), make(chan struct{}), func() { cancel(); <-done }}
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
	first.conn.Close()
	next := <-second.won
	if next.Term <= old.Term || old.Unbroken() != 0 {
		t.Fatalf("term %d follows term %d, which has been unbroken for %s", next.Term, old.Term, old.Unbroken())
	}
	if a, b := old.Elapsed(), old.Elapsed(); a != b {
		t.Fatalf("its clock went on from %s to %s", a, b)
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
