// Package backup owns the file that holds a whole cluster, and how one is taken and put back.
//
// It reads and writes the stores through NATS, as the holder of the cluster's folder, so the file does not
// depend on how NATS keeps them, or on how many servers there are.
package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

const (
	// maxFolderFile is far above any key or configuration.
	maxFolderFile = 8 << 20
	// tries is how often a backup starts again from a later snapshot.
	tries = 10
)

// Report says what went into a backup, or came out of one.
type Report struct {
	FolderFiles int    `json:"folder_files"`
	Snapshot    uint64 `json:"snapshot"` // the batch that it is of, or 0 if there is none
	Batches     int    `json:"batches"`
	Records     int    `json:"history_records"`
	FileBytes   int    `json:"file_bytes"`
	LogBytes    int    `json:"log_bytes"`
	S3Bytes     int64  `json:"s3_bytes"` // that it names, and leaves to the S3 store
	Epoch       uint32 `json:"epoch"`    // that was backed up, or that the restore began
}

func (r *Report) count(item *record) {
	switch kind := item.GetKind().(type) {
	case *journalpb.BackupRecord_SnapshotHead:
		r.Snapshot = kind.SnapshotHead.GetSequence()
	case *journalpb.BackupRecord_Batch:
		r.Batches++
	case *journalpb.BackupRecord_History:
		r.Records++
	case *journalpb.BackupRecord_Chunk:
		r.FileBytes += len(kind.Chunk.GetData())
	case *journalpb.BackupRecord_Log:
		r.LogBytes += len(kind.Log.GetData())
	case *journalpb.BackupRecord_Stored:
		switch piece := kind.Stored.GetPiece(); {
		case piece.GetS3():
			r.S3Bytes += piece.GetLength()
		case piece.GetKind() == journalpb.Piece_STDOUT || piece.GetKind() == journalpb.Piece_STDOUT_LOG || piece.GetKind() == journalpb.Piece_STDERR_LOG:
			r.LogBytes += len(piece.GetData())
		default:
			r.FileBytes += len(piece.GetData())
		}
	}
}

// Save writes a backup of the cluster in dir, all at once. Without keys it has no file of the folder.
func Save(ctx context.Context, dir clusterdir.Dir, path string, keys bool, log *zap.Logger) (report Report, err error) {
	cfg, err := config.Load(dir.Config(), config.Node{})
	if err != nil {
		return report, err
	}
	conn, err := dial(dir, cfg, false, log)
	if err != nil {
		return report, err
	}
	ctx = conn.whileConnected(ctx)
	defer func() { err = errors.Join(causeOf(ctx, err), conn.close()) }()
	switch names, err := conn.streamNames(ctx); {
	case err != nil:
		return report, err
	case slices.Contains(names, journal.RestoreStream):
		return report, journal.ErrRestoring
	case !slices.Contains(names, journal.EventStream):
		return report, fmt.Errorf("the cluster in %s has never run, so it has nothing stored; copy the folder", dir)
	}
	stores, err := openStores(ctx, conn.core, cfg.Replicas, log)
	if err != nil {
		return report, err
	}
	for range tries {
		s := &saver{stores: stores, rate: rate.NewLimiter(bytesPerSecond, maxRecord)}
		err = durable.Write(path, func(out io.Writer) error {
			return encode(out, func(add func(*record) error) error {
				s.write = add
				if keys {
					if err := dir.Walk([]string{cfg.Node.Dir, cfg.Index}, func(name string) error { return s.saveFolderFile(dir, name) }); err != nil {
						return err
					}
				}
				return s.save(ctx)
			})
		})
		if !errors.Is(err, journal.ErrOvertaken) {
			return s.report, err
		}
	}
	return report, fmt.Errorf("%w, %d times over; raise storage.journal", err, tries)
}

// saveFolderFile follows a link, as to a certificate, and leaves out other backups.
func (s *saver) saveFolderFile(dir clusterdir.Dir, name string) error {
	path := filepath.Join(string(dir), name)
	if Is(path) {
		return nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFolderFile {
		s.log.Warn("left out what is not a plain file of 8 MiB or less", zap.String("path", path), zap.Error(err))
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	s.report.FolderFiles++
	return s.add(&record{Kind: &journalpb.BackupRecord_FolderFile{FolderFile: &journalpb.BackupFile{Name: name, Data: data}}})
}

// Is reports whether a file starts as a backup does.
func Is(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would wait for a writer
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(magic))
	_, err = file.ReadAt(start, 0)
	return err == nil && bytes.Equal(start, []byte(magic))
}
