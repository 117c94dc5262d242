package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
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
	l := newLoader(stores, config.Config{}, nil, &Report{})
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

// FuzzFile gives each file a checksum that fits, or few would be read further.
func FuzzFile(f *testing.F) {
	var seed bytes.Buffer
	err := encode(&seed, func(add func(*record) error) error {
		return add(&record{Kind: &journalpb.BackupRecord_FolderFile{FolderFile: &journalpb.BackupFile{Name: "../cluster.yaml", Data: []byte("x")}}})
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes()[:seed.Len()-sha256.Size])
	f.Fuzz(func(t *testing.T, content []byte) {
		home, sum := t.TempDir(), sha256.Sum256(content)
		path := filepath.Join(home, "backup")
		if err := os.WriteFile(path, append(content, sum[:]...), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := Open(path)
		if err == nil {
			defer file.Close()
			_, err = file.Unpack(clusterdir.Dir(filepath.Join(home, "cluster")))
		}
		if left, _ := os.ReadDir(home); err != nil && (!errors.Is(err, ErrInvalid) || len(left) != 1) {
			t.Errorf("the error is %v, and it leaves %v", err, left)
		}
	})
}
