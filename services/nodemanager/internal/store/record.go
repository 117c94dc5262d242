package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/ports"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Record is what the next manager needs to know of a container. Any part may be missing.
type Record struct {
	After   string        `json:"after,omitempty"` // the container whose successor it is
	Slot    string        `json:"slot,omitempty"`  // as in [Folder]
	Start   *Start        `json:"start,omitempty"`
	Process proc.Identity `json:"process,omitzero"`
	Exit    *Exit         `json:"exit,omitempty"`
	EndedMs int64         `json:"ended_ms,omitempty"` // in Unix milliseconds
	Done    bool          `json:"done,omitempty"`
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

	Network Network `json:"network,omitzero"`
}

// Network is what a container holds so that others can reach it.
type Network struct {
	Port         ports.Port          `json:"port,omitempty"` // its WEFT_PORT
	SharedMemory mounts.SharedMemory `json:"shared_memory,omitempty"`

	// Only the first member of a gang has these.
	GangPort ports.Port `json:"gang_port,omitempty"`
	GangKey  string     `json:"gang_key,omitempty"`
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

// merge adds the parts that a line sets. One that a crash or a full disk tore sets nothing.
func (r *Record) merge(line []byte) (whole bool) {
	var part Record
	if json.Unmarshal(line, &part) != nil {
		return false
	}
	*r = Record{
		After: cmp.Or(part.After, r.After), Slot: cmp.Or(part.Slot, r.Slot), Start: cmp.Or(part.Start, r.Start), Process: cmp.Or(part.Process, r.Process),
		Exit: cmp.Or(part.Exit, r.Exit), EndedMs: cmp.Or(part.EndedMs, r.EndedMs), Done: part.Done || r.Done,
	}
	return true
}

// record returns the file of the container's record, and what its lines there start with.
func (f *Folder) record() (path, prefix string) {
	if f.Log == "" {
		return filepath.Join(f.Path, "record"), ""
	}
	return f.Log, f.ID.String() + " "
}

// Append adds the parts of r that are set to the record. It does not sync: a process's death
// loses no write, and after the machine's neither its record nor its files are trusted, so it is lost.
func (f *Folder) Append(r Record) error {
	part, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path, prefix := f.record()
	flags := unix.O_WRONLY | unix.O_APPEND | unix.O_CLOEXEC
	if f.Log == "" {
		flags |= unix.O_CREAT
	}
	// Package os would take three times the system calls, to offer the file to the poller.
	fd, err := unix.Open(path, flags, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	// One write keeps it apart from the lines of other processes, and the first newline from one that was torn.
	line := []byte("\n" + prefix + string(part) + "\n")
	if n, err := unix.Write(fd, line); n < len(line) {
		return &fs.PathError{Op: "write", Path: path, Err: cmp.Or(err, io.ErrShortWrite)}
	}
	return nil
}

// RecordExit adds the container's exit to the record.
func (f *Folder) RecordExit(exit Exit) error {
	return f.Append(Record{Exit: &exit, EndedMs: time.Now().UnixMilli()})
}

// Read returns as much of the record as is whole.
func (f *Folder) Read() (Record, error) {
	var r Record
	path, prefix := f.record()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	for line := range bytes.Lines(data) {
		if part, ours := bytes.CutPrefix(line, []byte(prefix)); ours {
			r.merge(part)
		}
	}
	if r.Exit != nil && r.EndedMs == 0 { // a record in the folder has only its file's time
		if info, err := os.Stat(path); err == nil {
			r.EndedMs = info.ModTime().UnixMilli()
		}
	}
	return r, nil
}
