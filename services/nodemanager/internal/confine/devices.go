package confine

import (
	"errors"
	"fmt"
	"os"

	"github.com/weftrm/weft/shared/ids"
)

// Device is a character device, whatever the path of its file.
type Device struct{ Major, Minor uint32 }

// A denier is a fence that can keep its processes from opening devices.
type denier interface{ deny([]Device) error }

// GuardDevices turns [Box.Deny] on if it works for this device, and otherwise says why not. It must come before any box is made.
func (p *Pen) GuardDevices(sample Device) error {
	f, err := p.newFence(ids.Container{})
	if err != nil {
		return err
	}
	defer f.close()
	d, ok := f.(denier)
	switch {
	case !ok:
		return errors.New("that needs cgroups")
	case os.Geteuid() != 0:
		return errors.New("that needs a manager that runs as root")
	}
	err = d.deny([]Device{sample})
	p.guardsDevices = err == nil
	return err
}

// Deny keeps the processes of the box from opening some devices. It must come before [Box.Start] and [Box.Ref].
func (b *Box) Deny(devices []Device) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if d, ok := b.fence.(denier); ok && len(devices) > 0 && b.pen.guardsDevices {
		if err := d.deny(devices); err != nil {
			return fmt.Errorf("keep it from the GPUs of others: %w", err)
		}
	}
	return nil
}
