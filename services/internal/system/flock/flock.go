// Package flock keeps two processes out of one folder. The kernel lets go of a lock when its process dies.
package flock

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrHeld says that somebody else has the lock.
var ErrHeld = errors.New("it is in use")

// Lock is a lock on a file or a folder.
type Lock struct{ file *os.File }

// Folder locks a folder that exists, or returns ErrHeld.
func Folder(path string) (*Lock, error) { return take(path, os.O_RDONLY, unix.LOCK_NB) }

// File is Folder for a file, which it makes if need be.
func File(path string) (*Lock, error) { return take(path, os.O_RDWR|os.O_CREATE, unix.LOCK_NB) }

// AwaitFolder is Folder, but waits for its turn.
func AwaitFolder(path string) (*Lock, error) { return take(path, os.O_RDONLY, 0) }

func take(path string, mode, how int) (*Lock, error) {
	file, err := os.OpenFile(path, mode, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|how); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrHeld
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return &Lock{file}, nil
}

// Close lets go. To close the file would not be enough, since a child between fork and exec shares its lock.
func (l *Lock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}
