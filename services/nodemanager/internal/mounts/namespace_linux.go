package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inside calls fork on a thread that is in a new namespace, made to the plan. The namespace lasts as long as what fork starts.
// Doing it in a thread, and not in the child, saves starting a helper program for each container.
func (p *Plan) Inside(fork func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		leave, err := enterNamespace()
		if err != nil {
			runtime.UnlockOSThread()
			result <- err
			return
		}
		if err = p.mount(); err == nil {
			err = fork()
		}
		if stuck := leave(); stuck != nil {
			result <- err
			select {} // the thread must neither run anything else nor end, which would orphan its children
		}
		runtime.UnlockOSThread()
		result <- err
	}()
	return <-result
}

// enterNamespace moves the calling thread alone.
func enterNamespace() (leave func() error, err error) {
	home, homeErr := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	root, rootErr := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	cwd, cwdErr := unix.Open(".", unix.O_PATH|unix.O_CLOEXEC, 0)
	release := func() { _, _, _ = unix.Close(home), unix.Close(root), unix.Close(cwd) }
	goHome := func() error {
		if err := unix.Setns(home, unix.CLONE_NEWNS); err != nil {
			return err
		}
		return errors.Join(unix.Fchdir(root), unix.Chroot("."), unix.Fchdir(cwd)) // which that has reset
	}
	if err = errors.Join(homeErr, rootErr, cwdErr); err == nil {
		err = unix.Unshare(unix.CLONE_FS)
	}
	if err == nil {
		err = goHome() // to return takes more rights than to leave, so it is tried first
	}
	if err == nil {
		err = unix.Unshare(unix.CLONE_NEWNS)
	}
	if err != nil {
		release()
		return nil, fmt.Errorf("make a mount namespace: %w", err)
	}
	return func() error {
		defer release()
		return goHome()
	}, nil
}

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
	if p.SharedMemory { // what is written there counts as the container's memory
		if err := unix.Mount("tmpfs", sharedMemory, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777"); err != nil {
			return fmt.Errorf("mount %s: %w", sharedMemory, err)
		}
	}
	for path, source := range sources {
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

// bindKept mounts source at a path in a new folder, where no other account has yet been able to put a link.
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
		err = os.Mkdir(path, 0o700)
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
