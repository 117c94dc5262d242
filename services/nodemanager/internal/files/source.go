package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/launch"
)

// placeSource copies what a file:// URL names, with the rights of the calling thread.
func placeSource(ctx context.Context, file launch.File, dir string) error {
	from, err := check.Source(file.Source)
	if err != nil {
		return err
	}
	content, info, err := openLocal(from.Path)
	if err != nil {
		return fmt.Errorf("read %.1000s on the node: %w", file.Source, err)
	}
	defer content.Close()
	if info.IsDir() {
		return unpack(ctx, archive.Folder(localFolder(from.Path)), file, dir)
	}
	return place(ctx, content, file, dir)
}

type localFolder string

func (dir localFolder) Open(name string) (fs.File, error) {
	file, _, err := openLocal(filepath.Join(string(dir), name))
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
