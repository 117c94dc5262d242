package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// copyStep is how much is copied between looks at whether the container is still wanted.
const copyStep = 32 << 20

// Target is a container's folder. Its account can change it at any moment, so it is touched only with that account's rights.
type Target struct {
	Container ids.Container
	User      ids.User // whose uploads it gets
	Account   account.Account
	Dir       string
}

// Install puts copies of the files in the target.
func (c *Cache) Install(ctx context.Context, to Target, files []launch.File) error {
	// All are held from the start, or the first could push out the last before it is reached.
	held := map[key]*entry{}
	defer c.release(held)
	for _, file := range files {
		if k := to.key(file); file.Source == "" && held[k] == nil {
			held[k] = c.acquire(k)
		}
	}
	for _, file := range files {
		if err := c.install(ctx, to, file, held[to.key(file)]); err != nil {
			return fmt.Errorf("the file %.1000q: %w", file.Name, err)
		}
	}
	return nil
}

func (t Target) key(file launch.File) key { return key{t.User, file.SHA256, file.Size, file.Archive} }

func (c *Cache) install(ctx context.Context, to Target, file launch.File, e *entry) error {
	if file.Source != "" {
		return to.Account.Do(func() error { return placeSource(ctx, file, to.Dir) })
	}
	content, err := c.open(ctx, to.Container, e)
	if err != nil {
		return err
	}
	defer content.Close()
	return to.Account.Do(func() error { return place(ctx, content, file, to.Dir) })
}

func place(ctx context.Context, content *os.File, file launch.File, dir string) error {
	info, err := content.Stat()
	if err != nil {
		return err
	}
	if file.Archive {
		entries, err := entriesOf(content, info, file)
		if err != nil {
			return err
		}
		return unpack(ctx, entries, file, dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name := path.Clean(file.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if file.Executable || info.Mode()&0o111 != 0 {
		mode = 0o755
	}
	target, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// The kernel copies, or shares the blocks where the file system can. A source that grows is not chased.
	for left := info.Size(); left > 0 && err == nil; left -= copyStep {
		_, err = io.CopyN(target, content, min(left, copyStep))
		err = cmp.Or(err, ctx.Err())
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("it shrank while it was read")
	}
	if err := errors.Join(err, target.Close()); err != nil {
		return err
	}
	return root.Chtimes(name, time.Time{}, modTime(file, info))
}

func modTime(file launch.File, content fs.FileInfo) time.Time {
	switch {
	case !file.ModTime.IsZero():
		return file.ModTime
	case file.Source != "":
		return content.ModTime()
	}
	return time.Now() // finer than the kernel's clock for files, so a change within the same tick still shows
}

// entriesOf returns what an archive's folder is to hold.
func entriesOf(content io.ReaderAt, info fs.FileInfo, file launch.File) (archive.Source, error) {
	if file.Pattern == "" {
		return archive.Packed(content, info.Size()), nil
	}
	from, err := check.Source(file.Source)
	if err != nil {
		return archive.Source{}, err
	}
	return archive.Selected(content, info, path.Base(from.Path), file.Pattern)
}

func unpack(ctx context.Context, entries archive.Source, file launch.File, dir string) error {
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := path.Clean(file.Name)
	if err := parent.MkdirAll(name, 0o755); err != nil {
		return err
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	entries.Executable = file.Executable && file.Source != "" // of an upload, it is only the mode of the archive itself
	return archive.DefaultLimits.Unpack(ctx, entries, root)
}
