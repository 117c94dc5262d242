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
		return to.Account.Do(func() error {
			content, err := openSource(file.Source)
			if errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("%w to the container's account; let that read it, or give its owner an account on the node (see node.run_as)", err)
			}
			if err != nil {
				return fmt.Errorf("read %.1000s on the node: %w", file.Source, err)
			}
			defer content.Close()
			return place(ctx, content, file, to.Dir)
		})
	}
	content, err := c.open(ctx, to.Container, e)
	if err != nil {
		return err
	}
	defer content.Close()
	return to.Account.Do(func() error { return place(ctx, content, file, to.Dir) })
}

func openSource(source string) (*os.File, error) {
	name, err := check.SourcePath(source)
	if err != nil {
		return nil, err
	}
	// This comes first, since opening a device can set it off.
	if err := regular(os.Stat(name)); err != nil {
		return nil, err
	}
	file, err := openPlain(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	if err := regular(file.Stat()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func regular(info fs.FileInfo, err error) error {
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return withoutPath(err)
}

// withoutPath leaves out a path that the caller gives itself.
func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}

func place(ctx context.Context, content *os.File, file launch.File, dir string) error {
	info, err := content.Stat()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name := path.Clean(file.Name)
	if file.Archive {
		return unpack(ctx, content, info.Size(), root, name)
	}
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

func unpack(ctx context.Context, content io.ReaderAt, size int64, parent *os.Root, name string) error {
	if err := parent.MkdirAll(name, 0o755); err != nil {
		return err
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	return archive.DefaultLimits.Unpack(ctx, content, size, root)
}
