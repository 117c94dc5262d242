// Package store owns a node's folder, which one manager at a time may use:
//
//	lock, machine_id, incarnation, boot
//	accounts          which submitters have accounts here, and the ids of the others
//	weft              a copy of the program, if containers cannot reach its own file
//	keepers/          a socket for each keeper
//	cache/            downloaded files
//	apps/ID/          one for each application that has asked for it, until that ends
//	log/              the records of the containers that may have been started
//	containers/ID/    a container's files, if it has any
//	containers/slot-… the work and temporary files of containers that follow each other
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
)

// Store is an open node folder.
type Store struct {
	dir       string
	lock      *flock.Lock
	machineID string
	log       *nodeLog
	inherited []*Folder // those that the log held when it was opened
}

// Open locks the folder, and makes what it lacks.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := checkOwn(dir); err != nil {
		err = fmt.Errorf("%w; set node.dir to a folder of the node's own, such as %s", err, filepath.Join(dir, "weft-node"))
		if _, unread := errors.AsType[*fs.PathError](err); unread {
			return nil, err
		}
		return nil, host.BadSetting(err)
	}
	if err := os.MkdirAll(dir, 0o711); err != nil { //nolint:gosec // containers pass through
		return nil, err
	}
	s := &Store{dir: dir}
	if s.lock, err = flock.File(filepath.Join(dir, "lock")); errors.Is(err, flock.ErrHeld) {
		return nil, fmt.Errorf("another node manager is using %s; stop it, or give this one a folder of its own", dir)
	} else if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// checkOwn refuses a folder in which a manager could remove what is not its own, or be misled by another account.
func checkOwn(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return nil //nolint:nilerr // it is about to be made
	}
	if info.Mode()&fs.ModeSticky != 0 && info.Mode()&0o002 != 0 {
		return fmt.Errorf("all accounts share %s", dir)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another account", dir)
	}
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains([]string{"lock", "incarnation", "boot"}, e.Name()) }) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			return fmt.Errorf("%s already holds other things, such as %q", dir, entry.Name())
		}
	}
	return err
}

func (s *Store) load() (err error) {
	for _, dir := range []string{s.containersDir(), s.appsDir()} {
		if err := os.MkdirAll(dir, 0o711); err != nil { //nolint:gosec // containers pass through
			return err
		}
	}
	if s.inherited, err = s.openLog(); err != nil {
		return err
	}
	if s.machineID, err = s.read("machine_id"); err != nil || s.machineID != "" {
		return err
	}
	s.machineID = uuid.NewString()
	return s.write("machine_id", s.machineID)
}

// Close lets another manager open the folder.
func (s *Store) Close() { _ = s.lock.Close() }

func (s *Store) containersDir() string { return filepath.Join(s.dir, "containers") }

// MachineID returns the UUID that tells this folder from any other.
func (s *Store) MachineID() string { return s.machineID }

// CacheDir returns the place for downloaded files.
func (s *Store) CacheDir() string { return filepath.Join(s.dir, "cache") }

// KeepersDir returns the place for keepers' sockets.
func (s *Store) KeepersDir() string { return filepath.Join(s.dir, "keepers") }

// AccountsFile returns the place for what the node remembers of accounts.
func (s *Store) AccountsFile() string { return filepath.Join(s.dir, "accounts") }

// Program returns the place for a copy of the program.
func (s *Store) Program() string { return filepath.Join(s.dir, "weft") }

// AllowTraversal lets other accounts pass through to their work folders, and checks that they can. Of the rights that they
// have to the node's folder, it takes only that to write.
func (s *Store) AllowTraversal() error {
	info, err := os.Stat(s.dir)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(s.dir, info.Mode()&^0o022|0o011), os.Chmod(s.containersDir(), 0o711), os.Chmod(s.appsDir(), 0o711)); err != nil { //nolint:gosec // folders
		return err
	}
	return account.Nobody().Do(func() error {
		_, err := os.Stat(s.containersDir() + "/.")
		return err
	})
}

// Rebooted reports whether the machine has been started since [Store.RecordBoot], so that records may lack their ends.
func (s *Store) Rebooted() (bool, error) {
	noted, err := s.read("boot")
	return noted == "" || noted != proc.Boot(), err
}

// RecordBoot is for when every container from before a reboot has its end in its record.
func (s *Store) RecordBoot() error { return s.write("boot", proc.Boot()) }

// NextIncarnation returns a number above all that it has returned for this folder.
func (s *Store) NextIncarnation() (uint64, error) {
	text, err := s.read("incarnation")
	if err != nil {
		return 0, err
	}
	var last uint64
	if text != "" {
		if last, err = strconv.ParseUint(text, 10, 63); err != nil {
			return 0, fmt.Errorf("%s is damaged: it holds %.40q, not a number; remove it and machine_id to join as a new machine",
				filepath.Join(s.dir, "incarnation"), text)
		}
	}
	return last + 1, s.write("incarnation", strconv.FormatUint(last+1, 10))
}

// Inherited returns, once, the containers that earlier managers have left: those in the log, and those that have only a folder.
func (s *Store) Inherited() ([]*Folder, error) {
	all, logged := s.inherited, map[ids.Container]bool{}
	s.inherited = nil
	for _, folder := range all {
		logged[folder.ID] = true
	}
	folders, err := s.Folders()
	return append(all, slices.DeleteFunc(folders, func(f *Folder) bool { return logged[f.ID] })...), err
}

// Folders returns the containers' folders that exist, without their records.
func (s *Store) Folders() ([]*Folder, error) {
	entries, err := os.ReadDir(s.containersDir())
	var folders []*Folder
	for _, entry := range entries {
		if id, err := ids.ParseContainer(entry.Name()); err == nil && id.String() == entry.Name() {
			folders = append(folders, s.Folder(id))
		}
	}
	return folders, err
}

// Folder returns a container's folder, whether or not it exists.
func (s *Store) Folder(id ids.Container) *Folder {
	return &Folder{ID: id, Path: filepath.Join(s.containersDir(), id.String())}
}

// read returns "" for a file that does not exist.
func (s *Store) read(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

func (s *Store) write(name, value string) error {
	return durable.WriteFile(filepath.Join(s.dir, name), []byte(value+"\n"))
}
