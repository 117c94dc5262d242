package host

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/store/streams"
)

type badSetting struct{ error }

func (e badSetting) Unwrap() error { return e.error }

// BadSetting marks an error that only a change to the settings, or to a file that they name, can mend. The process
// then exits with 2, and systemd does not start it again. So it is not for what may pass, such as a port that is in
// use or a disk that is not mounted yet. It returns nil for nil.
func BadSetting(err error) error {
	if err == nil {
		return nil
	}
	return badSetting{err}
}

// IsBadSetting reports whether err, or any error that it wraps, came from [BadSetting].
func IsBadSetting(err error) bool {
	_, bad := errors.AsType[badSetting](err)
	return bad
}

// BadFile is [BadSetting] for a failure to use a file that the settings name: it is missing, forbidden or malformed.
// It leaves any other failure of the system as it is.
func BadFile(err error) error {
	lasting := []syscall.Errno{syscall.ENOENT, syscall.EACCES, syscall.EPERM, syscall.EISDIR, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && !slices.Contains(lasting, errno) {
		return err
	}
	return BadSetting(err)
}

// BadFolder is [BadSetting] for a failure to make or use a folder at a path that cannot be one. A folder that is
// missing, forbidden or read-only may be on a disk that is not mounted yet.
func BadFolder(err error) error {
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG) {
		return BadSetting(err)
	}
	return err
}

// networkTime is how long after its start a machine may still be getting its addresses and names.
const networkTime = 5 * time.Minute

// BadAddress is [BadSetting] for a failure to listen on an address that is not this machine's, or on a port that
// this account may not use.
func BadAddress(err error) error {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &up) // it counts from the machine's start, and cannot fail
	return badAddress(err, time.Duration(up.Nano()))
}

func badAddress(err error, uptime time.Duration) error {
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "listen" {
		return err
	}
	name, lookup := errors.AsType[*net.DNSError](err)
	_, malformed := errors.AsType[*net.AddrError](err)
	absent := errors.Is(err, syscall.EADDRNOTAVAIL) || lookup && name.IsNotFound
	if absent && uptime > networkTime || malformed || errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EAFNOSUPPORT) {
		return BadSetting(err)
	}
	return err
}

// badStores is [BadSetting] for a stream that NATS refuses. With no size set, a lack of room is the disk's fault.
func badStores(c config.Config, err error) error {
	switch {
	case streams.NotClustered(err):
		return BadSetting(fmt.Errorf("replicas is %d, and NATS has one server; set it to 1: %w", c.Replicas, err))
	case c.Storage.Fixed != config.FixedSizes{} && (streams.NoRoom(err) || errors.Is(err, errCannotHold)):
		return BadSetting(err)
	}
	return err
}

// badTLS reports whether NATS is not the server that the settings describe. A certificate that is out of date is
// left out, since that may be this machine's clock.
func badTLS(err error) bool {
	_, stranger := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	return stranger || misnamed || errors.Is(err, nats.ErrSecureConnWanted)
}
