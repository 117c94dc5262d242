package devices

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/shared/ids"
)

// Pool knows which container has each GPU. Several goroutines may use it at once.
type Pool struct {
	all       []GPU
	guarded   []confine.Device // the files that a container may open only if they are its own
	unguarded error            // why there are GPUs, and no such files

	mu    sync.Mutex
	held  map[ids.Container][]ID
	freed chan struct{} // closed and replaced whenever a GPU comes back
}

func newPool(gpus []GPU) *Pool {
	return &Pool{all: gpus, held: map[ids.Container][]ID{}, freed: make(chan struct{})}
}

// IDs returns all its GPUs, free or not.
func (p *Pool) IDs() (gpus []ID) {
	for _, gpu := range p.all {
		gpus = append(gpus, gpu.ID)
	}
	return gpus
}

// Unguarded says why [Pool.Denied] is empty although there are GPUs, if it is.
func (p *Pool) Unguarded() error { return p.unguarded }

// Sample returns one of the files that containers are denied, with which to try whether that works, or nil.
func (p *Pool) Sample() *confine.Device {
	if len(p.guarded) == 0 {
		return nil
	}
	return &p.guarded[0]
}

// Denied returns the device files that a container with these GPUs must not open. On a machine with no GPU there is none.
func (p *Pool) Denied(own []ID) []confine.Device {
	if len(p.guarded) == 0 {
		return nil
	}
	denied := map[confine.Device]bool{}
	var allowed []confine.Device
	deny := func(files []confine.Device) {
		for _, file := range files {
			denied[file] = true
		}
	}
	deny(p.guarded)
	for _, gpu := range p.all {
		if slices.Contains(own, gpu.ID) {
			deny(gpu.cardCaps) // it can open the card, on which more MIG devices may yet be made
			allowed = append(allowed, gpu.files...)
		}
	}
	for _, file := range allowed {
		delete(denied, file)
	}
	return slices.Collect(maps.Keys(denied))
}

// Acquire assigns count GPUs, and waits until that many are free. The scheduler may grant them before the
// processes of an opportunistic container that has them are gone.
func (p *Pool) Acquire(ctx context.Context, id ids.Container, count int) ([]ID, error) {
	if count == 0 {
		return nil, nil
	}
	if count > len(p.all) {
		return nil, fmt.Errorf("it needs %d GPUs, and the node has only %d; lower the node's capacity", count, len(p.all))
	}
	for {
		gpus, freed := p.try(id, count)
		if freed == nil {
			return gpus, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Pool) try(id ids.Container, count int) (gpus []ID, freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := slices.Concat(slices.Collect(maps.Values(p.held))...)
	for _, gpu := range p.all {
		if len(gpus) < count && !slices.ContainsFunc(held, gpu.matches) {
			gpus = append(gpus, gpu.ID)
		}
	}
	if len(gpus) < count {
		return nil, p.freed
	}
	p.held[id] = gpus
	return gpus, nil
}

// matches reports whether an id could mean this GPU. An earlier manager may have known only indexes, or known more than this one.
func (g GPU) matches(id ID) bool {
	if g.index == "" && g.ID.isIndex() != id.isIndex() {
		return true
	}
	return id == g.ID || id == g.index
}

// Restore notes the GPUs that an earlier manager assigned. It must come before any Acquire.
func (p *Pool) Restore(id ids.Container, gpus []ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(gpus) > 0 {
		p.held[id] = gpus
	}
}

// Release takes back the GPUs of a container that has no processes left, if it had any.
func (p *Pool) Release(id ids.Container) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, had := p.held[id]; had {
		delete(p.held, id)
		close(p.freed)
		p.freed = make(chan struct{})
	}
}
