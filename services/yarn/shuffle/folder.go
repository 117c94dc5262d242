package shuffle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/shared/ids"
)

// maxKeyBytes is far above the 8 that Hadoop's keys have by default.
const maxKeyBytes = 1024

// appFolder is an application's folder. All in it is its user's to change, at any moment, and this process may be root.
// So it follows no link, and reads only plain files that belong to the folder's owner, whom the node manager chose.
type appFolder struct {
	fd    int
	owner uint32
}

// noFollow also keeps the opening of a pipe or a terminal from having any effect.
const noFollow = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

func openAppFolder(appsDir string, app ids.App) (*appFolder, error) {
	fd, err := unix.Open(filepath.Join(appsDir, app.String()), noFollow|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("open its folder: %w", err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &appFolder{fd, stat.Uid}, nil
}

func (f *appFolder) close() { _ = unix.Close(f.fd) } // nothing was written

// open opens a file by the names on the way to it, and returns its size too.
func (f *appFolder) open(names ...string) (*os.File, int64, error) {
	shown, fd := path.Join(names...), f.fd
	for i, name := range names {
		flags := noFollow
		if i < len(names)-1 {
			flags |= unix.O_DIRECTORY
		}
		next, err := unix.Openat(fd, name, flags, 0)
		if fd != f.fd {
			_ = unix.Close(fd)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("open %s: %w", shown, err)
		}
		fd = next
	}
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	if err == nil && (stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Uid != f.owner) {
		err = fmt.Errorf("%s is not a plain file of the job's user", shown)
	}
	if err != nil {
		return nil, 0, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), shown), stat.Size, nil
}

func (f *appFolder) key() ([]byte, error) {
	file, size, err := f.open(KeyFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size == 0 || size > maxKeyBytes {
		return nil, fmt.Errorf("%s has %d bytes, and so is no key", KeyFile, size)
	}
	key := make([]byte, size)
	_, err = io.ReadFull(file, key)
	return key, err
}
