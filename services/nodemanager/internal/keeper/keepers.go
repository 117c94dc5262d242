package keeper

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	socketSuffix = ".sock"
	logName      = "log" // what keepers print, which is nothing unless something is wrong

	// exitTimeout bounds the wait for a keeper that has nothing left to do.
	exitTimeout = 5 * time.Second
)

// GPUsUnguarded is the warning of a node that cannot deny devices.
const GPUsUnguarded = "nothing stops a container from opening GPUs that are not its own"

// Options say how a manager's own keeper runs.
type Options struct {
	Dir     string // for sockets
	Watch   bool   // use no cgroups
	Abandon bool   // stop the containers when the manager is gone, however it ends

	Guarded *confine.Device // one of those that containers will be denied, if any will

	OnFrame func(body []byte) // gets each StreamFrame that a keeper sends, and must not wait
}

// Keepers are those that one manager talks to: its own, and what is left of its predecessors'.
type Keepers struct {
	options   Options
	dir       *os.File
	log       *zap.Logger
	closed    atomic.Bool
	following sync.WaitGroup

	mu     sync.Mutex
	links  []*link
	own    *link
	exited chan error // gets how the own keeper ended
}

// Open starts a keeper, and returns the containers that earlier ones still have. The caller must hold
// the node's lock.
func Open(ctx context.Context, o Options, log *zap.Logger) (k *Keepers, running []*Task, err error) {
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	k = &Keepers{options: o, log: log}
	if k.dir, err = os.Open(o.Dir); err != nil {
		return nil, nil, err
	}
	if running, err = k.adopt(ctx); err == nil {
		err = k.spawn(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(err, k.Close())
	}
	log.Info("confining containers", zap.String("by", k.own.method))
	if k.own.unguarded != "" {
		log.Warn(GPUsUnguarded, zap.String("error", k.own.unguarded))
	}
	return k, running, nil
}

func (k *Keepers) adopt(ctx context.Context) (running []*Task, err error) {
	names, err := k.dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		keeper, isSocket := strings.CutSuffix(name, socketSuffix)
		if !isSocket {
			continue
		}
		tasks, err := k.reconnect(ctx, keeper)
		if err != nil {
			return nil, fmt.Errorf("reach the keeper at %s: %w", filepath.Join(k.options.Dir, name), err)
		}
		running = append(running, tasks...)
	}
	return running, nil
}

// reconnect finds no containers at a keeper that is dead, or is exiting.
func (k *Keepers) reconnect(ctx context.Context, keeper string) ([]*Task, error) {
	name := keeper + socketSuffix
	slow := time.AfterFunc(exitTimeout, func() { k.log.Warn("waiting for a keeper that does not answer", zap.String("socket", name)) })
	defer slow.Stop()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", shortPath(k.dir, name))
	if err == nil {
		var l *link
		var running []*Task
		if l, running, err = newLink(ctx, conn); err == nil {
			k.follow(l, keeper, false)
			return running, nil
		}
	}
	for _, gone := range []error{syscall.ECONNREFUSED, syscall.ECONNRESET, fs.ErrNotExist, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, gone) {
			confine.RemoveEmpty(keeper)
			return nil, os.RemoveAll(filepath.Join(k.options.Dir, name))
		}
	}
	return nil, err
}

