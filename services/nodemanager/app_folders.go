package nodemanager

import (
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/shared/ids"
)

// The node learns which applications have ended from each sync, and the tracker asks for one when an application
// that has a folder here ends. checkAppsEvery makes up for a push that was lost, or a removal that failed.
const checkAppsEvery = time.Minute

// appsWithFolders leaves out those whose folders are being removed.
func (m *Manager) appsWithFolders() (names []string) {
	apps, err := m.store.Apps()
	if err != nil {
		m.log.Warn("could not list the folders of applications", zap.Error(err))
	}
	for _, app := range apps {
		if _, going := m.removingApps.Load(app); !going {
			names = append(names, app.String())
		}
	}
	return names
}

// removeAppFolders does not wait, since a folder may be large.
func (m *Manager) removeAppFolders(ended []string) {
	for _, name := range ended {
		app, err := ids.ParseApp(name)
		if err != nil {
			m.log.Warn("ignored the end of an application", zap.Error(err))
			continue
		}
		m.removingApps.Store(app, true)
		m.goroutines.Go(func() {
			defer m.removingApps.Delete(app)
			if err := m.store.RemoveAppDir(app); err != nil {
				m.log.Warn("could not remove an application's folder", zap.Stringer("application", app), zap.Error(err))
			}
		})
	}
}
