package confine

import (
	"fmt"

	"github.com/weftrm/weft/shared/ids"
)

// A lender is a fence beneath which another program can make cgroups. It gives way to the fence that it returns, and is closed if it fails.
type lender interface {
	lend() (_ fence, path string, _ error)
}

// NewParent makes a box in which nothing is started, and returns its path from the root of the cgroups. It holds the processes that
// Docker puts beneath that path. Under the watcher there is no such box, and it returns nil.
func (p *Pen) NewParent(id ids.Container, l Limits) (b *Box, path string, err error) {
	f, err := p.newFence(id)
	if err != nil {
		return nil, "", fmt.Errorf("make its cgroup: %w", err)
	}
	own, ok := f.(lender)
	if !ok {
		f.close()
		return nil, "", nil
	}
	if f, path, err = own.lend(); err != nil {
		return nil, "", fmt.Errorf("make its cgroup: %w", err)
	}
	b, err = p.newBox(f, l)
	return b, path, err
}
