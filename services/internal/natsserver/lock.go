package natsserver

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse is in the error for a store that a server of Weft's is running on.
var ErrInUse = errors.New("another NATS server, a backup or a restore is using it")

// lockStore keeps two servers off one store, which NATS itself does not. Closing the folder lets go.
func lockStore(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrInUse
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock the store in %s: %w", dir, err), folder.Close())
	}
	return folder, nil
}
