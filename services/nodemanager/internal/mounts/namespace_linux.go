package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Namespace is a mount namespace. It lasts until it is closed, and no process is left in it.
type Namespace struct {
	place
	tmp          string
	sharedMemory int // or -1
	mountinfo    int
}

// place is a thread's namespace, root and working folder.
type place struct{ namespace, root, cwd int }

// home is where every thread is between its visits.
var home struct {
	sync.Mutex
	*place
}

// Make makes a namespace to the plan. Doing it in a thread, and not in the child, saves starting a helper program for each container.
func (p *Plan) Make() (*Namespace, error) {
	n := &Namespace{place: place{-1, -1, -1}, tmp: p.Tmp, sharedMemory: -1, mountinfo: -1}
	err := visit(func(from place) (err error) {
		err = from.enter() // to return takes more rights than to leave, so it is tried first
		if err != nil {
			return fmt.Errorf("make a mount namespace: %w", stayedError{err})
		}
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make a mount namespace: %w", err)
		}
		if err := p.mount(); err != nil {
			return err
		}
		if n.place, err = here(); err == nil && p.SharedMemory {
			n.sharedMemory, err = unix.Open(sharedMemory, unix.O_PATH|unix.O_CLOEXEC, 0)
		}
		if err == nil {
			n.mountinfo, err = unix.Open("/proc/thread-self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		}
		return err
	})
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Inside calls fork on a thread that is in the namespace.
func (n *Namespace) Inside(fork func() error) error {
	return visit(func(place) error {
		if err := n.enter(); err != nil {
			return fmt.Errorf("enter its mount namespace: %w", err)
		}
		return fork()
	})
}

// Private returns paths by which this process reaches the namespace's own /tmp and /dev/shm.
func (n *Namespace) Private() (paths []string) {
	if n.tmp != "" {
		paths = append(paths, n.tmp)
	}
	if n.sharedMemory >= 0 {
		paths = append(paths, "/proc/self/fd/"+strconv.Itoa(n.sharedMemory)+"/.")
	}
	return paths
}

// Changed reports whether anything has been mounted or unmounted in it, as any account can with FUSE, since it was made or last asked.
func (n *Namespace) Changed() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(n.mountinfo), Events: unix.POLLPRI}}, 0)
	return ready > 0 || err != nil
}

// Close lets the namespace go with its last process.
func (n *Namespace) Close() {
	n.close()
	_, _ = unix.Close(n.sharedMemory), unix.Close(n.mountinfo)
}

// stayedError is from a thread that has no right to move, and so has not.
type stayedError struct{ error }

// visit lets f move the calling thread alone, and brings it back.
func visit(f func(from place) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	from, err := findHome()
	if err == nil {
		err = unix.Unshare(unix.CLONE_FS)
	}
	if err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	err = f(from)
	// Until it is back, the thread must neither run anything else nor end, which would orphan its children.
	for !errors.As(err, new(stayedError)) && from.enter() != nil {
		time.Sleep(time.Second) // the kernel is short of memory
	}
	return err
}

func findHome() (place, error) {
	home.Lock()
	defer home.Unlock()
	if home.place == nil {
		found, err := here()
		if err != nil {
			return found, err
		}
		home.place = &found
	}
	return *home.place, nil
}

func here() (place, error) {
	namespace, namespaceErr := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	root, rootErr := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	cwd, cwdErr := unix.Open(".", unix.O_PATH|unix.O_CLOEXEC, 0)
	p := place{namespace, root, cwd}
	if err := errors.Join(namespaceErr, rootErr, cwdErr); err != nil {
		p.close()
		return place{-1, -1, -1}, err
	}
	return p, nil
}

func (p place) enter() error {
	if err := unix.Setns(p.namespace, unix.CLONE_NEWNS); err != nil {
		return err
	}
	return errors.Join(unix.Fchdir(p.root), unix.Chroot("."), unix.Fchdir(p.cwd)) // which that has reset
}

func (p place) close() { _, _, _ = unix.Close(p.namespace), unix.Close(p.root), unix.Close(p.cwd) }

func (p *Plan) mount() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep its mounts from the machine: %w", err)
	}
	sources, err := p.openKept()
	for _, source := range sources {
		defer source.Close()
	}
	if err != nil {
		return err
	}
	for path, file := range p.Replaced {
		if err := bind(file, path); err != nil {
			return err
		}
	}
	if p.Tmp != "" {
		if err := bind(p.Tmp, Tmp); err != nil {
			return err
		}
	}
	if p.SharedMemory && p.SharedFiles != "" {
		if err := bind(p.SharedFiles, sharedMemory); err != nil {
			return err
		}
	} else if p.SharedMemory { // what is written there counts as the container's memory
		if err := unix.Mount("tmpfs", sharedMemory, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
			return fmt.Errorf("mount %s: %w", sharedMemory, err)
		}
	}
	for path, source := range sources {
		if err := p.claim(source, path); err != nil {
			return err
		}
		if err := bindKept(source, path); err != nil {
			return err
		}
	}
	return nil
}

// openKept has the account's rights, so that a mount leads only where the account could have gone. It leaves out the rest.
func (p *Plan) openKept() (sources map[string]*os.File, err error) {
	if len(p.Kept) == 0 {
		return nil, nil
	}
	sources = map[string]*os.File{}
	return sources, p.Account.OnThisThread(func() {
		for _, path := range p.Kept {
			if source, err := os.OpenFile(path, unix.O_PATH, 0); err == nil {
				sources[path] = source
			}
		}
	})
}

// claim is for a path in a /dev/shm that running containers can write to. It makes the path's first part, or sees that a manager
// has. They can then neither replace that, since the folder is sticky, nor put a link beneath it.
func (p *Plan) claim(source *os.File, path string) error {
	rest, inside := strings.CutPrefix(path, sharedMemory+"/")
	if p.SharedFiles == "" || !inside {
		return nil
	}
	first, _, deeper := strings.Cut(rest, "/")
	top := filepath.Join(sharedMemory, first)
	defer unix.Umask(unix.Umask(0o022)) // the thread's own
	if info, err := source.Stat(); deeper || err == nil && info.IsDir() {
		_ = unix.Mkdir(top, 0o755) // it may be there
	} else {
		_ = unix.Mknod(top, unix.S_IFREG|0o600, 0)
	}
	var stat unix.Stat_t
	if err := unix.Lstat(top, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return fmt.Errorf("mount %.1000q: another container of its job has taken that name", path)
	}
	return nil
}

// bindKept mounts source at a path that is claimed, or in a folder that is new or that tasks have left unchanged, so none has put a link there.
func bindKept(source *os.File, path string) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0o022))                            // the thread's own
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // the container passes through
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(path, 0o700)
	} else {
		err = os.WriteFile(path, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return bind("/proc/self/fd/"+strconv.Itoa(int(source.Fd())), path)
}

func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mount %.1000q: %w", target, err)
	}
	return nil
}
