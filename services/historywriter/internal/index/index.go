// Package index owns the SQLite file that answers queries over history. It knows nothing of NATS.
//
// The file is a cache. Its answers depend only on the records that it holds and on the [Present], not on how records
// came or went, so one that is made again from the stream gives the same. One goroutine writes, and any may read meanwhile.
package index

import (
	"context"
	"crypto/sha256"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/weftrm/weft/services/internal/system/flock"
)

//go:embed schema.sql
var schema string

// maxReaders is how many queries run at once.
const maxReaders = 4

// Index is an open file.
type Index struct {
	path             string
	lock             *flock.Lock
	writer, readers  *sql.DB
	closed           atomic.Bool
	cursor           string
	sequence, oldest uint64 // of the last record, and one that no record is below
	forgotten        uint64 // records below it may have been taken away
	outlines         outlineCache
}

// Open uses the first numbered folder in dir that no other process has, so that copies of a service can share dir.
func Open(ctx context.Context, dir string) (x *Index, err error) {
	x = new(Index)
	if dir, x.lock, err = claim(dir); err != nil {
		return nil, err
	}
	// The name follows the schema, so no file is ever migrated.
	sum := sha256.Sum256([]byte(schema))
	x.path = filepath.Join(dir, fmt.Sprintf("%x.sqlite", sum[:4]))
	if err = x.open(ctx); Damaged(err) {
		err = errors.Join(x.disconnect(), x.remove())
		if err == nil {
			err = x.open(ctx)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", x.path, err), x.Close())
	}
	return x, nil
}

func claim(parent string) (dir string, lock *flock.Lock, err error) {
	if parent, err = filepath.Abs(parent); err != nil {
		return "", nil, err
	}
	for n := 0; ; n++ {
		dir = filepath.Join(parent, strconv.Itoa(n))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
		if lock, err = flock.Folder(dir); !errors.Is(err, flock.ErrHeld) {
			return dir, lock, err
		}
	}
}

func (x *Index) open(ctx context.Context) (err error) {
	if absent(x.path) {
		if err := x.remove(); err != nil {
			return err
		}
	}
	// Sorts stay in memory, since a container may have no other place to write.
	name := (&url.URL{Scheme: "file", Path: x.path}).String() + "?_pragma=busy_timeout(5000)&_pragma=temp_store(memory)"
	if x.writer, err = sql.Open("sqlite", name+"&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_pragma=cache_size(-16384)"); err != nil {
		return err
	}
	if x.readers, err = sql.Open("sqlite", name+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	x.writer.SetMaxOpenConns(1)
	x.readers.SetMaxOpenConns(maxReaders)
	x.readers.SetMaxIdleConns(maxReaders)
	return transact(ctx, x.writer, func(tx *sql.Tx) error {
		var made, altered bool
		err := tx.QueryRowContext(ctx, `SELECT count(*) > 0, total(NOT instr(?, sql || ';')) > 0 FROM sqlite_schema`, schema).Scan(&made, &altered)
		switch {
		case altered:
			err = errUnreadable
		case err == nil && !made:
			_, err = tx.ExecContext(ctx, schema)
		}
		if err != nil {
			return err
		}
		return unreadable(tx.QueryRowContext(ctx, `SELECT cursor, sequence, forgotten FROM position`).Scan(&x.cursor, &x.sequence, &x.forgotten))
	})
}

// remove also takes the files of other schemas.
func (x *Index) remove() error {
	dir := filepath.Dir(x.path)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if ours, _ := filepath.Match("????????.sqlite*", entry.Name()); ours {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// Position returns the cursor and the sequence of the last record that was added.
func (x *Index) Position() (cursor string, sequence uint64) { return x.cursor, x.sequence }

// Forgot reports whether [Index.Expire] has gone past a sequence, in this process or an earlier one.
func (x *Index) Forgot(sequence uint64) bool { return sequence < x.forgotten }

// Gone reports whether the index has been closed, or somebody has removed one of its files.
func (x *Index) Gone() bool {
	return x.closed.Load() || absent(x.path) || absent(x.path+"-wal") || absent(x.path+"-shm")
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// Damaged reports whether an error is one that only a new file mends.
func Damaged(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return errors.Is(err, errUnreadable)
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT: // no stream breaks a constraint
		return true
	}
	return failure.Code() == sqlite3.SQLITE_IOERR_SHORT_READ
}

// Full reports whether an error says that the disk has no room. The file is as it was before.
func Full(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return errors.Is(err, syscall.ENOSPC) || ok && (failure.Code() == sqlite3.SQLITE_FULL || failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE)
}

var errUnreadable = errors.New("a row cannot be read")

// unreadable takes the error of a Scan. Unless SQLite or a context gave it, the row is not as it was written.
func unreadable(err error) error {
	if _, own := errors.AsType[*sqlite.Error](err); err == nil || own || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return fmt.Errorf("%w: %w", errUnreadable, err)
}

// Close lets another process use the file.
func (x *Index) Close() error {
	x.closed.Store(true)
	return errors.Join(x.disconnect(), x.lock.Close())
}

// Discard closes the file and removes it.
func (x *Index) Discard() error {
	x.closed.Store(true)
	return errors.Join(x.disconnect(), x.remove(), x.lock.Close())
}

func (x *Index) disconnect() (err error) {
	for _, db := range []*sql.DB{x.readers, x.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

func transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// eachRow calls read for each row of a query, until that returns [errEnough].
func eachRow(ctx context.Context, tx *sql.Tx, query string, args []any, read func(*sql.Rows) error) error {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

var errEnough = errors.New("enough rows")
