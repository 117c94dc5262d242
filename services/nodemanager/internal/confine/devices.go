package confine

import (
	"errors"
	"fmt"
	"os"

	"github.com/weftrm/weft/shared/ids"
)

// Device is a character device, whatever the path of its file.
type Device struct{ Major, Minor uint32 }

// A deviceFilter is a backend that can keep its processes from opening devices.
type deviceFilter interface{ deny([]Device) error }

// GuardDevices turns [Group.Deny] on if it works for this device, and otherwise says why not. It must come before any group is made.
func (m *Manager) GuardDevices(sample Device) error {
	b, err := m.newBackend(ids.Container{})
	if err != nil {
		return err
	}
	defer b.close()
	d, ok := b.(deviceFilter)
	switch {
	case !ok:
		return errors.New("that needs cgroups")
	case os.Geteuid() != 0:
		return errors.New("that needs a manager that runs as root")
	}
	err = d.deny([]Device{sample})
	m.guardsDevices = err == nil
	return err
}

// Deny keeps the processes of the group from opening some devices. It must come before [Group.Start] and [Group.Ref].
func (g *Group) Deny(devices []Device) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if d, ok := g.backend.(deviceFilter); ok && len(devices) > 0 && g.manager.guardsDevices {
		if err := d.deny(devices); err != nil {
			return fmt.Errorf("keep it from the GPUs of others: %w", err)
		}
	}
	return nil
}
