package bridge

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const getModes, setModes = unix.TCGETS, unix.TCSETS

// listeningHosts returns the addresses at which a port is the owner's. There are none if anybody else listens on that port.
func listeningHosts(owner Owner, port int32) (hosts []string, _ error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	v4, err := proc.NetTCP() //nolint:staticcheck // it is slower than netlink, which sandboxes lack
	if err != nil {
		return nil, err
	}
	v6, err := proc.NetTCP6() //nolint:staticcheck // as above
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, socket := range slices.Concat(v4, v6) {
		if socket.St != unix.BPF_TCP_LISTEN || socket.LocalPort != uint64(port) {
			continue
		}
		holds := func(pid int) bool { return holdsSocket(proc, pid, socket.Inode) }
		switch address := socket.LocalAddr; {
		case socket.UID != uint64(owner.Account.UID) || !owner.AnyProcess && !slices.ContainsFunc(owner.Processes, holds):
			return nil, nil
		case !address.IsUnspecified():
			hosts = append(hosts, address.String())
		case address.To4() != nil:
			hosts = append(hosts, "127.0.0.1")
		default:
			hosts = append(hosts, "::1", "127.0.0.1") // a machine may have no address of IPv6
		}
	}
	return hosts, nil
}

func holdsSocket(proc procfs.FS, pid int, inode uint64) bool {
	process, err := proc.Proc(pid)
	if err != nil {
		return false
	}
	files, _ := process.FileDescriptorTargets() // it may have just ended
	return slices.Contains(files, fmt.Sprintf("socket:[%d]", inode))
}
