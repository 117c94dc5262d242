package host

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestAMissingAddressIsABadSettingOnceTheMachineHasStarted(t *testing.T) {
	listening := func(cause error) error { return fmt.Errorf("serve: %w", &net.OpError{Op: "listen", Err: cause}) }
	for _, tc := range []struct {
		err         error
		early, late bool
	}{
		{listening(os.NewSyscallError("bind", syscall.EADDRNOTAVAIL)), false, true},
		{listening(&net.DNSError{IsNotFound: true}), false, true},
		{listening(&net.DNSError{IsTimeout: true}), false, false},
		{listening(os.NewSyscallError("bind", syscall.EADDRINUSE)), false, false},
		{listening(os.NewSyscallError("bind", syscall.EACCES)), true, true},
		{&fs.PathError{Op: "mkdir", Err: syscall.EACCES}, false, false},
	} {
		if early, late := IsBadSetting(badAddress(tc.err, time.Minute)), IsBadSetting(badAddress(tc.err, time.Hour)); early != tc.early || late != tc.late {
			t.Errorf("%v: bad after a minute: %v, and after an hour: %v", tc.err, early, late)
		}
	}
}

func TestAFileThatTheSystemFailsToReadIsNoBadSetting(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.ENOENT: true, syscall.EACCES: true, syscall.EIO: false, syscall.EMFILE: false, syscall.ESTALE: false} {
		if got := IsBadSetting(BadFile(&fs.PathError{Op: "open", Err: errno})); got != want {
			t.Errorf("%v: bad is %v", errno, got)
		}
	}
}
