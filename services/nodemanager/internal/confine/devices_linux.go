package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/system/cgroup"
)

// deny adds a cgroup of the devices controller, which only a group on a machine with GPUs has.
func (b *v1) deny(devices []Device) error {
	place, ok := cgroup.Own().V1["devices"]
	if !ok {
		return errors.New("the devices controller is not mounted")
	}
	g := cgroupDir(filepath.Join(place.Dir, filepath.Base(string(b.pids))))
	if !slices.Contains(b.dirs, string(g)) {
		if err := os.Mkdir(string(g), 0o755); err != nil { //nolint:gosec // like the others
			return err
		}
		b.dirs = append(b.dirs, string(g))
	}
	inherited := g.words("devices.list")
	for _, d := range devices {
		// Where all is denied but for a list, the kernel can only take whole entries off that list.
		if i := slices.Index(inherited, fmt.Sprintf("%d:*", d.Major)); i > 0 && inherited[i-1] == "c" {
			return fmt.Errorf("%s allows all of the devices %d:* in one rule", place.Dir, d.Major)
		}
		if err := g.set("devices.deny", fmt.Sprintf("c %d:%d rw", d.Major, d.Minor)); err != nil {
			return err
		}
	}
	return nil
}

// deny attaches a BPF program, which lasts as long as the cgroup. Those of the cgroups above still apply.
func (b *v2) deny(devices []Device) error {
	program, err := load(denyProgram(devices))
	if err != nil {
		return fmt.Errorf("load a BPF program: %w", err)
	}
	defer unix.Close(program)
	dir, err := unix.Open(string(b.cgroupDir), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", b.cgroupDir, err)
	}
	defer unix.Close(dir)
	attach := struct{ target, program, kind, flags uint32 }{uint32(dir), uint32(program), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI}
	if _, err := bpf(unix.BPF_PROG_ATTACH, &attach); err != nil {
		return fmt.Errorf("attach a BPF program to %s: %w", b.cgroupDir, err)
	}
	return nil
}

// instruction is the kernel's struct bpf_insn.
type instruction struct {
	code, registers uint8
	offset          int16
	value           int32
}

// denyProgram is given a struct bpf_cgroup_dev_ctx in r1, and leaves 1 in r0 to allow the access.
func denyProgram(devices []Device) []instruction {
	const (
		kindAt, majorAt, minorAt = 0, 4, 8
		minorBits                = 20
		loadWord                 = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		alu, jump                = unix.BPF_ALU64, unix.BPF_JMP
	)
	op := func(code, to, from uint8, offset, value int) instruction {
		if cpu.IsBigEndian {
			to, from = from, to
		}
		return instruction{code, from<<4 | to, int16(offset), int32(value)}
	}
	program := []instruction{
		op(loadWord, 2, 1, majorAt, 0), // r2 = major<<minorBits | minor
		op(alu|unix.BPF_LSH, 2, 0, 0, minorBits),
		op(loadWord, 3, 1, minorAt, 0),
		op(alu|unix.BPF_OR|unix.BPF_X, 2, 3, 0, 0),
		op(loadWord, 3, 1, kindAt, 0), // r3 = block or character
		op(alu|unix.BPF_AND, 3, 0, 0, 0xffff),
		op(jump|unix.BPF_JNE, 3, 0, len(devices), unix.BPF_DEVCG_DEV_CHAR), // to "allow"
	}
	for i, d := range devices {
		program = append(program, op(jump|unix.BPF_JEQ, 2, 0, len(devices)-i+1, int(d.Major<<minorBits|d.Minor))) // to "deny"
	}
	return append(program,
		op(alu|unix.BPF_MOV, 0, 0, 0, 1), op(jump|unix.BPF_EXIT, 0, 0, 0, 0), // allow
		op(alu|unix.BPF_MOV, 0, 0, 0, 0), op(jump|unix.BPF_EXIT, 0, 0, 0, 0)) // deny
}

func load(program []instruction) (fd int, err error) {
	license := new(byte) // none, since it calls no function of the kernel
	var pinned runtime.Pinner
	defer pinned.Unpin()
	address := func(p unsafe.Pointer) uint64 { pinned.Pin(p); return uint64(uintptr(p)) }
	request := struct {
		kind, length     uint32
		program, license uint64
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), address(unsafe.Pointer(&program[0])), address(unsafe.Pointer(license))} //nolint:gosec // for the kernel
	if fd, err = bpf(unix.BPF_PROG_LOAD, &request); !errors.Is(err, unix.EPERM) {
		return fd, err
	}
	// Before Linux 5.11 all of root's programs count against RLIMIT_MEMLOCK, often 64 KiB. No container may inherit the raised limit.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	var was unix.Rlimit
	if unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, &was) != nil {
		return fd, err
	}
	defer unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &was, nil) //nolint:errcheck // a limit can always be lowered
	return bpf(unix.BPF_PROG_LOAD, &request)
}

// bpf takes the leading fields of the kernel's union bpf_attr for a command.
func bpf[T any](command uintptr, request *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(request)), unsafe.Sizeof(*request)) //nolint:gosec // for the kernel
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EAGAIN { // which is the verifier's answer to a signal
			return -1, errno
		}
	}
}
