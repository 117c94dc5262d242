package confine

import (
	"fmt"

	"github.com/weftrm/weft/shared/ids"
)

// A parentBackend is a backend beneath which another program can make cgroups.
// The backend that asParent returns replaces it. If that fails, it is closed.
type parentBackend interface {
	asParent() (_ backend, path string, _ error)
}

// NewParent makes a group in which nothing is started, and returns its path from the root of the cgroups. It holds the processes that
// Docker puts beneath that path. Under the watcher there is no such group, and it returns nil.
func (m *Manager) NewParent(id ids.Container, l Limits) (g *Group, path string, err error) {
	b, err := m.newBackend(id)
	if err != nil {
		return nil, "", fmt.Errorf("make its cgroup: %w", err)
	}
	own, ok := b.(parentBackend)
	if !ok {
		b.close()
		return nil, "", nil
	}
	if b, path, err = own.asParent(); err != nil {
		return nil, "", fmt.Errorf("make its cgroup: %w", err)
	}
	g, err = m.newGroup(b, l)
	return g, path, err
}
