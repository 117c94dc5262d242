package nodemanager

import (
	"context"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/keeper"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// recoverContainers holds those that earlier managers left, so that none is run again. It takes back
// those that a keeper still has, and finalizes the rest.
func (m *Manager) recoverContainers(lifetime context.Context, running []*keeper.Task) error {
	rebooted, err := m.store.Rebooted()
	if err != nil {
		return err
	}
	folders, err := m.store.Folders()
	if err != nil {
		return err
	}
	for _, task := range running {
		c, start := m.restore(lifetime, task.Folder)
		m.launcher.gpus.Restore(c.id, start.GPUIDs)
		m.goroutines.Go(func() { m.supervise(lifetime, c, task, start) })
	}
	var over []*store.Folder
	for _, folder := range folders {
		switch record, err := folder.Read(); {
		case m.containers.byID[folder.ID] != nil:
		case err != nil || rebooted || record != store.Record{}:
			over = append(over, folder)
		default: // it never reached a keeper, so the tracker may order it again; or it is over, and half removed
			if folder.Remove() != nil {
				over = append(over, folder)
			}
		}
	}
	cause := keeper.ErrDied
	if rebooted {
		cause = errRebooted
		if err := keeper.MarkLostByReboot(over, cause); err != nil {
			return err
		}
	}
	for i, exit := range keeper.CollectExits(over, cause) {
		c, start := m.restore(lifetime, over[i])
		m.goroutines.Go(func() { m.finalize(lifetime, c, start, exit, m.shipOutput(c, start)) })
	}
	if len(running)+len(over) > 0 {
		m.log.Info("took back the last manager's containers", zap.Int("running", len(running)), zap.Int("ended", len(over)))
	}
	if rebooted {
		return m.store.RecordBoot()
	}
	return nil
}

func (m *Manager) restore(lifetime context.Context, folder *store.Folder) (c *container, start store.Start) {
	c = m.containers.add(lifetime, folder.ID)
	c.folder = folder
	record, err := folder.Read()
	if err != nil {
		m.log.Warn("could not read a container's record", zap.Stringer("container", c.id), zap.Error(err))
	}
	if record.Start != nil {
		start = *record.Start
	}
	return c, start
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
