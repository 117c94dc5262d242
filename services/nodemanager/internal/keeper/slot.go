package keeper

import (
	"slices"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
)

// quietBytes is far less than a pipe holds.
const quietBytes = 16 << 10

// slot is what surrounds a container's processes, and costs as much to make as a short task does to run. The container's
// successor takes over each part in which nothing is left, and gets the others anew.
type slot struct {
	group  *confine.Group
	denied []confine.Device // by that group

	folder      string // as in [store.Folder.Slot]
	namespace   *mounts.Namespace
	fingerprint string // of the folder and the namespace before any task ran there; "" if they serve only one

	quiet bool // the last task wrote little, so the next probably will too
}

func (s *slot) openGroup(groups *confine.Manager, spec *Spec) (err error) {
	same := len(s.denied) == len(spec.Denied) && !slices.ContainsFunc(spec.Denied, func(d confine.Device) bool { return !slices.Contains(s.denied, d) })
	if s.group != nil && same {
		return s.group.Resize(spec.Limits)
	}
	s.closeGroup()
	if s.group, err = groups.New(spec.Folder.ID, spec.Limits); err != nil {
		return err
	}
	s.denied = spec.Denied
	return s.group.Deny(spec.Denied)
}

func (s *slot) openFolder(spec *Spec) (err error) {
	if s.fingerprint != "" && s.folder == spec.Folder.Slot {
		return nil
	}
	s.closeFolder()
	plan := spec.Command.Mounts
	if plan != nil {
		if s.namespace, err = plan.Make(); err != nil {
			return err
		}
	}
	// Root could leave something deeper in its private /tmp than a fingerprint looks.
	if spec.Folder.Slot != "" && (plan == nil || spec.Command.As != nil) {
		s.folder, s.fingerprint = spec.Folder.Slot, s.takeFingerprint(spec)
	}
	return nil
}

// takeFingerprint returns "" when in doubt.
func (s *slot) takeFingerprint(spec *Spec) string {
	var others []string
	if s.namespace != nil {
		if s.namespace.Changed() {
			return ""
		}
		others = s.namespace.Private()
	}
	fingerprint, _ := spec.Folder.Fingerprint(spec.Command.Mounts != nil && spec.Command.Mounts.Tmp != "", others...)
	return fingerprint
}

// fork starts a process in the slot.
func (s *slot) fork(fork confine.Fork) (pid int, err error) {
	err = s.inside(func() error {
		pid, err = s.group.Start(fork)
		return err
	})
	return pid, err
}

// inside calls f with the slot's view of the machine's files.
func (s *slot) inside(f func() error) error {
	if s.namespace == nil {
		return f()
	}
	return s.namespace.Inside(f)
}

// recycle is for when a task has ended by itself, and has no process left. It returns what the task used.
func (s *slot) recycle(spec *Spec) confine.Usage {
	// The watcher may have lost sight of a process, which would still be in the folder.
	if s.fingerprint == "" || s.group.Ref() == "" && proc.HasOrphans() || s.takeFingerprint(spec) != s.fingerprint {
		s.closeFolder()
	}
	used, kept := s.group.Recycle()
	if !kept {
		s.group = nil
	}
	return used
}

func (s *slot) vacancy() Vacancy { return Vacancy{Open: true, Clean: s.fingerprint != ""} }

func (s *slot) closeGroup() {
	if s.group != nil {
		s.group.Close()
	}
	s.group = nil
}

func (s *slot) closeFolder() {
	if s.namespace != nil {
		s.namespace.Close()
	}
	s.folder, s.namespace, s.fingerprint = "", nil, ""
}

func (s *slot) close() {
	s.closeFolder()
	s.closeGroup()
}
