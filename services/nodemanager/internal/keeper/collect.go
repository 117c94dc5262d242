package keeper

import (
	"errors"
	"sync"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/image"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/status"
)

// DirVariable names a container's work folder. The processes of a dead keeper are known by it too.
const DirVariable = "WEFT_CONTAINER_DIR"

// ErrDied is the diagnostics of a container whose keeper was killed.
var ErrDied = errors.New(check.KeeperDied)

// MarkLostByReboot marks as lost, for the cause given, the containers that an earlier start of the machine left. Whatever their
// records say, their files may never have reached the disk.
func MarkLostByReboot(folders []*store.Folder, cause error) error {
	for _, folder := range folders {
		record, _ := folder.Read() // one that cannot be read says nothing
		if record.Exit != nil && record.Exit.Synced {
			continue
		}
		if err := errors.Join(output.ForgetUnsynced(folder.Stdout()), output.ForgetUnsynced(folder.Stderr())); err != nil {
			return err
		}
		if record.Exit != nil && record.Exit.Status != status.ExitAborted {
			if err := folder.RecordExit(store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error()}); err != nil {
				return err
			}
		}
	}
	return nil
}

// CollectExits returns the exits of containers that no keeper has. One whose exit is not recorded is lost, for the
// cause given, and what is left of it is killed: nobody could learn its exit status, or read its output.
func CollectExits(folders []*store.Folder, cause error) []store.Exit {
	var (
		exits   = make([]store.Exit, len(folders))
		lost    = store.Exit{Status: status.ExitAborted, Diagnostics: cause.Error()}
		unended []*store.Folder
		leaders []proc.Identity
		dirs    []string
		killing sync.WaitGroup
	)
	for i, folder := range folders {
		record, _ := folder.Read() // one that cannot be read says nothing
		if record.Exit != nil {
			exits[i] = *record.Exit
			continue
		}
		exits[i] = lost
		seen := store.Folder{Path: folder.Path, Slot: record.Slot}
		unended, leaders, dirs = append(unended, folder), append(leaders, record.Process), append(dirs, seen.Work())
		if start := record.Start; start != nil {
			killing.Go(func() {
				confine.Kill(start.Box)
				if start.Docker != "" {
					image.Remove(start.Docker)
					confine.Kill(start.Box) // the engine makes it again, if it was just starting the container
				}
			})
		}
	}
	if len(unended) > 0 {
		proc.KillOrphans(leaders, DirVariable, dirs)
	}
	killing.Wait()
	for _, folder := range unended {
		_ = folder.RecordExit(lost) // or else the next manager does this again
	}
	return exits
}
