package backup

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/services/internal/natstest"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/ids"
)

func TestALaterRestoreIsAboveAllThatAnEarlierCouldIssue(t *testing.T) {
	const year = 365 * 24 * time.Hour
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string, least, most time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(int64(least), int64(most)).Draw(t, name))
		}
		s := state.New()
		s.Epoch, s.Cluster = rapid.Uint32Range(0, 100_000).Draw(t, "epoch"), 1_700_000_000_000
		s.Now.Wall = time.UnixMilli(s.Cluster).Add(span("age", 0, 20*year))
		if behind := nextEpoch(s, s.Now.Wall.Add(-span("behind", 0, year))); behind.ceiling.Epoch() <= s.Epoch || behind.cluster <= s.Now.Wall.UnixMilli() {
			t.Fatalf("with a clock that is behind, the epoch is %+v", behind)
		}
		first, gap := s.Now.Wall.Add(span("until the first", time.Millisecond, 20*year)), span("gap", time.Millisecond, 20*year)
		a, b := nextEpoch(s, first), nextEpoch(s, first.Add(gap))
		if issued := ids.ContainerNumber(gap.Microseconds()); a.ceiling.Epoch() <= s.Epoch || b.cluster <= a.cluster || b.ceiling <= a.ceiling+issued {
			t.Fatalf("after epoch %d come %+v and, %v later, %+v", s.Epoch, a, gap, b)
		}
	})
}

func TestRetentionThatOvertookABackupLeavesNoHole(t *testing.T) {
	js, err := jetstream.New(natstest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	stores, err := openStores(t.Context(), js, 1, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	l := newLoader(stores, host.Config{}, &Report{})
	for _, run := range [][2]uint64{{7, 1500}, {2000, 2002}} {
		for sequence := run[0]; sequence <= run[1] && err == nil; sequence++ {
			m := &journalpb.BackupMessage{Sequence: sequence, Subject: streams.HistoryPrefix + "x"}
			err = l.put(t.Context(), &record{Kind: &journalpb.BackupRecord_History{History: m}})
		}
	}
	if err != nil || l.history.flush(t.Context()) != nil {
		t.Fatal("could not store history", err)
	}
	held, err := streams.Held(t.Context(), js, streams.History, zap.NewNop())
	if err != nil || held.FirstSeq != 2000 || held.LastSeq != 2002 || held.Msgs != 3 {
		t.Errorf("history is %+v, %v; want 2000 to 2002", held, err)
	}
}
