package journal_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) (*journal.Journal, jetstream.JetStream) {
	t.Helper()
	js := must(jetstream.New(natstest.Start(t)))
	return must(journal.Open(t.Context(), js, 1, zap.NewNop())), js
}

func declare(name string) *journalpb.Batch {
	return &journalpb.Batch{Events: []*journalpb.Event{{Kind: &journalpb.Event_ResourceDeclared{ResourceDeclared: &journalpb.ResourceDeclared{Name: name}}}}}
}

func appendAll(t *testing.T, w *journal.Writer, batches ...*journalpb.Batch) {
	t.Helper()
	for _, batch := range batches {
		if err := w.Append(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
}

// follow returns the position of a follower that has caught up.
func follow(t *testing.T, j *journal.Journal) journal.Position {
	t.Helper()
	_, end := folded(t, j)
	return end
}

func folded(t *testing.T, j *journal.Journal) (*state.State, journal.Position) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	f, done := journal.NewFollower(j, journal.Observer{}), make(chan error)
	go func() { done <- f.Run(ctx) }()
	err := f.Sync(ctx)
	stop()
	if err = errors.Join(err, <-done); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return f.Take()
}

func TestARivalWriterIsFenced(t *testing.T) {
	j, _ := open(t)
	old := journal.NewWriter(j, journal.Position{})
	appendAll(t, old, declare("a"))
	appendAll(t, journal.NewWriter(j, follow(t, j)), declare("b"))
	if err := old.Append(t.Context(), declare("c")); !errors.Is(err, journal.ErrFenced) {
		t.Fatalf("the old writer got %v", err)
	}
	if end := follow(t, j); end.Sequence != 2 {
		t.Fatalf("the journal ends at %d", end.Sequence)
	}
}

func TestAWriteWhoseAcknowledgementWasLostCountsOnce(t *testing.T) {
	j, _ := open(t)
	appendAll(t, journal.NewWriter(j, journal.Position{}), declare("a"))
	appendAll(t, journal.NewWriter(j, journal.Position{}), declare("a"), declare("b"))
	if end := follow(t, j); end.Sequence != 2 {
		t.Fatalf("the journal ends at %d", end.Sequence)
	}
}

func TestAFollowerStopsByName(t *testing.T) {
	raw := func(batch *journalpb.Batch) func(*testing.T, *journal.Writer, jetstream.JetStream) {
		return func(t *testing.T, _ *journal.Writer, js jetstream.JetStream) {
			t.Helper()
			must(js.Publish(t.Context(), journal.EventSubject, must(proto.Marshal(batch))))
		}
	}
	for want, damage := range map[string]func(*testing.T, *journal.Writer, jetstream.JetStream){
		"batch 2 of WEFT_EVENTS is missing": func(t *testing.T, _ *journal.Writer, js jetstream.JetStream) {
			t.Helper()
			if err := must(js.Stream(t.Context(), journal.EventStream)).DeleteMsg(t.Context(), 2); err != nil {
				t.Fatal(err)
			}
		},
		"batch 4 of WEFT_EVENTS does not follow": raw(&journalpb.Batch{Format: 1, PreviousHash: make([]byte, 32)}),
		"format level 99":                        raw(&journalpb.Batch{Format: 99}),
		"an event of an unknown kind": func(t *testing.T, w *journal.Writer, _ jetstream.JetStream) {
			t.Helper()
			appendAll(t, w, &journalpb.Batch{Events: []*journalpb.Event{{}}})
		},
	} {
		t.Run(want, func(t *testing.T) {
			j, js := open(t)
			w := journal.NewWriter(j, journal.Position{})
			appendAll(t, w, declare("a"), declare("b"), declare("c"))
			damage(t, w, js)
			if err := journal.NewFollower(j, journal.Observer{}).Run(t.Context()); !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestCommandsResumeInsideAMessage(t *testing.T) {
	j, js := open(t)
	message := must(proto.Marshal(&journalpb.Commands{Commands: []*journalpb.Command{{Ticket: 1}, {Ticket: 2}}}))
	for _, data := range [][]byte{message, {0xff}, message} {
		must(js.Publish(t.Context(), journal.CommandSubject, data))
	}
	ctx, stop := context.WithCancel(t.Context())
	out, done := make(chan []journal.Queued), make(chan error)
	go func() { done <- j.ReadCommands(ctx, journal.CommandPosition{Sequence: 1, Index: 1}, out) }()
	first, second := <-out, <-out
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("it ended with %v", err)
	}
	if len(first) != 1 || first[0].Command.GetTicket() != 2 || len(second) != 2 || second[1].Next != (journal.CommandPosition{Sequence: 3, Index: 2}) {
		t.Fatalf("got %v, then %v", first, second)
	}
}

// snapshotNow returns a snapshot at the end of the journal.
func snapshotNow(t *testing.T, j *journal.Journal) *journal.Snapshot {
	t.Helper()
	s, end := folded(t, j)
	return must(journal.NewSnapshot(s, end, 0))
}

func TestAPurgeNeverPassesTheLastSnapshot(t *testing.T) {
	j, js := open(t)
	w := journal.NewWriter(j, journal.Position{})
	appendAll(t, w, declare("a"))
	early := snapshotNow(t, j)
	appendAll(t, w, declare(strings.Repeat("b", 2<<20)))
	late := snapshotNow(t, j)
	appendAll(t, w, declare("c"))

	if err := errors.Join(j.PutSnapshot(t.Context(), late), j.PurgeBehind(t.Context(), must(j.LastBase(t.Context())))); err != nil {
		t.Fatal(err)
	}
	if err := j.PutSnapshot(t.Context(), early); !errors.Is(err, journal.ErrSuperseded) {
		t.Errorf("a deposed writer's snapshot got %v", err)
	}
	if first := must(js.Stream(t.Context(), journal.EventStream)).CachedInfo().State.FirstSeq; first != 3 {
		t.Errorf("the journal starts at %d", first)
	}
	if s, end := folded(t, j); len(s.Resources) != 3 || len(s.Resources[1]) != 2<<20 || end.Sequence != 3 {
		t.Errorf("got %.20q at batch %d", s.Resources, end.Sequence)
	}
}

// No later batch shows it the gap, and if it is the only scheduler, none ever will.
func TestAFollowerNoticesAPurgeOfAllThatItHasNotRead(t *testing.T) {
	j, _ := open(t)
	w := journal.NewWriter(j, journal.Position{})
	appendAll(t, w, declare("a"))
	held, resume := make(chan struct{}), make(chan struct{})
	f := journal.NewFollower(j, journal.Observer{Batch: func(_ *state.State, end journal.Position, _ int) {
		if end.Sequence == 1 {
			close(held)
			<-resume
		}
	}})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ran := make(chan error)
	go func() { ran <- f.Run(ctx) }()
	<-held
	for range 20 { // more than it reads ahead
		appendAll(t, w, &journalpb.Batch{Outcomes: []*journalpb.Outcome{{ApplicationId: strings.Repeat("b", 2<<20)}}})
	}
	err := errors.Join(j.PutSnapshot(ctx, snapshotNow(t, j)), j.PurgeBehind(ctx, must(j.LastBase(ctx))))
	close(resume)
	if err := errors.Join(err, f.Sync(ctx)); err != nil {
		t.Error(err)
	}
	stop()
	<-ran
}

func TestASnapshotThatCannotBeUsedIsNamed(t *testing.T) {
	for want, damage := range map[string]func(*journal.Snapshot){
		"the snapshot at batch 1 has format level 99":     func(s *journal.Snapshot) { s.Head.Format = 99 },
		"ends at batch 1, and a snapshot is of batch 5":   func(s *journal.Snapshot) { s.Head.Sequence = 5 },
		"the journal is damaged: the snapshot at batch 1": func(s *journal.Snapshot) { s.Data = []byte{8, 1} },
	} {
		t.Run(want, func(t *testing.T) {
			j, _ := open(t)
			appendAll(t, journal.NewWriter(j, journal.Position{}), declare("a"))
			snapshot := snapshotNow(t, j)
			damage(snapshot)
			if err := j.PutSnapshot(t.Context(), snapshot); err != nil {
				t.Fatal(err)
			}
			if err := journal.NewFollower(j, journal.Observer{}).Run(t.Context()); !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestALowerLimitDropsNothing(t *testing.T) {
	j, _ := open(t)
	name := strings.Repeat("a", 1<<20)
	appendAll(t, journal.NewWriter(j, journal.Position{}), declare(name), declare(name))
	if err := j.Limit(t.Context(), 1<<20); err != nil {
		t.Fatal(err)
	}
	if used := must(j.Used(t.Context())); used < 2<<20 {
		t.Errorf("%d bytes are left", used)
	}
}

func TestASnapshotThatDoesNotFitLeavesRoomForOneThatDoes(t *testing.T) {
	j, _ := open(t)
	appendAll(t, journal.NewWriter(j, journal.Position{}), declare(strings.Repeat("a", 1<<20)))
	if err := j.Limit(t.Context(), 4<<20); err != nil {
		t.Fatal(err)
	}
	fits := snapshotNow(t, j)
	if err := j.PutSnapshot(t.Context(), &journal.Snapshot{Head: fits.Head, Data: make([]byte, 5<<20)}); !errors.Is(err, journal.ErrNoRoom) {
		t.Fatalf("the large one got %v", err)
	}
	if err := j.PutSnapshot(t.Context(), fits); err != nil {
		t.Fatalf("the small one got %v", err)
	}
}

func TestCommandsAreReadAfterTheirStreamHasLostItsEnd(t *testing.T) {
	j, js := open(t)
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
	out, done := make(chan []journal.Queued), make(chan error)
	go func() { done <- j.ReadCommands(ctx, journal.CommandPosition{Sequence: 1 << 40, Index: 1}, out) }()
	defer func() {
		stop()
		if err := <-done; !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
	}()

	command := must(proto.Marshal(&journalpb.Commands{Commands: []*journalpb.Command{{Ticket: 7}}}))
	for again := time.Tick(10 * time.Millisecond); ; { // as a caller that has no answer does
		select {
		case <-again:
			must(js.Publish(t.Context(), journal.CommandSubject, command))
		case queued := <-out:
			if len(queued) != 1 || queued[0].Command.GetTicket() != 7 || queued[0].Next.Sequence <= 1<<40 {
				t.Errorf("got %v", queued)
			}
			return
		case <-ctx.Done():
			t.Fatal("no command was read")
		}
	}
}

// A reader has one pull at a time, which ends at a number of messages or of bytes.
func TestAFollowerReadsOnAfterEachPullAndThenDeletesItsConsumer(t *testing.T) {
	const small, large = 9000, 20
	j, js := open(t)
	w := journal.NewWriter(j, journal.Position{})
	for range small {
		appendAll(t, w, &journalpb.Batch{})
	}
	for range large {
		appendAll(t, w, &journalpb.Batch{Outcomes: []*journalpb.Outcome{{Error: &weftv1.Error{Message: strings.Repeat("x", 1<<20)}}}})
	}
	requests := must(js.Conn().SubscribeSync("$JS.API.CONSUMER.DELETE." + journal.EventStream + ".*"))
	if end := follow(t, j); end.Sequence != small+large {
		t.Fatalf("it read %d batches", end.Sequence)
	}
	must(requests.NextMsg(time.Minute))
}
