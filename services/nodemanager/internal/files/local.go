package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/launch"
)

// placeLocal copies a file or a folder of the node's. The calling thread has the account's rights.
func placeLocal(ctx context.Context, who account.Account, from string, file launch.File, dir string) error {
	content, info, err := openLocal(from)
	if err != nil {
		return fmt.Errorf("read %.1000s on the node: %w", file.Source, err)
	}
	defer content.Close()
	if !info.IsDir() {
		return place(ctx, content, file, dir)
	}
	entries := archive.Folder(localFolder{who, from})
	entries.Executable = file.Executable
	return unpack(ctx, entries, dir, file.Name)
}

// localFolder is the node's file system below a path, as an account sees it.
type localFolder struct {
	who account.Account
	top string
}

func (f localFolder) Open(name string) (file fs.File, err error) {
	err = f.who.Do(func() error {
		file, _, err = openLocal(filepath.Join(f.top, name))
		return err
	})
	return file, err
}

func openLocal(name string) (*os.File, fs.FileInfo, error) {
	// This comes first, since opening a device can set it off.
	if err := fileOrFolder(os.Stat(name)); err != nil {
		return nil, nil, err
	}
	file, err := openPlain(name)
	if err != nil {
		return nil, nil, explain(err)
	}
	info, err := file.Stat()
	if err := fileOrFolder(info, err); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func fileOrFolder(info fs.FileInfo, err error) error {
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return errors.New("it is not a regular file or a folder")
	}
	return explain(err)
}

// explain leaves out a path that the caller gives itself, and says what to do about a lack of rights.
func explain(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w to the container's account; let that read it, or give its owner an account on the node (see node.run_as)", err)
	}
	return err
}
