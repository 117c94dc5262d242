package nodemanager

import (
	"reflect"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// slotFolderAge bounds how old a container's view of the machine's accounts and shared folders can be.
const slotFolderAge = 10 * time.Second

// slot is what a container hands to its successor, so that it need not be made again.
type slot struct {
	last *keeper.Task // the container whose cgroups and mounts its keeper still holds, if it does

	// The rest is about the slot's folder, whose path is in the [store.Folder] of the container that has it.
	madeAt  time.Time
	madeFor folderUse
	plan    *mounts.Plan
	tmpdir  string // "" until the folder is ready
}

// folderUse is all that a slot's folder and mounts depend on.
type folderUse struct {
	who         account.Account
	cwd, tmpdir string
}

// sharesFolder reports whether a container may leave its folder as it found it, and has nothing there to be fetched after its end.
func sharesFolder(order *weftv1.Start) bool {
	launch := order.GetLaunch()
	return order.GetSuccessorGroup() != 0 && !order.GetMaster() && launch.GetImage() == "" && len(launch.GetFiles())+len(launch.GetOutputs()) == 0
}

// makeWork gives a container an empty work folder: that of its predecessor, if it has been handed one that suits it.
func (l *launcher) makeWork(s *slot, folder *store.Folder, order *weftv1.Start, who account.Account) error {
	use := folderUse{who, order.GetLaunch().GetCwd(), order.GetLaunch().GetEnv()["TMPDIR"]}
	if folder.Slot != "" && sharesFolder(order) && time.Since(s.madeAt) < slotFolderAge && reflect.DeepEqual(use, s.madeFor) {
		return nil
	}
	if err := folder.RemoveSlot(); err != nil {
		return err
	}
	*s = slot{last: s.last, madeAt: time.Now(), madeFor: use}
	if sharesFolder(order) {
		folder.Slot = l.store.NewSlot()
	}
	return folder.MakeWork(who)
}

// passSlot hands the slot of a container that has ended to its successor, with the folder if that is clean.
func passSlot(from, to *container) {
	to.slot, from.slot = from.slot, slot{}
	if last := to.slot.last; last != nil && last.Vacancy().Clean {
		to.folder.Slot, from.folder.Slot = from.folder.Slot, ""
	}
}

// release is for a slot that no successor has taken.
func (s *slot) release() {
	if s.last != nil {
		s.last.Release()
	}
	s.last = nil
}
