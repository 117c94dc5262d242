package nodemanager

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/status"
)

// recoverContainers holds those that the last manager left, so that none is run again. It returns
// when their processes are gone: if the node was given up meanwhile, registering offers their room anew.
func (m *Manager) recoverContainers(life context.Context) error {
	folders, err := m.store.Folders()
	if err != nil {
		return err
	}
	var (
		exits   = make([]store.Exit, len(folders))
		leaders []proc.Identity
		dirs    []string
	)
	for i, folder := range folders {
		record, err := folder.Read()
		if err != nil {
			return err
		}
		if record.Exit != nil {
			exits[i] = *record.Exit
			continue
		}
		exits[i] = store.Exit{Status: status.ExitAborted, Diagnostics: errManagerDied.Error()}
		leaders, dirs = append(leaders, record.Process), append(dirs, folder.Work())
	}
	if len(dirs) > 0 {
		m.log.Warn("the last node manager left containers behind; stopping them", zap.Int("containers", len(dirs)))
		groups, err := proc.Orphans(leaders, dirVariable, dirs)
		if err != nil {
			return err
		}
		var wg sync.WaitGroup
		for _, group := range groups {
			wg.Go(func() { group.Stop(m.cfg.Node.KillGrace) })
		}
		wg.Wait()
	}
	for i, folder := range folders {
		c := m.held.add(life, folder.ID)
		c.folder = folder
		m.lives.Go(func() { m.bury(life, c, exits[i]) })
	}
	return nil
}
