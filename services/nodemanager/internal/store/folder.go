package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/shared/ids"
)

// Folder says where a node keeps all that it has for one container.
type Folder struct {
	ID   ids.Container
	Path string
	Log  string // the segment of the node's log that has its record; "" if an earlier version has put that in Path
	Slot string // the folder of its work and temporary files, if that is not Path
}

// Work returns the folder that the container sees as its own.
func (f *Folder) Work() string { return filepath.Join(f.home(), "work") }

// Stdout returns the file of its standard output.
func (f *Folder) Stdout() string { return filepath.Join(f.Path, "stdout") }

// Stderr returns the file of its standard error.
func (f *Folder) Stderr() string { return filepath.Join(f.Path, "stderr") }

// Credentials returns the file of a master's NATS credentials.
func (f *Folder) Credentials() string { return filepath.Join(f.Path, "master.creds") }

// CA returns the file of certificates that a master checks NATS against.
func (f *Folder) CA() string { return filepath.Join(f.Path, "ca.pem") }

// Inputs returns the file that lists what was in the work folder at the start.
func (f *Folder) Inputs() string { return filepath.Join(f.Path, "inputs") }

// MakeWork makes the work folder, and lets only the account reach it.
func (f *Folder) MakeWork(who account.Account) error {
	if err := os.Mkdir(f.home(), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(f.Work(), 0o700); err != nil || who.IsSelf() {
		return err
	}
	return errors.Join(who.Own(f.Work()), os.Chown(f.home(), -1, int(who.GID)), os.Chmod(f.home(), 0o710)) //nolint:gosec // a folder
}

// WritePublic writes a file in the folder that any account can read, whatever the umask, and returns its path.
func (f *Folder) WritePublic(name string, data []byte) (string, error) {
	path := filepath.Join(f.home(), name)
	return path, errors.Join(os.WriteFile(path, data, 0o600), os.Chmod(path, 0o644)) //nolint:gosec // as it says
}

// Preserve makes the folder of a container that has ended outlast a power cut, and says so in its record. It removes
// the temporary files, and returns the size of the rest.
func (f *Folder) Preserve(exit Exit) (bytes int64, err error) {
	_ = os.RemoveAll(f.Temp()) // what is left goes with the folder
	_ = filepath.Walk(f.Path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Size()
		}
		return nil
	})
	if exit.Synced {
		return bytes, nil
	}
	if err := syncDisk(f.Path); err != nil {
		return bytes, err
	}
	exit.Synced = true
	return bytes, errors.Join(f.RecordExit(exit), syncDisk(f.Path))
}

// Unpreserve undoes [Folder.Preserve], so that a power cut during the folder's removal leaves no record that vouches for it.
func (f *Folder) Unpreserve() error {
	path, _ := f.record()
	return errors.Join(f.Append(Record{Done: true}), syncFile(path))
}

// Remove deletes the folder, but not that of its slot.
func (f *Folder) Remove() error {
	(&Folder{Path: f.Path}).unlinkTemp() // first, since only the folder says that there may be a link
	return removeTree(f.Path)
}

// RemoveOutput is a cheaper [Folder.Remove] for a folder that was made only to hold so much output. It reports whether that is gone.
func (f *Folder) RemoveOutput(written [2]int64) bool {
	for i, path := range []func() string{f.Stdout, f.Stderr} {
		if written[i] > 0 {
			_ = syscall.Unlink(path()) // if it stays, so does the folder
		}
	}
	return written == [2]int64{} || syscall.Rmdir(f.Path) == nil
}

// removeTree deletes a folder that a container has written in.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// Tasks leave read-only folders, as Go's module cache is. The root keeps links from leading outside.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700) // if it fails, so does the removal
		}
		return nil
	})
	return os.RemoveAll(dir)
}
