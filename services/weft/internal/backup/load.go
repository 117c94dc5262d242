package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/lease"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

// loader fills empty stores.
type loader struct {
	*stores
	config config.Config
	report *Report

	former map[ids.User]roles.Disowned // as the folder knows them, which may be later than the backup
	erased map[ids.User]bool           // those of them whose data has been left out

	snapshot        journal.Snapshot
	events, history appender
	stored          *storage.Importer
	level1          storage.Level1
	ceilings        map[string]ids.ContainerNumber // by application id
}

func newLoader(s *stores, cfg config.Config, former map[ids.User]roles.Disowned, report *Report) *loader {
	return &loader{
		stores: s, config: cfg, report: report, ceilings: map[string]ids.ContainerNumber{},
		former: former, erased: map[ids.User]bool{},
		events:  appender{js: s.js, stream: journal.EventStream, most: 1},
		history: appender{js: s.js, stream: streams.History, most: streams.MaxAtomic},
		stored:  s.files.Importer(),
	}
}

func (l *loader) load(ctx context.Context, f *File) error {
	if err := l.noteLists(f); err != nil {
		return err
	}
	for r, err := range f.records() {
		if err == nil {
			l.report.count(r)
			err = l.put(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	if err := errors.Join(l.history.flush(ctx), l.stored.Flush(ctx)); err != nil {
		return err
	}
	return l.startEpoch(ctx)
}

func (l *loader) put(ctx context.Context, r *record) error {
	switch kind := r.GetKind().(type) {
	case *journalpb.BackupRecord_FolderFile:
	case *journalpb.BackupRecord_SnapshotPart:
		l.snapshot.Data = append(l.snapshot.Data, kind.SnapshotPart...)
	case *journalpb.BackupRecord_SnapshotHead:
		l.snapshot.Head = kind.SnapshotHead
		return errors.Join(l.journal.PutSnapshot(ctx, &l.snapshot), l.events.moveTo(ctx, kind.SnapshotHead.GetSequence()))
	case *journalpb.BackupRecord_Batch:
		return l.events.add(ctx, &journalpb.BackupMessage{Subject: journal.EventSubject, Data: kind.Batch})
	case *journalpb.BackupRecord_Ceiling:
		l.ceilings[kind.Ceiling.GetApp()] = ids.ContainerNumber(kind.Ceiling.GetCeiling())
	case *journalpb.BackupRecord_History:
		if err := l.history.moveTo(ctx, kind.History.GetSequence()-1); err != nil {
			return err
		}
		return l.history.add(ctx, kind.History)
	case *journalpb.BackupRecord_HistoryEnd:
		return l.history.moveTo(ctx, kind.HistoryEnd)
	case *journalpb.BackupRecord_Chunk:
		stored, err := l.level1.File(kind.Chunk.GetName(), kind.Chunk.GetData(), time.Time{})
		return l.store(ctx, stored, err)
	case *journalpb.BackupRecord_Log:
		stored, err := l.level1.Log(kind.Log.GetSubject(), kind.Log.GetData(), time.Time{})
		return l.store(ctx, stored, err)
	case *journalpb.BackupRecord_Stored:
		return l.store(ctx, kind.Stored, nil)
	default:
		return fmt.Errorf("%w a record of an unknown kind: a newer version of Weft wrote it", ErrInvalid)
	}
	return nil
}

// noteLists reads ahead in a backup of level 1, whose chunks come before the lists that say whose they are.
func (l *loader) noteLists(f *File) error {
	if f.level > 1 {
		return nil
	}
	for r, err := range f.records() {
		if chunk := r.GetChunk(); err == nil && l.level1.NeedsList(chunk.GetName()) {
			err = l.level1.NoteList(chunk.GetName(), chunk.GetData())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// store takes a record of the catalog, or what one of level 1 was turned into. It leaves out what an admin has had
// deleted since, or the name's next holder would get it.
func (l *loader) store(ctx context.Context, r *journalpb.CatalogRecord, err error) error {
	if err != nil {
		return fmt.Errorf("%w a damaged record: %w", ErrInvalid, err)
	} else if r == nil {
		return nil
	}
	user, piece := ids.User(r.GetUser()), r.GetPiece()
	// The deletion itself leaves removals, so those do not show that the backup is from before it.
	deleted := piece != nil && piece.GetKind() != journalpb.Piece_REMOVAL && piece.GetWrittenMs() < l.former[user].ErasedMs
	if deleted || piece == nil && l.erased[user] {
		l.erased[user] = true
		return nil
	}
	if piece != nil {
		piece.WrittenMs = 0 // ages count from the restore
	}
	return l.stored.Add(ctx, r)
}

// startEpoch reads back what was stored, and adds the one batch that no scheduler writes.
func (l *loader) startEpoch(ctx context.Context) error {
	snapshot, err := l.journal.LastSnapshot(ctx)
	if err != nil {
		return err
	}
	follower, err := l.journal.Replay(ctx, snapshot, func([]byte) error { return nil })
	if err != nil {
		return err
	}
	state, end := follower.Take()
	if state.Cluster == 0 {
		return nil // no scheduler had led, so the first one starts it as a new cluster
	}
	now := time.Now()
	next := nextEpoch(state, now)
	l.report.Epoch = next.ceiling.Epoch()
	if now.Before(state.Now.Wall) {
		l.log.Warn("this machine's clock is behind the backup, so ids that were issued after it may be issued again", zap.Time("backup", state.Now.Wall))
	}
	floors := map[ids.App]ids.ContainerNumber{}
	for app := range state.Apps.All() {
		if !app.Ended() {
			floors[app.ID] = max(next.ceiling, l.ceilings[app.ID.String()])
		}
	}
	counter, err := l.stores.ceilings.Load(ctx)
	if err == nil {
		err = counter.Cover(ctx, floors)
	}
	if err != nil {
		return err
	}
	// A term is a revision of its lease.
	if _, err := lease.Open(ctx, l.js, "", l.config.Timeouts.Lease, l.config.Replicas, l.log); err != nil {
		return err
	}
	if err := (&appender{js: l.js, stream: "KV_" + lease.Bucket}).moveTo(ctx, uint64(next.cluster)); err != nil {
		return err
	}
	// It covers no command. Those that waited were never acknowledged, and their stream starts anew.
	return journal.NewWriter(l.journal, end).Append(ctx, &journalpb.Batch{
		TimeNs: int64(state.Now.Engine), WallMs: next.cluster,
		Events: []*journalpb.Event{{Kind: &journalpb.Event_EpochStarted{EpochStarted: &journalpb.EpochStarted{Epoch: l.report.Epoch, Cluster: next.cluster}}}},
	})
}
