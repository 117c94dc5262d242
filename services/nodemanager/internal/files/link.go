package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/launch"
)

// memberCost is what a file or a folder takes of a disk, besides its content.
const memberCost = 4 << 10

// member is a file, a link or a folder of an entry whose files are linked into containers' folders.
type member struct {
	name   string // within the entry; "." is the entry itself
	kind   fs.FileMode
	target string
	time   time.Time
}

// keepTree unpacks an entry in the cache, with files that any account can read and none can change.
func (c *Cache) keepTree(ctx context.Context, e *entry, entries archive.Source) error {
	dir, err := os.MkdirTemp(c.dir, "")
	if err != nil {
		return err
	}
	var size int64
	var members []member
	err = unpack(ctx, entries, dir, ".")
	if err == nil {
		members, size, err = seal(dir)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	e.path, e.members = dir, members
	c.charge(e, size)
	return nil
}

// seal makes the files below dir read-only, whatever the umask, and lists all that is there, each folder before what it holds.
func seal(dir string) (members []member, size int64, err error) {
	err = filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		m := member{name: path.Join(".", at[len(dir):]), kind: info.Mode().Type(), time: info.ModTime()}
		switch {
		case m.kind == fs.ModeSymlink:
			m.target, err = os.Readlink(at)
		case m.kind.IsRegular():
			err = os.Chmod(at, 0o444|(info.Mode()>>6&1)*0o111) //nolint:gosec // only the manager can reach the cache
		}
		members, size = append(members, m), size+info.Size()+memberCost
		return err
	})
	return members, size, err
}

// link gives a container the cache's own files, by hard links, which outlast the cache. They stay the manager's, so
// the container can remove them but not change them. Its folders are its own.
func link(ctx context.Context, from content, to Target, name string) error {
	root, err := os.OpenRoot(to.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	members := from.members
	if members == nil {
		members = []member{{name: "."}}
	}
	each := func(kind fs.FileMode, do func(m member, at string) error) error {
		for _, m := range members {
			if m.kind != kind {
				continue
			}
			if err := cmp.Or(ctx.Err(), do(m, path.Join(name, m.name))); err != nil {
				return err
			}
		}
		return nil
	}
	err = to.Account.Do(func() error {
		return cmp.Or(
			root.MkdirAll(path.Dir(name), 0o755),
			each(fs.ModeDir, func(_ member, at string) error { return root.MkdirAll(at, 0o755) }),
			each(fs.ModeSymlink, func(m member, at string) error { return root.Symlink(m.target, at) }),
		)
	})
	if err != nil {
		return err
	}
	err = each(0, func(m member, at string) error { return linkFile(ctx, filepath.Join(from.path, m.name), root, to, at) })
	if err != nil || from.members == nil {
		return err
	}
	return to.Account.Do(func() error {
		return each(fs.ModeDir, func(m member, at string) error { return root.Chtimes(at, m.time, m.time) })
	})
}

// linkFile needs the manager's rights, since no account may link to another's file. The root keeps the link within the
// container's folder, whatever its account does there meanwhile.
func linkFile(ctx context.Context, from string, root *os.Root, to Target, name string) error {
	parent, err := root.OpenFile(path.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	if unix.Linkat(unix.AT_FDCWD, from, int(parent.Fd()), path.Base(name), 0) == nil {
		return nil
	}
	// The file system has no hard links, or no more for this file. Any other fault shows again in the copy.
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return to.Account.Do(func() error { return place(ctx, file, launch.File{Name: name, ModTime: info.ModTime()}, to.Dir) })
}

// intact reports whether all of an entry is there. It is not if a cleaner of temporary folders has been by.
func (c content) intact() bool {
	_, err := os.Lstat(c.path)
	for i := 0; i < len(c.members) && err == nil; i++ {
		_, err = os.Lstat(filepath.Join(c.path, c.members[i].name))
	}
	return err == nil
}
