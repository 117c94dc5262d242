package am_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpctest"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// register hands a master two pages, and serves its allocate requests.
func register(t *testing.T, maxSilenceMs int32, allocate func(*weftv1.AllocateRequest) proto.Message) *am.Master {
	s := rpctest.Start(t)
	rpctest.Handle(s, "register", func(r *weftv1.RegisterRequest) proto.Message {
		if r.GetPage() == "" {
			return &weftv1.RegisterReply{
				Cursor: "a", Checkpoint: []byte("kept"), MaxSilenceMs: maxSilenceMs,
				SeenAsks: []*weftv1.AskRange{{First: 2, Last: 3}}, More: true, NextPage: "2",
			}
		}
		return &weftv1.RegisterReply{
			SeenAsks:   []*weftv1.AskRange{{First: 5, Last: 5}},
			Containers: []*weftv1.Container{{Id: "container_1_0001_01_000002", AskId: 5}},
		}
	})
	rpctest.Handle(s, "allocate", func(r *weftv1.AllocateRequest) proto.Message {
		if !r.GetManualCommit() {
			t.Errorf("a request would commit its cursor: %v", r)
		}
		return allocate(r)
	})
	m, err := am.Register(t.Context(), am.WithEnv([]string{
		"WEFT_ATTEMPT_ID=appattempt_1_0001_000002", "NATS_URL=" + s.URL, "NATS_CREDS=" + s.Creds, "NATS_INBOX_PREFIX=_INBOX.am.x",
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func TestRegisterReadsEveryPageAndBeats(t *testing.T) {
	beat := make(chan struct{})
	heard := sync.OnceFunc(func() { close(beat) })
	m := register(t, 40, func(*weftv1.AllocateRequest) proto.Message { heard(); return &weftv1.AllocateReply{} })
	seen := slices.DeleteFunc([]ids.Ask{1, 2, 3, 4, 5, 6}, func(id ids.Ask) bool { return !m.Seen(id) })
	if string(m.Checkpoint) != "kept" || len(m.Containers) != 1 || !slices.Equal(seen, []ids.Ask{2, 3, 5}) {
		t.Errorf("checkpoint %q, containers %v, seen %v", m.Checkpoint, m.Containers, seen)
	}
	<-beat
}

func TestCommitCoversWhatNextReturned(t *testing.T) {
	commits := make(chan *weftv1.Commit, 10)
	m := register(t, 60_000, func(r *weftv1.AllocateRequest) proto.Message {
		switch {
		case r.GetCommit() != nil:
			commits <- r.GetCommit()
			return &weftv1.AllocateReply{Cursor: "beyond"}
		case r.GetCursor() == "a": // of a kind that a later version added
			return &weftv1.AllocateReply{Cursor: "b", Updates: []*weftv1.Update{{}}}
		}
		notice := &weftv1.Update_Unplaceable{Unplaceable: &weftv1.Unplaceable{AskId: 7, Reason: "after " + r.GetCursor()}}
		return &weftv1.AllocateReply{Cursor: r.GetCursor() + "+", Updates: []*weftv1.Update{{Kind: notice}}}
	})
	for _, after := range []string{"b", "b+"} {
		updates, err := m.Next(t.Context())
		if err != nil || !slices.Equal(updates, []am.Update{am.Unplaceable{Ask: 7, Reason: "after " + after}}) {
			t.Fatalf("got %v, %v", updates, err)
		}
		if err := m.Commit(t.Context(), []byte("state")); err != nil {
			t.Fatal(err)
		}
		if commit := <-commits; commit.GetCursor() != after+"+" || string(commit.GetCheckpoint()) != "state" {
			t.Errorf("committed %v", commit)
		}
	}
}

func TestCommitsAtOneCursorAreOrdered(t *testing.T) {
	var serials sync.Map
	m := register(t, 60_000, func(r *weftv1.AllocateRequest) proto.Message {
		serials.Store(string(r.GetCommit().GetCheckpoint()), r.GetCommit().GetSerial())
		return &weftv1.AllocateReply{}
	})
	for i, checkpoint := range []string{"older", "newer"} {
		if err := m.Commit(t.Context(), []byte(checkpoint)); err != nil {
			t.Fatal(err)
		}
		if serial, _ := serials.Load(checkpoint); serial != uint64(i+1) {
			t.Errorf("the %s commit has serial %v", checkpoint, serial)
		}
	}
}

func TestAsksAreSplitToFitTheLimits(t *testing.T) {
	var got sync.Map
	m := register(t, 60_000, func(r *weftv1.AllocateRequest) proto.Message {
		if len(r.GetAsks()) > 10_000 || !r.GetSkipUpdates() {
			t.Errorf("a request has %d asks, and skip_updates %v", len(r.GetAsks()), r.GetSkipUpdates())
		}
		for _, ask := range r.GetAsks() {
			got.Store(ids.Ask(ask.GetId()), true)
		}
		return &weftv1.AllocateReply{}
	})
	asks := make([]am.Ask, 25_000)
	for i := range asks {
		asks[i] = am.Ask{ID: ids.Ask(i + 1), Count: 1}
		if i < 12 {
			asks[i].Launch = &launch.Spec{Command: []string{strings.Repeat("x", 200<<10)}}
		}
	}
	if err := m.Ask(t.Context(), asks...); err != nil {
		t.Fatal(err)
	}
	for _, ask := range asks {
		if _, ok := got.Load(ask.ID); !ok {
			t.Fatalf("ask %d was not sent", ask.ID)
		}
	}
}
