package keeper

import (
	"context"
	"encoding/gob"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
)

// Task is a manager's handle on a container that a keeper has.
type Task struct {
	// Folder is the container's.
	Folder *store.Folder

	link    *link
	ended   chan store.Exit
	vacancy Vacancy
}

// Ended gives the container's end, once, when it has no process left.
func (t *Task) Ended() <-chan store.Exit { return t.ended }

// Stop carries out an order to stop.
func (t *Task) Stop() { t.link.send(request{ID: t.Folder.ID, Stop: true}) }

// StopAsLost stops it, though no order says so. It ends as lost, for that cause.
func (t *Task) StopAsLost(cause error) {
	t.link.send(request{ID: t.Folder.ID, Stop: true, Lost: cause.Error()})
}

// StopForOutput stops it because the cluster cannot keep its standard output.
func (t *Task) StopForOutput(cause error) {
	t.link.send(request{ID: t.Folder.ID, Stop: true, Unkept: cause.Error()})
}

// Resize changes its limits.
func (t *Task) Resize(l confine.Limits) { t.link.send(request{ID: t.Folder.ID, Resize: &l}) }

// Vacancy says what its keeper holds for a successor, once it has ended.
func (t *Task) Vacancy() Vacancy { return t.vacancy }

// Release lets go of its [Task.Vacancy].
func (t *Task) Release() { t.link.send(request{ID: t.Folder.ID, Release: true}) }

// link is a manager's end of a connection.
type link struct {
	conn              net.Conn
	in                *gob.Decoder
	method, unguarded string
	streams           bool

	sending sync.Mutex
	out     *gob.Encoder

	mu     sync.Mutex
	tasks  map[ids.Container]*Task
	broken bool
}

// newLink waits for the keeper's first notice. It closes conn if it fails.
func newLink(ctx context.Context, conn net.Conn) (l *link, running []*Task, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	l = &link{conn: conn, in: gob.NewDecoder(conn), out: gob.NewEncoder(conn), tasks: map[ids.Container]*Task{}}
	var hello notice
	if err := l.in.Decode(&hello); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	l.method, l.unguarded, l.streams = hello.Method, hello.Unguarded, hello.Streams
	for _, folder := range hello.Running {
		running = append(running, l.add(folder))
	}
	return l, running, nil
}

// add returns nil if the keeper is gone.
func (l *link) add(folder store.Folder) *Task {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken {
		return nil
	}
	t := &Task{Folder: &folder, link: l, ended: make(chan store.Exit, 1)}
	l.tasks[folder.ID] = t
	return t
}

func (l *link) send(r request) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.out.Encode(r) // follow finds out if the keeper is gone
}

// follow passes on ends and frames until the connection breaks or, unless more may come, none is left to wait for.
// It returns the containers whose end it has not heard.
func (l *link) follow(moreMayCome bool, onFrame func([]byte)) []*Task {
	defer l.conn.Close()
	for moreMayCome || l.busy() {
		var end notice
		if l.in.Decode(&end) != nil {
			break
		}
		if end.Frame != nil {
			onFrame(end.Frame)
			continue
		}
		l.mu.Lock()
		if t := l.tasks[end.ID]; t != nil {
			t.vacancy = end.Vacancy
			t.ended <- end.Exit
			delete(l.tasks, end.ID)
		}
		l.mu.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = true
	return slices.Collect(maps.Values(l.tasks))
}

func (l *link) has(id ids.Container) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tasks[id] != nil
}

func (l *link) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.tasks) > 0
}
