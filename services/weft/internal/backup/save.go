package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

const (
	// A backup shares a disk and a server with the journal. It has one read in flight, at this rate at most.
	bytesPerSecond = 64 << 20

	snapshotPart = 1 << 20
)

// saver reads a running cluster's stores, and writes nothing to them.
type saver struct {
	*stores
	write  func(*record) error
	rate   *rate.Limiter
	report Report
}

// save adds a cut of the stores, which is the end of the journal at one instant.
//
// The order makes it consistent. History holds every record of a snapshot before that is taken, and
// never one that the journal lacks, so its end is read between the two. Ceilings are raised, and files
// are uploaded, before the journal names them.
func (s *saver) save(ctx context.Context) error {
	snapshot, err := s.journal.LastSnapshot(ctx)
	if err != nil {
		return err
	}
	history, err := streams.Held(ctx, s.js, streams.History, s.log)
	if err != nil {
		return err
	}
	if snapshot != nil {
		for part := range slices.Chunk(snapshot.Data, snapshotPart) {
			if err := s.add(&record{Kind: &journalpb.BackupRecord_SnapshotPart{SnapshotPart: part}}); err != nil {
				return err
			}
		}
		if err := s.add(&record{Kind: &journalpb.BackupRecord_SnapshotHead{SnapshotHead: snapshot.Head}}); err != nil {
			return err
		}
	}
	// This is not paced, since it races the purge.
	follower, err := s.journal.Replay(ctx, snapshot, func(batch []byte) error {
		return s.add(&record{Kind: &journalpb.BackupRecord_Batch{Batch: batch}})
	})
	if err != nil {
		return err
	}
	state, _ := follower.Take()
	s.report.Epoch = state.Epoch
	if err := s.saveCeilings(ctx); err != nil {
		return err
	}
	if err := s.saveHistory(ctx, history.LastSeq); err != nil {
		return err
	}
	if err := s.add(&record{Kind: &journalpb.BackupRecord_HistoryEnd{HistoryEnd: history.LastSeq}}); err != nil {
		return err
	}
	return s.files.Export(ctx, history.LastSeq, func(r *journalpb.CatalogRecord) error {
		return s.addPaced(ctx, &record{Kind: &journalpb.BackupRecord_Stored{Stored: r}})
	})
}

func (s *saver) add(r *record) error {
	s.report.count(r)
	return s.write(r)
}

func (s *saver) addPaced(ctx context.Context, r *record) error {
	if err := s.rate.WaitN(ctx, proto.Size(r)); err != nil {
		return err
	}
	return s.add(r)
}

func (s *saver) saveCeilings(ctx context.Context) error {
	counter, err := s.ceilings.Load(ctx)
	if err != nil {
		return err
	}
	for app, ceiling := range counter.Ceilings() {
		err := s.add(&record{Kind: &journalpb.BackupRecord_Ceiling{Ceiling: &journalpb.BackupCeiling{App: app.String(), Ceiling: int64(ceiling)}}})
		if err != nil {
			return err
		}
	}
	return nil
}

// saveHistory adds the records up to a sequence. Retention may drop some first, and nothing else may.
func (s *saver) saveHistory(ctx context.Context, end uint64) error {
	const name = streams.History
	for last := uint64(0); last < end; {
		var page []*jetstream.RawStreamMsg
		err := retry.Do(ctx, s.log, "read "+name, func(ctx context.Context) (err error) {
			if page, _, err = streams.Page(ctx, s.js, name, ">", last); err != nil || len(page) > 0 {
				return err
			}
			if now, err := streams.Held(ctx, s.js, name, s.log); err != nil || now.FirstSeq > end {
				return err
			}
			return errors.New("the replica that answered is behind")
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, msg := range page {
			if err := s.checkGap(ctx, name, last, msg.Sequence); err != nil || msg.Sequence > end {
				return err
			}
			if err := s.addPaced(ctx, &record{Kind: &journalpb.BackupRecord_History{History: messageOf(msg)}}); err != nil {
				return err
			}
			last = msg.Sequence
		}
	}
	return nil
}

func (s *saver) checkGap(ctx context.Context, name string, last, next uint64) error {
	if next == last+1 {
		return nil
	}
	now, err := streams.Held(ctx, s.js, name, s.log)
	if err == nil && now.FirstSeq < next {
		return fmt.Errorf("%s is damaged: message %d is missing", name, next-1)
	}
	return err
}

func messageOf(msg *jetstream.RawStreamMsg) *journalpb.BackupMessage {
	m := &journalpb.BackupMessage{Sequence: msg.Sequence, Subject: msg.Subject, Data: msg.Data, Headers: map[string]string{}}
	for name := range msg.Header {
		if strings.HasPrefix(name, "Weft-") {
			m.Headers[name] = msg.Header.Get(name)
		}
	}
	return m
}
