package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/services/nodemanager/internal/hdfs"
	"github.com/weftrm/weft/shared/launch"
)

// source is a file or a folder on the node or in HDFS, as one container has found it.
type source struct {
	url  *url.URL
	info fs.FileInfo
	read func(use func(fs.FS) error) error // "." is the source; use may be called again
}

// findSource looks at a file's source with the container's rights, even if the cache has it. It returns nil for an upload.
func findSource(ctx context.Context, session *hdfs.Session, who account.Account, file launch.File) (*source, error) {
	if file.Source == "" {
		return nil, nil
	}
	from, err := check.Source(file.Source)
	if err != nil {
		return nil, err
	}
	s := &source{url: from, read: func(use func(fs.FS) error) error { return use(localFolder{who, from.Path}) }}
	if from.Scheme == "hdfs" {
		s.read = func(use func(fs.FS) error) error { return session.Read(ctx, from, use) }
	}
	err = s.read(func(top fs.FS) (err error) {
		s.info, err = fs.Stat(top, ".")
		return err
	})
	if err != nil {
		return nil, s.failed(err)
	}
	return s, s.checkTime(file.SourceModTime)
}

func (s *source) failed(err error) error {
	if s.url.Scheme == "file" {
		return fmt.Errorf("read %.1000s on the node: %w", s.url, err)
	}
	return fmt.Errorf("read %.1000s: %w", s.url, err)
}

func (s *source) checkTime(want time.Time) error {
	grain := time.Millisecond
	if s.url.Scheme == "file" && want.Nanosecond() == 0 { // Java 8 may know no finer
		grain = time.Second
	}
	if want.IsZero() || s.info.ModTime().Truncate(grain).Equal(want.Truncate(grain)) {
		return nil
	}
	const layout = "2006-01-02T15:04:05.000Z"
	return fmt.Errorf("%.1000s has changed since it was submitted: its time was %s, and is now %s",
		s.url, want.UTC().Format(layout), s.info.ModTime().UTC().Format(layout))
}

// version differs after a change to a file, even one that leaves it its size and its time, as a reproducible build does.
func version(info fs.FileInfo) string {
	identity := hdfs.Version(info)
	if stat, local := info.Sys().(*syscall.Stat_t); local {
		identity = fmt.Sprint(stat.Ino, ChangeTime(stat))
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode(), " ", identity)
}

// fetch writes a file as it is, and a folder as a plain tar.
func (s *source) fetch(ctx context.Context, to *chargingWriter) error {
	// The manager has no quota, and would fill the disk for every user before it failed.
	if usage, err := disk.UsageWithContext(ctx, to.cache.dir); err == nil && uint64(s.info.Size()) > usage.Free+uint64(to.cache.limit) {
		return s.failed(fmt.Errorf("it has %d MiB, and the node's disk has %d MiB free", s.info.Size()>>20, usage.Free>>20))
	}
	err := s.read(func(top fs.FS) error {
		if err := to.reset(); err != nil {
			return err
		}
		if s.info.IsDir() {
			return archive.DefaultLimits.Flatten(ctx, archive.Folder(top), to)
		}
		file, err := top.Open(".")
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		for left := s.info.Size(); left > 0 && err == nil; left -= copyStep {
			_, err = io.CopyN(to, file, min(left, copyStep))
			err = cmp.Or(err, ctx.Err())
		}
		if errors.Is(err, io.EOF) || err == nil && version(info) != version(s.info) {
			return errors.New("it changed while it was read")
		}
		return err
	})
	if err != nil {
		return s.failed(err)
	}
	return nil
}
