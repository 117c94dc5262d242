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
	"slices"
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

// input is a file of a launch, and where it comes from.
type input struct {
	launch.File
	entry  *entry  // nil if it is copied straight from the node's file system
	source *source // nil for an upload

	resultsOf string // the container whose results it is, in place of an upload
}

// Install puts the files in the target.
func (c *Cache) Install(ctx context.Context, to Target, files []launch.File) error {
	at := slices.IndexFunc(files, func(f launch.File) bool { return f.Source == check.InputsSource })
	if at < 0 {
		return c.installFiles(ctx, to, files)
	}
	if err := c.installFiles(ctx, to, slices.Concat(files[:at], files[at+1:])); err != nil {
		return err
	}
	return c.installInputs(ctx, to, files[at].Name)
}

func (c *Cache) installFiles(ctx context.Context, to Target, files []launch.File) error {
	session := c.hdfs.Session(to.User)
	defer session.Close()
	// All are held from the start, or the first could push out the last before it is reached.
	held := map[key]*entry{}
	defer c.release(held)
	inputs := make([]input, len(files))
	for i, file := range files {
		from, err := findSource(ctx, session, to.Account, file)
		if err != nil {
			return fmt.Errorf("the file %.1000q: %w", file.Name, err)
		}
		inputs[i] = input{File: file, source: from}
		if from != nil && from.url.Scheme == "file" && !file.ReadOnly {
			continue
		}
		k := to.key(file, from)
		if held[k] == nil {
			held[k] = c.acquire(k)
		}
		inputs[i].entry = held[k]
	}
	for _, in := range inputs {
		if err := c.install(ctx, to, in); err != nil {
			return fmt.Errorf("the file %.1000q: %w", in.Name, err)
		}
	}
	return nil
}

func (t Target) key(file launch.File, from *source) key {
	// A container with the manager's own account could change the cache's files, whatever their mode.
	k := key{user: t.User, file: file, linked: file.ReadOnly && !t.Account.IsSelf()}
	k.file.Name, k.file.SourceModTime = "", time.Time{}
	switch {
	case from == nil && !k.linked:
		k.file = launch.File{SHA256: file.SHA256, Size: file.Size, Archive: file.Archive}
	case from != nil && from.info.IsDir():
		// It is fetched as a tar. Its time says nothing of changes further down, so each application gets it afresh.
		k.file.Archive, k.file.Pattern, k.version = true, "", version(from.info)+" "+t.Container.App().String()
	case from != nil:
		k.version = version(from.info)
	}
	return k
}

func (c *Cache) install(ctx context.Context, to Target, in input) error {
	if in.entry == nil {
		return to.Account.Do(func() error { return placeLocal(ctx, to.Account, in.source.url.Path, in.File, to.Dir) })
	}
	kept, err := c.get(ctx, to.Container, in)
	if err != nil {
		return err
	}
	if in.entry.linked {
		return link(ctx, kept, to, path.Clean(in.Name))
	}
	file, err := os.Open(kept.path)
	if err != nil {
		return err
	}
	defer file.Close()
	in.Archive, in.Pattern = in.entry.file.Archive, "" // what is kept has only the entries that are wanted
	return to.Account.Do(func() error { return place(ctx, file, in.File, to.Dir) })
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
		return unpack(ctx, entries, dir, file.Name)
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
	entries := archive.Packed(content, info.Size())
	if file.Pattern != "" {
		from, err := check.Source(file.Source)
		if err != nil {
			return entries, err
		}
		if entries, err = archive.Selected(content, info, path.Base(from.Path), file.Pattern); err != nil {
			return entries, err
		}
	}
	entries.Executable = file.Executable && file.Source != "" // of an upload, it is only the mode of the archive itself
	return entries, nil
}

func unpack(ctx context.Context, entries archive.Source, dir, name string) error {
	return inFolder(dir, name, func(root *os.Root) error { return archive.DefaultLimits.Unpack(ctx, entries, root) })
}

// inFolder makes a folder inside dir, and gives it to use unless that is nil.
func inFolder(dir, name string, use func(*os.Root) error) error {
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	name = path.Clean(name)
	if err := parent.MkdirAll(name, 0o755); err != nil || use == nil {
		return err
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}
