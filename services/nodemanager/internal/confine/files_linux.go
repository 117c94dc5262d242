package confine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// openFiles keeps the files of a group open while one short task follows another in it, since to open one costs more than
// to use it. Nil keeps none. It does without package os, which would add each file to the poller and take it out again.
type openFiles map[openFile]int

type openFile struct {
	dir   cgroupDir
	name  string
	flags int
}

func (o openFiles) use(file openFile, f func(fd int) error) (err error) {
	fd, ok := o[file]
	if !ok {
		if fd, err = unix.Open(string(file.dir)+"/"+file.name, file.flags|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		if o == nil {
			defer unix.Close(fd)
		} else {
			o[file] = fd
		}
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = f(fd)
	}
	return err
}

func (o openFiles) write(file openFile, value any) error {
	err := o.use(file, func(fd int) error {
		_, err := unix.Write(fd, fmt.Append(nil, value))
		return err
	})
	if err != nil {
		return fmt.Errorf("write %v to %s/%s: %w", value, file.dir, file.name, err)
	}
	return nil
}

// read returns the value of a key or, with no key, the file's only value. The key must be near the start of the file.
func (o openFiles) read(file openFile, key string) (value int64, found bool) {
	_ = o.use(file, func(fd int) error { // what this kernel lacks is not found
		var buffer [2048]byte
		n, err := unix.Pread(fd, buffer[:], 0)
		text := "\n" + string(buffer[:max(n, 0)])
		if key != "" {
			_, text, _ = strings.Cut(text, "\n"+key+" ")
		}
		text, _, _ = strings.Cut(strings.TrimPrefix(text, "\n"), "\n")
		number, notNumber := strconv.ParseInt(text, 10, 64)
		value, found = number, notNumber == nil
		return err
	})
	return value, found
}

func (o openFiles) set(g cgroupDir, name string, value any) error {
	return o.write(openFile{g, name, unix.O_WRONLY}, value)
}

// number is 0 if there is none.
func (o openFiles) number(g cgroupDir, name, key string) int64 {
	value, _ := o.read(openFile{g, name, unix.O_RDONLY}, key)
	return value
}

// isEmpty is true only if the cgroup and those beneath it surely have no process, not even a zombie.
func (o openFiles) isEmpty(pids cgroupDir) bool {
	count, found := o.read(openFile{pids, "pids.current", unix.O_RDONLY}, "")
	return found && count == 0
}

// children saves the walk to a cgroup that has none.
func (o openFiles) children(g cgroupDir) []cgroupDir {
	var stat unix.Stat_t
	if o != nil && o.use(openFile{g, ".", unix.O_PATH}, func(fd int) error { return unix.Fstat(fd, &stat) }) == nil && stat.Nlink <= 2 {
		return nil
	}
	return g.children()
}

// holdsLittle reports whether the next task may start in a cgroup that still has this many bytes charged to it. The kernel frees
// the structures of a process some time after its end, and charges ahead for each core, so that is never nothing.
func (o openFiles) holdsLittle(memory cgroupDir, bytes int64, l Limits) bool {
	shared, found := o.read(openFile{memory, "memory.stat", unix.O_RDONLY}, "shmem") // which cannot be reclaimed
	return found && shared == 0 && bytes <= MaxInherited && (l.Memory == 0 || bytes <= l.Memory.Bytes()/16)
}

func (o openFiles) close() {
	for file, fd := range o {
		_ = unix.Close(fd)
		delete(o, file)
	}
}
