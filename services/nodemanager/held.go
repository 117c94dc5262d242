package nodemanager

import (
	"context"

	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// heldSet is the containers that the node has had an order for, and whose end is not acknowledged.
type heldSet struct {
	containers map[ids.Container]*container
	digest     digest.Sum
}

func newHeldSet() heldSet { return heldSet{containers: map[ids.Container]*container{}} }

func (h *heldSet) add(life context.Context, id ids.Container) *container {
	c := &container{id: id, resized: make(chan resource.Size, 1), gone: make(chan struct{}), acknowledged: make(chan struct{})}
	c.wanted, c.cancel = context.WithCancelCause(life)
	h.containers[id] = c
	h.digest += c.digest()
	return c
}

// stop carries out an order to stop.
func (h *heldSet) stop(c *container) {
	h.digest -= c.digest()
	c.stopping = true
	h.digest += c.digest()
	c.cancel(errOrdered)
}

// resize carries out an order to resize.
func (c *container) resize(size resource.Size) {
	select {
	case <-c.resized:
	default:
	}
	c.resized <- size
}

// busy reports whether any container has not ended.
func (h *heldSet) busy() bool {
	for _, c := range h.containers {
		select {
		case <-c.gone:
		default:
			return true
		}
	}
	return false
}

// stopAll stops every container with no order, and waits until their processes are gone or ctx ends.
func (h *heldSet) stopAll(ctx context.Context, cause error) error {
	for _, c := range h.containers {
		c.cancel(cause)
	}
	for _, c := range h.containers {
		select {
		case <-c.gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (h *heldSet) release(containers []*container) {
	for _, c := range containers {
		h.digest -= c.digest()
		delete(h.containers, c.id)
		c.cancel(nil) // which frees its context
	}
}

func (h *heldSet) list() (running, stopping []string) {
	for id, c := range h.containers {
		if c.stopping {
			stopping = append(stopping, id.String())
		} else {
			running = append(running, id.String())
		}
	}
	return running, stopping
}

func (c *container) digest() (sum digest.Sum) {
	sum.Add(c.id, c.stopping)
	return sum
}
