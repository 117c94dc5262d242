package natsserver

import (
	"errors"
	"fmt"
	"os"

	"github.com/weftrm/weft/services/internal/system/flock"
)

// ErrInUse is in the error for a store that a server of Weft's is running on.
var ErrInUse = errors.New("another NATS server, a backup or a restore is using it")

// lockStore keeps two servers off one store, which NATS itself does not.
func lockStore(dir string) (*flock.Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := flock.Folder(dir)
	if errors.Is(err, flock.ErrHeld) {
		err = fmt.Errorf("lock the store in %s: %w", dir, ErrInUse)
	}
	return lock, err
}
