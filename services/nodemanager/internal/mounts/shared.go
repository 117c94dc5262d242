package mounts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/weftrm/weft/shared/ids"
)

// SharedMemory is a folder in the machine's /dev/shm that only the managers can enter. It has what some containers all see as
// their /dev/shm, and a file for each of them, so that the last to leave removes it, whichever manager's that is.
type SharedMemory string

const sharedFiles = "files"

// members keeps a container from joining a folder that another is removing.
var members sync.Mutex

// JoinSharedMemory adds a container to those that have the same secret. It returns "" if the machine has no /dev/shm.
func JoinSharedMemory(secret string, id ids.Container) (SharedMemory, error) {
	if realPaths()[sharedMemory] == "" {
		return "", nil
	}
	members.Lock()
	defer members.Unlock()
	name := sha256.Sum256([]byte("weft shared memory " + secret)) // which no other account can guess, to make it first
	dir := fmt.Sprintf("%s/weft-%x", sharedMemory, name[:12])
	files := filepath.Join(dir, sharedFiles)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	var stat syscall.Stat_t
	if err := syscall.Lstat(dir, &stat); err != nil || int(stat.Uid) != os.Geteuid() {
		return "", errors.Join(err, fmt.Errorf("%s is not this manager's", dir))
	}
	err := errors.Join(os.WriteFile(filepath.Join(dir, id.String()), nil, 0o600), os.MkdirAll(files, 0o700), os.Chmod(files, fs.ModeSticky|0o777))
	return SharedMemory(dir), err
}

// Leave is for a container that has no process left.
func (s SharedMemory) Leave(id ids.Container) error {
	if s == "" {
		return nil
	}
	members.Lock()
	defer members.Unlock()
	var stat syscall.Stat_t
	if err := syscall.Lstat(string(s), &stat); err != nil || int(stat.Uid) != os.Geteuid() { // an earlier manager removed it
		return nil //nolint:nilerr // there is nothing to leave
	}
	_ = os.Remove(filepath.Join(string(s), id.String())) // an earlier manager may have
	entries, err := os.ReadDir(string(s))
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != sharedFiles }) {
		return err
	}
	return os.RemoveAll(string(s))
}

// Share makes a container's /dev/shm that of others.
func (p *Plan) Share(s SharedMemory) {
	if p != nil && s != "" {
		p.SharedFiles = filepath.Join(string(s), sharedFiles)
	}
}
