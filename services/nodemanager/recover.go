package nodemanager

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
)

// recoverContainers holds those that earlier managers left, so that none is run again. It takes back
// those that a keeper still has, and finalizes the rest.
func (m *Manager) recoverContainers(lifetime context.Context, running []*keeper.Task) error {
	rebooted, err := m.store.Rebooted()
	if err != nil {
		return err
	}
	folders, err := m.store.Inherited()
	if err != nil {
		return err
	}
	kept := map[ids.Container]bool{}
	for _, task := range running {
		kept[task.Folder.ID] = true
	}
	var over []*store.Folder
	for _, folder := range folders {
		switch record, err := folder.Read(); {
		case kept[folder.ID]:
		case err != nil || rebooted || record.Start != nil || record.Exit != nil:
			over = append(over, folder)
		case folder.Remove() != nil:
			over = append(over, folder)
		default: // it never reached a keeper, so the tracker may order it again; or it is over, and was half removed
			_ = m.store.Finish(folder) // or else the next manager does this again
		}
	}
	cause := keeper.ErrDied
	if rebooted {
		cause = errRebooted
		if err := keeper.MarkLostByReboot(over, cause); err != nil {
			return err
		}
	}
	exits := keeper.CollectExits(over, cause)
	all := slices.Clone(over)
	for _, task := range running {
		all = append(all, task.Folder)
	}
	starts := m.restore(lifetime, all)
	if err := m.removeIdleSlots(running, starts); err != nil {
		return err
	}
	for _, task := range running {
		c := m.containers.byID[task.Folder.ID]
		m.launcher.gpus.Restore(c.id, starts[c.id].GPUIDs)
		m.goroutines.Go(func() { m.supervise(lifetime, c, task, starts[c.id]) })
	}
	for i, exit := range exits {
		c := m.containers.byID[over[i].ID]
		m.goroutines.Go(func() { m.finalize(lifetime, c, starts[c.id], exit, m.shipOutput(c, starts[c.id])) })
	}
	if len(running)+len(over) > 0 {
		m.log.Info("took back the last manager's containers", zap.Int("running", len(running)), zap.Int("ended", len(over)))
	}
	_ = m.store.Sync() // which the first container would have to do; if it fails, that one says so
	if rebooted {
		return m.store.RecordBoot()
	}
	return nil
}

// restore holds containers again, and joins each successor to its predecessor, whose exit must still name it.
func (m *Manager) restore(lifetime context.Context, folders []*store.Folder) map[ids.Container]store.Start {
	for _, folder := range folders {
		m.containers.add(lifetime, folder.ID).folder = folder
	}
	starts := map[ids.Container]store.Start{}
	for _, folder := range folders {
		c := m.containers.byID[folder.ID]
		record, err := folder.Read()
		if err != nil {
			m.log.Warn("could not read a container's record", zap.Stringer("container", c.id), zap.Error(err))
		}
		if record.Start != nil {
			starts[c.id] = *record.Start
			m.restoreNetwork(c, record.Start.Network)
		}
		if record.EndedMs != 0 {
			c.endedAt = time.UnixMilli(record.EndedMs)
		}
		if id, err := ids.ParseContainer(record.After); err == nil && m.containers.byID[id] != nil {
			c.predecessor = m.containers.byID[id]
			c.predecessor.successor = c.id.String()
		}
	}
	return starts
}

// removeIdleSlots removes the folders and cgroups that were held for successors, and that no running container has.
func (m *Manager) removeIdleSlots(running []*keeper.Task, starts map[ids.Container]store.Start) error {
	slots, err := m.store.Slots()
	idle := map[string]bool{}
	for _, start := range starts {
		idle[start.Box] = true
	}
	for _, task := range running {
		delete(idle, starts[task.Folder.ID].Box)
		slots = slices.DeleteFunc(slots, func(slot string) bool { return slot == task.Folder.Slot })
	}
	m.goroutines.Go(func() {
		for box := range idle {
			confine.Remove(box)
		}
		for _, slot := range slots {
			if err := (&store.Folder{Slot: slot}).RemoveSlot(); err != nil {
				m.log.Warn("could not remove a slot's folder", zap.Error(err))
			}
		}
	})
	return err
}

// allowStarts lets containers start once those that the first sync has told to stop are gone. If the node was
// given up while it had no manager, the cluster has counted their room as free since it registered.
func (m *Manager) allowStarts(lifetime context.Context) {
	var stopping []*container
	for _, c := range m.containers.byID {
		if c.stopping {
			stopping = append(stopping, c)
		}
	}
	m.goroutines.Go(func() {
		for _, c := range stopping {
			select {
			case <-c.exited:
			case <-lifetime.Done():
				return
			}
		}
		close(m.mayStart)
	})
}
