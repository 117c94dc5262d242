package confine

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// groupPrefix starts the name of each group's cgroup. Groups lie directly beneath the process's own cgroup:
// a level in between would be left behind by a process that is killed while it has no container.
const groupPrefix = "weft-box-"

// killTimeout bounds the wait for a process that is stuck in the kernel.
const killTimeout = 10 * time.Second

// Delegated reports whether systemd has given this process's cgroup to it. It marks such a cgroup and, if the unit
// belongs to a plain account, makes that the owner.
func Delegated() bool {
	own := cgroup.Own()
	dir := string(unitCgroup(cmp.Or(own.Unified.Dir, own.V1["name=systemd"].Dir)))
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	var unit, slice unix.Stat_t
	return unix.Stat(dir, &unit) == nil && unix.Stat(filepath.Dir(dir), &slice) == nil && int(unit.Uid) == os.Geteuid() && slice.Uid != unit.Uid
}

func openCgroups(name string) (*Manager, error) {
	own := cgroup.Own()
	groupName := func(id ids.Container) string { return namePrefix(name) + id.String() }
	base, whyNot2 := delegate(own.Unified.Dir)
	if whyNot2 == nil {
		return newTestedManager("cgroups v2", func(id ids.Container) (backend, error) { return newV2(filepath.Join(base, groupName(id))) })
	}
	if _, ok := own.V1["memory"]; !ok {
		return nil, fmt.Errorf("cgroups v2: %w", whyNot2)
	}
	return newTestedManager("cgroups v1", func(id ids.Container) (backend, error) { return newV1(own.V1, groupName(id)) })
}

// newTestedManager proves with one group that the method works, so that no container is the first to find out.
func newTestedManager(method string, newBackend func(ids.Container) (backend, error)) (*Manager, error) {
	f, err := newBackend(ids.Container{})
	if err == nil {
		defer f.close()
		err = f.limit(Limits{Memory: resource.GiB, Cores: resource.Core, Processes: 100})
	}
	if err == nil {
		// No program has an empty name, so ENOENT comes from a child that got as far as exec.
		_, err = f.start(func(attr *syscall.SysProcAttr) (int, error) {
			if _, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: attr}); !errors.Is(err, syscall.ENOENT) {
				return 0, fmt.Errorf("start a process in a cgroup: %w", err)
			}
			return 0, nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	return &Manager{method: method, newBackend: newBackend, refresh: func() {}, groups: map[*Group]bool{}}, nil
}

// Kill ends the processes of a group whose Manager is gone, and removes the group.
func Kill(ref string) {
	for dir := range strings.SplitSeq(ref, "\n") {
		if !strings.HasPrefix(filepath.Base(dir), groupPrefix) {
			continue
		}
		for end := time.Now().Add(killTimeout); time.Now().Before(end); time.Sleep(time.Millisecond) {
			if !cgroupDir(dir).signal(syscall.SIGKILL) {
				break
			}
		}
		cgroupDir(dir).remove()
	}
}

// Remove removes a group whose Manager is gone, if it has no process.
func Remove(ref string) {
	for dir := range strings.SplitSeq(ref, "\n") {
		if strings.HasPrefix(filepath.Base(dir), groupPrefix) {
			_ = unix.Rmdir(dir) // it is mostly gone already
		}
	}
}

// RemoveEmpty removes the groups that have no process, of a Manager that is gone and had this name. It looks beneath
// this process's cgroups: a Manager anywhere else had a scope, which systemd removes.
func RemoveEmpty(name string) {
	own := cgroup.Own()
	parents := []cgroupDir{unitCgroup(own.Unified.Dir)}
	for _, place := range own.V1 {
		parents = append(parents, cgroupDir(place.Dir))
	}
	for _, parent := range parents {
		for _, dir := range parent.children() {
			if strings.HasPrefix(filepath.Base(string(dir)), namePrefix(name)) && len(dir.allProcesses()) == 0 {
				dir.remove()
			}
		}
	}
}

func namePrefix(manager string) string { return groupPrefix + url.PathEscape(manager) + "-" }

// cgroupDir is the folder of a cgroup.
type cgroupDir string

func (g cgroupDir) set(file string, value any) error { return openFiles(nil).set(g, file, value) }

// words is empty for a file that this kernel lacks.
func (g cgroupDir) words(file string) []string {
	return strings.Fields(proc.ReadFile(string(g) + "/" + file))
}

// number reads the value of a key or, with no key, the file's only value. It is 0 if there is none.
func (g cgroupDir) number(file, key string) int64 { return openFiles(nil).number(g, file, key) }

// processes leaves out this one, one of whose threads enters to fork, and those of other pid namespaces, which read as 0.
func (g cgroupDir) processes() (pids []int) {
	for _, word := range g.words("cgroup.procs") {
		if pid, _ := strconv.Atoi(word); pid > 0 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// children are the cgroups that a task with the rights has made, such as one that is itself a node.
func (g cgroupDir) children() (dirs []cgroupDir) {
	var stat unix.Stat_t
	if unix.Stat(string(g), &stat) != nil || stat.Nlink <= 2 {
		return nil
	}
	entries, _ := os.ReadDir(string(g)) // it may have just been removed
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, g+"/"+cgroupDir(entry.Name()))
		}
	}
	return dirs
}

// allProcesses includes those of the cgroups beneath.
func (g cgroupDir) allProcesses() []int {
	pids := g.processes()
	for _, child := range g.children() {
		pids = append(pids, child.allProcesses()...)
	}
	return pids
}

func (g cgroupDir) signal(s syscall.Signal) bool { return signalAll(g.allProcesses(), s) }

// remove waits a little, since a process leaves the list of its cgroup before it lets go of it.
func (g cgroupDir) remove() {
	for pause := time.Millisecond; errors.Is(unix.Rmdir(string(g)), unix.EBUSY) && pause < time.Second; pause *= 2 {
		for _, child := range g.children() {
			child.remove()
		}
		time.Sleep(pause)
	}
}

// limitValue gives a limit as the kernel takes it.
func limitValue(limit int64, none string) any {
	if limit == 0 {
		return none
	}
	return limit
}