func (k *Keepers) spawn(ctx context.Context) error {
	name := strings.ToLower(rand.Text()[:8])
	conn, cmd, err := k.startProcess(ctx, name)
	if err != nil {
		return fmt.Errorf("start a keeper: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	l, _, err := newLink(ctx, conn)
	if err != nil {
		return fmt.Errorf("start a keeper: %w; see %s", errors.Join(err, <-exited), k.logPath())
	}
	k.own, k.exited = l, exited
	k.follow(l, name, true)
	return nil
}

func (k *Keepers) startProcess(ctx context.Context, name string) (net.Conn, *exec.Cmd, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, nil, err
	}
	log, err := os.OpenFile(k.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	// In a session of its own, it gets no signal that is meant for the manager's group or terminal.
	cmd := &exec.Cmd{Path: program, Dir: "/", Stderr: log, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	s := settings{Name: name, Watch: k.options.Watch, Guarded: k.options.Guarded}
	if !k.options.Abandon {
		listener, err := listen(ctx, shortPath(k.dir, s.Name+socketSuffix))
		if err != nil {
			return nil, nil, err
		}
		defer listener.Close()
		s.Socket, cmd.ExtraFiles = filepath.Join(k.options.Dir, s.Name+socketSuffix), append(cmd.ExtraFiles, listener)
	}
	argument, err := json.Marshal(s)
	if err != nil {
		return nil, nil, err
	}
	cmd.Args = []string{programName, string(argument)}
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return conn, cmd, nil
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock() // macOS cannot make them close-on-exec in one step
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

func listen(ctx context.Context, path string) (*os.File, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	unix, _ := listener.(*net.UnixListener)
	unix.SetUnlinkOnClose(false)
	return unix.File()
}

func (k *Keepers) logPath() string { return filepath.Join(k.options.Dir, logName) }

// follow also ends the containers of a keeper that dies.
func (k *Keepers) follow(l *link, keeper string, own bool) {
	k.links = append(k.links, l)
	k.following.Go(func() {
		left := l.follow(own, k.options.OnFrame)
		if k.closed.Load() {
			return
		}
		defer confine.RemoveEmpty(keeper) // no record names those of vacant slots, or of containers that were about to start
		if len(left) == 0 {
			return
		}
		k.log.Error("a keeper is gone; stopping its containers", zap.Int("containers", len(left)), zap.String("see", k.logPath()))
		folders := make([]*store.Folder, len(left))
		for i, t := range left {
			folders[i] = t.Folder
		}
		for i, exit := range CollectExits(folders, ErrDied) {
			left[i].ended <- exit
		}
	})
}

// Start has the manager's own keeper run a container, in the slot that another has left if there is one. If that keeper has
// died, it starts another, which makes the slot anew.
func (k *Keepers) Start(ctx context.Context, spec Spec, after *Task) (*Task, error) {
	if after != nil {
		spec.After = after.Folder.ID
	}
	t, err := k.add(ctx, spec.Folder)
	if err == nil {
		t.link.send(request{ID: spec.Folder.ID, Start: &spec})
	}
	return t, err
}

func (k *Keepers) add(ctx context.Context, folder store.Folder) (*Task, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for !k.closed.Load() {
		if t := k.own.add(folder); t != nil {
			return t, nil
		}
		if err := k.spawn(ctx); err != nil {
			return nil, err
		}
	}
	return nil, net.ErrClosed
}

// Push passes a StreamPush, which opens a stream or has a frame, to the keeper of its container. An error is for the stream's client.
func (k *Keepers) Push(id ids.Container, body []byte, opens bool) error {
	k.mu.Lock()
	links := k.links
	k.mu.Unlock()
	switch i := slices.IndexFunc(links, func(l *link) bool { return l.has(id) }); {
	case i < 0 && opens:
		return errNotStarted
	case i < 0:
		return errEnded
	case !links[i].streams:
		return apierr.New(apierr.Conflict, "", "the container was started before its node was upgraded, and takes no streams")
	default:
		links[i].send(request{ID: id, Push: body})
		return nil
	}
}

// Close leaves what runs to its keepers. If the manager's own has nothing, it waits for that to exit.
func (k *Keepers) Close() error {
	k.closed.Store(true)
	k.mu.Lock()
	defer k.mu.Unlock()
	defer k.dir.Close()
	for _, l := range k.links {
		_ = l.conn.Close()
	}
	k.following.Wait()
	if k.own == nil || k.own.busy() {
		return nil
	}
	select {
	case err := <-k.exited:
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
			return fmt.Errorf("the keeper failed: %w; see %s", err, k.logPath())
		}
	case <-time.After(exitTimeout):
	}
	return nil
}
