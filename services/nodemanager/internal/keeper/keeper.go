package keeper

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/shared/ids"
)

// programName is a keeper's first argument, and its name in process lists.
const programName = "weft-keeper"

// Why a keeper stops containers by itself. Each is their diagnostics.
var (
	errTerminated = errors.New("lost: its keeper, the process that holds it on its node, was stopped")
	errAbandoned  = errors.New("lost: its node manager is gone for good")
)

// Every program with a node manager in it is also its keeper. This never returns in one, so it keeps the
// process's first thread, as reapOrphans needs, and the rest of the program is never set up.
func init() { //nolint:gochecknoinits // see above
	if len(os.Args) != 2 || os.Args[0] != programName {
		return
	}
	var s settings
	if err := errors.Join(json.Unmarshal([]byte(os.Args[1]), &s), becomeKeeper()); err != nil {
		log.Fatal(err)
	}
	go func() {
		if err := run(s); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}()
	reapOrphans()
}

type keeper struct {
	groups    *confine.Manager
	method    string
	unguarded string         // see [notice]
	changed   chan struct{}  // has a value if it may have become idle
	recording sync.WaitGroup // the tasks whose start is not yet in their record
	releasing sync.WaitGroup // the slots that are being closed
	refusals  chan *weftv1.StreamFrame

	mu         sync.Mutex
	streamsOf  map[ids.User]int
	tasks      map[ids.Container]*task
	vacant     map[ids.Container]*slot // by the last container in each
	manager    *managerConn            // nil between two
	terminated bool
}

// managerConn is the keeper's end of a connection. A manager that does not read holds up only its notices.
type managerConn struct {
	conn net.Conn
	mu   sync.Mutex
	out  *gob.Encoder
}

func run(s settings) error {
	conn, err := inherit(managerFD, net.FileConn)
	if err != nil {
		return err
	}
	var listener net.Listener
	if s.Socket != "" {
		if listener, err = inherit(listenerFD, net.FileListener); err != nil {
			return err
		}
		defer os.Remove(s.Socket)
	}
	closeInherited()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	k := &keeper{changed: make(chan struct{}, 1), tasks: map[ids.Container]*task{}, vacant: map[ids.Container]*slot{}}
	k.streamsOf, k.refusals = map[ids.User]int{}, make(chan *weftv1.StreamFrame, maxStreams)
	go k.sendRefusals()
	restoreSignals()
	k.groups, k.method = openGroups(s)
	if s.Guarded != nil {
		if err := k.groups.GuardDevices(*s.Guarded); err != nil {
			k.unguarded = err.Error()
		}
	}

	ctx, stopAll := context.WithCancelCause(context.Background())
	defer stopAll(nil)
	go k.serve(ctx, k.attach(conn), listener)
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-terminated:
			stopAll(errTerminated)
			k.update(func() { k.terminated = true })
		case <-k.changed:
		case <-ticks:
		}
		k.mu.Lock()
		alone := k.manager == nil
		if len(k.tasks) == 0 && (alone || k.terminated) {
			k.releaseAll()
			k.releasing.Wait()
			return nil // with the lock, so that no manager is attached any more
		}
		k.mu.Unlock()
		if _, err := os.Lstat(s.Socket); alone && errors.Is(err, fs.ErrNotExist) { // no manager can find it
			stopAll(errAbandoned)
		}
	}
}

// inherit takes over a file descriptor, so that containers do not get it.
func inherit[T any](fd uintptr, open func(*os.File) (T, error)) (T, error) {
	file := os.NewFile(fd, "socket")
	defer file.Close()
	return open(file)
}

// closeInherited closes what the manager was given by whoever started it, which containers would get too.
// All that this process has opened itself is close-on-exec.
func closeInherited() {
	var names []string
	if dir, err := os.Open(descriptorsDir); err == nil {
		names, _ = dir.Readdirnames(0) // what it could read is the best there is
		_ = dir.Close()
	}
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > syscall.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// serve takes one manager at a time. So all that a dead one had sent is done before the next is attached.
func (k *keeper) serve(ctx context.Context, m *managerConn, listener net.Listener) {
	for {
		k.handleRequests(ctx, m)
		k.update(func() {
			k.manager = nil
			k.releaseAll()
		})
		k.recording.Wait()
		if listener == nil {
			return
		}
		conn, err := listener.Accept()
		for ; err != nil; conn, err = listener.Accept() {
			time.Sleep(time.Second) // out of file descriptors
		}
		m = k.attach(conn)
	}
}

func (k *keeper) attach(conn net.Conn) *managerConn {
	m := &managerConn{conn: conn, out: gob.NewEncoder(conn)}
	m.mu.Lock() // no end may come before the list
	defer m.mu.Unlock()
	hello := notice{Method: k.method, Unguarded: k.unguarded, Streams: true}
	k.update(func() {
		k.manager = m
		for _, t := range k.tasks {
			hello.Running = append(hello.Running, t.Folder)
		}
	})
	_ = m.out.Encode(hello) // handleRequests finds out if it is gone
	return m
}

func (k *keeper) handleRequests(ctx context.Context, m *managerConn) {
	defer m.conn.Close()
	for in := gob.NewDecoder(m.conn); ; {
		var r request
		if in.Decode(&r) != nil {
			return
		}
		if r.Push != nil {
			k.handlePush(r.ID, r.Push)
			continue
		}
		k.mu.Lock()
		switch t := k.tasks[r.ID]; {
		case t == nil && r.Start != nil:
			t = newTask(ctx, *r.Start, m, cmp.Or(k.vacant[r.Start.After], &slot{}))
			delete(k.vacant, r.Start.After)
			k.tasks[r.ID] = t
			k.recording.Add(1)
			go k.runTask(t)
		case r.Release:
			k.release(r.ID)
		case t == nil: // its end is on the way
		case r.Resize != nil:
			t.resize(*r.Resize)
		case r.Stop && r.Lost != "":
			t.stop(errors.New(r.Lost))
		case r.Stop && r.Unkept != "":
			t.stop(fmt.Errorf("%w: %s", errOutputNotKept, r.Unkept))
		case r.Stop:
			t.stop(errOrdered)
		}
		k.mu.Unlock()
	}
}

// release closes a vacant slot. It needs the lock.
func (k *keeper) release(last ids.Container) {
	if s := k.vacant[last]; s != nil {
		delete(k.vacant, last)
		k.releasing.Go(s.close)
	}
}

func (k *keeper) releaseAll() {
	for last := range k.vacant {
		k.release(last)
	}
}

func (k *keeper) update(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
	if k.manager == nil || len(k.tasks) == 0 && k.terminated {
		select {
		case k.changed <- struct{}{}:
		default:
		}
	}
}
