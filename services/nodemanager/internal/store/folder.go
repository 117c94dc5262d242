package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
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
	Account account.Account `json:"account"`
	GPUs    []int           `json:"gpus,omitempty"`
	Outputs []string        `json:"outputs,omitempty"`
	Box     string          `json:"box,omitempty"`    // its cgroups
	Docker  string          `json:"docker,omitempty"` // the name of its Docker container
}

// Exit is how a container ended.
type Exit struct {
	Status      status.Exit `json:"status"`
	Diagnostics string      `json:"diagnostics,omitempty"`
	Stopped     bool        `json:"stopped,omitempty"` // by an order
	PeakMemory  int64       `json:"peak_memory_bytes,omitempty"`
	CPUMillis   int64       `json:"cpu_ms,omitempty"`
}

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

// Variables returns the file of an image's environment.
func (f *Folder) Variables() string { return filepath.Join(f.Path, "variables") }

// Inputs returns the file that lists what was in the work folder at the start.
func (f *Folder) Inputs() string { return filepath.Join(f.Path, "inputs") }

// MakeWork makes the work folder and the temporary one, and lets only the account reach them.
func (f *Folder) MakeWork(who account.Account) error {
	if err := errors.Join(os.Mkdir(f.Work(), 0o700), os.Mkdir(f.Temp(), 0o700)); err != nil || who.IsSelf() {
		return err
	}
	return errors.Join(who.Own(f.Work()), who.Own(f.Temp()), os.Chown(f.Path, -1, int(who.GID)), os.Chmod(f.Path, 0o710)) //nolint:gosec // a folder
}

func (f *Folder) record() string { return filepath.Join(f.Path, "record") }

// Append adds the parts of r that are set to the record. It does not sync: a process's death
// loses no write, and after the machine's there is no process to find, and "lost" is a fair report.
func (f *Folder) Append(r Record) error {
	file, err := os.OpenFile(f.record(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}

// End adds the container's end to the record.
func (f *Folder) End(exit Exit) error { return f.Append(Record{Exit: &exit}) }

// Read returns as much of the record as is whole.
func (f *Folder) Read() (Record, error) {
	var r Record
	data, err := os.ReadFile(f.record())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	for line := range bytes.Lines(data) {
		_ = json.Unmarshal(line, &r) // a line that a crash tore sets nothing
	}
	return r, nil
}

// Remove deletes the folder.
func (f *Folder) Remove() error {
	f.unlinkTemp() // first, since only the folder says that there may be a link
	if os.RemoveAll(f.Path) == nil {
		return nil
	}
	// Tasks leave read-only folders, as Go's module cache is. The root keeps links from leading outside.
	root, err := os.OpenRoot(f.Path)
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
	return os.RemoveAll(f.Path)
}
