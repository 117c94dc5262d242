package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/transfer"
)

// fill fetches an entry's content, and gives it the form in which it is kept.
func (c *Cache) fill(ctx context.Context, id ids.Container, in input) error {
	e := in.entry
	fetched, err := c.create(e, func(to *chargingWriter) error {
		if in.source != nil {
			return in.source.fetch(ctx, to)
		}
		return c.download(ctx, id, in, to)
	})
	if err != nil {
		return err
	}
	defer fetched.Close()
	if !e.file.Archive {
		if err := in.setAttributes(fetched); err != nil {
			return errors.Join(err, os.Remove(fetched.Name()))
		}
		e.path = fetched.Name()
		return nil
	}
	info, err := fetched.Stat()
	if err := errors.Join(err, os.Remove(fetched.Name())); err != nil {
		return err
	}
	entries, err := entriesOf(fetched, info, e.file)
	if err != nil {
		return err
	}
	if e.linked {
		err = c.keepTree(ctx, e, entries)
	} else {
		err = c.keepTar(ctx, e, entries)
	}
	if _, disk := errors.AsType[*fs.PathError](err); !disk && ctx.Err() == nil {
		e.refusal = err
	}
	return err
}

// setAttributes gives a file in the cache the mode and the time that containers are to find.
func (in input) setAttributes(file *os.File) error {
	mode, at := fs.FileMode(0o444), in.entry.file.ModTime
	if in.entry.file.Executable || in.source != nil && in.source.info.Mode()&0o111 != 0 {
		mode = 0o555
	}
	if in.source != nil {
		at = modTime(in.entry.file, in.source.info)
	}
	return errors.Join(file.Chmod(mode), os.Chtimes(file.Name(), time.Time{}, at))
}

func (c *Cache) keepTar(ctx context.Context, e *entry, entries archive.Source) error {
	flat, err := c.create(e, func(to *chargingWriter) error { return archive.DefaultLimits.Flatten(ctx, entries, to) })
	if err != nil {
		return err
	}
	e.path = flat.Name()
	return flat.Close()
}

// create returns a new file for an entry.
func (c *Cache) create(e *entry, write func(*chargingWriter) error) (*os.File, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return nil, err
	}
	c.charge(e, 0)
	if err := write(&chargingWriter{cache: c, entry: e, file: file}); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

// chargingWriter makes room as bytes arrive, so that a size that is merely claimed pushes nothing out.
type chargingWriter struct {
	cache *Cache
	entry *entry
	file  *os.File
	size  int64
}

func (w *chargingWriter) Write(p []byte) (int, error) {
	w.cache.charge(w.entry, w.size+int64(len(p)))
	n, err := w.file.WriteAt(p, w.size)
	w.size += int64(n)
	return n, err
}

func (w *chargingWriter) reset() error {
	w.size = 0
	return w.file.Truncate(0)
}

func (c *Cache) download(ctx context.Context, id ids.Container, in input, to io.Writer) error {
	file := in.entry.file
	err := c.route.Download(ctx, file, to, func(ctx context.Context, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
		var reply weftv1.GetFileReply
		request := &weftv1.GetFileRequest{ContainerId: id.String(), Sha256: file.SHA256, Offset: offset, Direct: direct, ResultsOf: in.resultsOf}
		if err := c.link.Call(ctx, "file-get", request, &reply); err != nil {
			return nil, nil, fmt.Errorf("download: %w", err)
		}
		return reply.GetData(), reply.GetSigned(), nil
	})
	if errors.Is(err, transfer.ErrDamaged) && in.resultsOf == "" {
		return fmt.Errorf("%w; remove it with `weft files rm`, and upload it again", err)
	}
	return err
}
