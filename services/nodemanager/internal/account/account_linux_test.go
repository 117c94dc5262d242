package account

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/config"
)

// lackFaccessat2 makes the kernel one from before Linux 5.8, for the calling thread.
func lackFaccessat2() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FACCESSAT2, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: 4, Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 { //nolint:gosec // a system call
		return errno
	}
	return nil
}

func TestAnAccountHasNoneOfRootsPowers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another account")
	}
	dir := t.TempDir()
	private := filepath.Join(dir, "private")
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o711), os.Chmod(dir, 0o711), os.WriteFile(private, nil, 0o700)); err != nil { //nolint:gosec // a program
		t.Fatal(err)
	}
	err := Nobody().Do(func() error {
		var held [2]unix.CapUserData
		if err := errors.Join(unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]), lackFaccessat2()); err != nil {
			return err
		}
		if held[0].Effective|held[1].Effective != 0 {
			t.Errorf("it has the capabilities %+v", held)
		}
		for _, mode := range []uint32{unix.R_OK, unix.X_OK} {
			if unix.Faccessat(unix.AT_FDCWD, private, mode, unix.AT_EACCESS) == nil {
				t.Errorf("on an old kernel it seems to have the access %d to a file of root's", mode)
			}
		}
		return nil
	})
	if err != nil || os.Geteuid() != 0 {
		t.Errorf("it ended with %v, and left the id %d", err, os.Geteuid())
	}
}

func TestAManagerThatIsNotRootMustBeToldToRunContainersAsItself(t *testing.T) {
	plain := Nobody()
	if os.Geteuid() != 0 {
		plain = Self()
	}
	start := func(runAs config.RunAs) error {
		return plain.Do(func() error {
			_, err := NewChooser(t.Context(), runAs, "", zap.NewNop())
			return err
		})
	}
	if err := start(config.RunAsSubmitter); err == nil || !strings.Contains(err.Error(), "set node.run_as to self") {
		t.Errorf("by default it gave %v", err)
	}
	if err := start(config.RunAsSelf); err != nil {
		t.Error(err)
	}
}
