package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Folder holds all that a node keeps for one container.
type Folder struct {
	ID   ids.Container
	Path string
}

// Record is what a manager's successor needs to know of a container. Any part may be missing.
type Record struct {
	Start   *Start        `json:"start,omitempty"`
	Process proc.Identity `json:"process,omitzero"`
	Exit    *Exit         `json:"exit,omitempty"`
}

// Start is written before a container's process is started.
type Start struct {
	User    ids.User        `json:"user,omitempty"`
	Account account.Account `json:"account"`
	GPUIDs  []devices.ID    `json:"gpus,omitempty"` // not GPUs, which older keepers know as a field of another type
	Outputs []string        `json:"outputs,omitempty"`
	Box     string          `json:"box,omitempty"`    // its cgroups, as confine.Group.Ref names them; older keepers know the field by this name
	Docker  string          `json:"docker,omitempty"` // the name of its Docker container

	// StdoutLimit is set if its standard output is data, to the node's log_limit of that time.
	StdoutLimit int64 `json:"stdout_limit,omitempty"`
}

// Exit is how a container ended.
type Exit struct {
	Status      status.Exit `json:"status"`
	Diagnostics string      `json:"diagnostics,omitempty"`
	Stopped     bool        `json:"stopped,omitempty"` // by an order
	PeakMemory  int64       `json:"peak_memory_bytes,omitempty"`
	CPUMillis   int64       `json:"cpu_ms,omitempty"`
	Written     [2]int64    `json:"written,omitzero"` // to standard output and standard error
	Synced      bool        `json:"synced,omitempty"` // all that it wrote has reached the disk
}

// Note adds to the diagnostics.
func (e *Exit) Note(text string) { e.Diagnostics = strings.TrimPrefix(e.Diagnostics+"; "+text, "; ") }

// Work returns the folder that the container sees as its own.
func (f *Folder) Work() string { return filepath.Join(f.Path, "work") }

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
	if err := os.Mkdir(f.Work(), 0o700); err != nil || who.IsSelf() {
		return err
	}
	return errors.Join(who.Own(f.Work()), os.Chown(f.Path, -1, int(who.GID)), os.Chmod(f.Path, 0o710)) //nolint:gosec // a folder
}

// WritePublic writes a file in the folder that any account can read, whatever the umask, and returns its path.
func (f *Folder) WritePublic(name string, data []byte) (string, error) {
	path := filepath.Join(f.Path, name)
	return path, errors.Join(os.WriteFile(path, data, 0o600), os.Chmod(path, 0o644)) //nolint:gosec // as it says
}

func (f *Folder) record() string { return filepath.Join(f.Path, "record") }

// Append adds the parts of r that are set to the record. It does not sync: a process's death
// loses no write, and after the machine's neither its record nor its files are trusted, so it is lost.
func (f *Folder) Append(r Record) error {
	file, err := os.OpenFile(f.record(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

// RecordExit adds the container's exit to the record.
func (f *Folder) RecordExit(exit Exit) error { return f.Append(Record{Exit: &exit}) }

// EndedAt returns when the record was last written, or now if there is none.
func (f *Folder) EndedAt() time.Time {
	info, err := os.Stat(f.record())
	if err != nil {
		return time.Now()
	}
	return info.ModTime()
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

// Read returns as much of the record as is whole.
func (f *Folder) Read() (Record, error) {
	var r Record
	data, err := os.ReadFile(f.record())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	for line := range bytes.Lines(data) {
		var part Record
		if json.Unmarshal(line, &part) == nil { // a line that a crash tore sets nothing
			r = Record{cmp.Or(part.Start, r.Start), cmp.Or(part.Process, r.Process), cmp.Or(part.Exit, r.Exit)}
		}
	}
	return r, nil
}

// Remove deletes the folder.
func (f *Folder) Remove() error {
	f.unlinkTemp() // first, since only the folder says that there may be a link
	return removeTree(f.Path)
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
