package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/weftrm/weft/shared/ids"
)

// segmentContainers is how many containers share a file of the log. One that runs for long keeps its whole file, which is under a MiB.
const segmentContainers = 1024

// nodeLog holds the records of containers. Each line is a container's id and a part of its [Record].
//
// Keepers append to it too, also while no manager runs, so it is never rewritten. Instead it is cut into segments. All of a
// container's lines go to the segment that has its first, and a segment is deleted when all its containers are done.
type nodeLog struct {
	dir     string
	syncing sync.Mutex

	mu          sync.Mutex
	segments    map[string]*segment // by path
	current     *segment
	last        uint64 // the highest number of a segment
	dirUnsynced bool
}

type segment struct {
	path        string
	begun, held int
	unsynced    bool // it has the first line of a container that may not be on disk
}

// openLog also returns the containers that are not done.
func (s *Store) openLog() (held []*Folder, _ error) {
	l := &nodeLog{dir: filepath.Join(s.dir, "log"), segments: map[string]*segment{}}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return nil, err
	}
	latest := map[ids.Container]*Folder{}
	for _, entry := range entries { // the oldest first
		number, err := strconv.ParseUint(entry.Name(), 10, 64)
		if err != nil {
			continue
		}
		l.last = number
		seg := &segment{path: filepath.Join(l.dir, entry.Name()), unsynced: true}
		l.segments[seg.path] = seg
		data, err := os.ReadFile(seg.path)
		if err != nil {
			return nil, err
		}
		for id, record := range parseSegment(data) {
			delete(latest, id) // it never reached a keeper, and was ordered again
			if !record.Done {
				latest[id] = s.Folder(id)
				latest[id].Log = seg.path
			}
		}
	}
	for _, folder := range latest {
		held = append(held, folder)
		l.segments[folder.Log].held++
	}
	for _, seg := range l.segments {
		l.dropIfDone(seg)
	}
	s.log = l
	_ = l.roll() // so that the first container need not; if the disk is full, that one tries again
	return held, nil
}

func parseSegment(data []byte) map[ids.Container]Record {
	records := map[ids.Container]Record{}
	for line := range bytes.Lines(data) {
		name, part, _ := bytes.Cut(line, []byte(" "))
		if id, err := ids.ParseContainer(string(name)); err == nil {
			if record := records[id]; record.merge(part) {
				records[id] = record
			}
		}
	}
	return records
}

// roll starts a segment. The lock must be held.
func (l *nodeLog) roll() error {
	next := &segment{path: filepath.Join(l.dir, fmt.Sprintf("%020d", l.last+1))}
	if err := os.WriteFile(next.path, nil, 0o600); err != nil {
		return err
	}
	full := l.current
	l.last++
	l.segments[next.path], l.current, l.dirUnsynced = next, next, true
	if full != nil {
		l.dropIfDone(full)
	}
	return nil
}

// dropIfDone needs the lock.
func (l *nodeLog) dropIfDone(seg *segment) {
	if seg.held == 0 && seg != l.current {
		delete(l.segments, seg.path)
		_ = os.Remove(seg.path) // or else the next manager does
	}
}

// Begin records that a container may run from now on, and returns its folder, which does not exist yet. A successor is
// given the container in whose room it starts. The record outlasts a power cut only after [Store.Sync].
func (s *Store) Begin(id ids.Container, predecessor *Folder) (*Folder, error) {
	var first Record
	if predecessor != nil {
		first.After = predecessor.ID.String()
	}
	l := s.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.begun >= segmentContainers {
		if err := l.roll(); err != nil {
			return nil, err
		}
	}
	folder := s.Folder(id)
	folder.Log = l.current.path
	if err := folder.Append(first); err != nil {
		l.current.begun = segmentContainers // a new file may do better, as when this one has been removed
		return nil, err
	}
	l.current.begun++
	l.current.held++
	l.current.unsynced = true
	return folder, nil
}

// Finish records that the node has no more to do for a container. What is left of its folder can then be removed.
func (s *Store) Finish(folder *Folder) error {
	if folder.Log == "" {
		return nil
	}
	err := folder.Append(Record{Done: true})
	l := s.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if seg := l.segments[folder.Log]; seg != nil { // unless somebody removed it while no manager ran
		seg.held--
		l.dropIfDone(seg)
	}
	return err
}

// Sync puts every [Store.Begin] so far on disk.
func (s *Store) Sync() error {
	l := s.log
	l.syncing.Lock() // a sync in flight may have taken this caller's lines
	defer l.syncing.Unlock()
	var paths []string
	l.mu.Lock()
	for _, seg := range l.segments {
		if seg.unsynced {
			paths, seg.unsynced = append(paths, seg.path), false
		}
	}
	if l.dirUnsynced {
		paths, l.dirUnsynced = append(paths, l.dir), false
	}
	l.mu.Unlock()
	for _, path := range paths {
		err := syncFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a segment goes when its containers are done
			l.markUnsynced()
			return err
		}
	}
	return nil
}

func (l *nodeLog) markUnsynced() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dirUnsynced = true
	for _, seg := range l.segments {
		seg.unsynced = true
	}
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
