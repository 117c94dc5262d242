package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A slot's folder has the work folder and the temporary files of containers that follow each other in one room.
// It passes to the next only if the last has left no trace in it.
const slotPrefix = "slot-"

// NewSlot returns a path for [Folder.Slot] that has never been used.
func (s *Store) NewSlot() string {
	return filepath.Join(s.containersDir(), slotPrefix+strings.ToLower(rand.Text()[:12]))
}

// Slots returns the folders of slots that exist.
func (s *Store) Slots() (paths []string, _ error) {
	entries, err := os.ReadDir(s.containersDir())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), slotPrefix) {
			paths = append(paths, filepath.Join(s.containersDir(), entry.Name()))
		}
	}
	return paths, err
}

// home is the folder above the work folder and the temporary files.
func (f *Folder) home() string { return cmp.Or(f.Slot, f.Path) }

// RemoveSlot deletes the folder of the container's slot, if it has one.
func (f *Folder) RemoveSlot() error {
	slot := f.Slot
	if slot == "" {
		return nil
	}
	f.unlinkTemp() // first, since only the folder says that there may be a link
	f.Slot = ""
	return removeTree(slot)
}

// Fingerprint differs after any change to the entries, mode, owner, times or attributes of the folders that the container
// can write in. It looks no deeper. One that has its own /tmp names that among the others.
func (f *Folder) Fingerprint(ownTmp bool, others ...string) (string, error) {
	var sum []byte
	dirs := append([]string{f.Work()}, others...)
	if !ownTmp {
		target, _ := os.Readlink(f.link()) // it has none if the name was taken
		sum, dirs = []byte(target), append(dirs, f.home(), f.Temp())
	}
	for _, dir := range dirs {
		var err error
		if sum, err = appendFingerprint(sum, dir); err != nil {
			return "", fmt.Errorf("look at %s: %w", dir, err)
		}
	}
	return string(sum), nil
}

// appendFingerprint does not rely on the time of the last change alone, since the clock of files ticks more slowly than tasks end.
func appendFingerprint(sum []byte, dir string) ([]byte, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	sum = fmt.Appendln(sum, stat.Dev, stat.Ino, stat.Mode, stat.Uid, stat.Gid, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano(), fileFlags(fd, &stat))

	var buffer [2048]byte
	n, err := unix.Flistxattr(fd, buffer[:])
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return nil, err
	}
	sum = append(sum, buffer[:max(n, 0)]...)

	if n, err = unix.ReadDirent(fd, buffer[:]); err != nil {
		return nil, err
	}
	if n > len(buffer)/2 { // there may be more
		return nil, errors.New("it has too many entries")
	}
	_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
	return append(sum, strings.Join(names, "/")...), nil
}
