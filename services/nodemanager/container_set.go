package nodemanager

import (
	"context"

	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// containerSet is the containers that the node has had an order for, and whose exit is not acknowledged.
type containerSet struct {
	byID   map[ids.Container]*container
	digest digest.Sum
}

func newContainerSet() containerSet { return containerSet{byID: map[ids.Container]*container{}} }

func (s *containerSet) add(lifetime context.Context, id ids.Container) *container {
	c := &container{id: id, resized: make(chan resource.Size, 1), exited: make(chan struct{}), acknowledged: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(lifetime)
	s.byID[id] = c
	s.digest += c.digest()
	return c
}

// stop carries out an order to stop.
func (s *containerSet) stop(c *container) {
	s.digest -= c.digest()
	c.stopping = true
	s.digest += c.digest()
	c.cancel(errOrdered)
}

// resize carries out an order to resize.
func (c *container) resize(size resource.Size) {
	c.everResized.Store(true)
	select {
	case <-c.resized:
	default:
	}
	c.resized <- size
}

// busy reports whether any container has not ended.
func (s *containerSet) busy() bool {
	for _, c := range s.byID {
		if !isClosed(c.exited) {
			return true
		}
	}
	return false
}

// stopAll stops every container, though no order says so, and waits until their processes are gone or ctx ends.
func (s *containerSet) stopAll(ctx context.Context, cause error) error {
	for _, c := range s.byID {
		c.cancel(cause)
	}
	for _, c := range s.byID {
		select {
		case <-c.exited:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *containerSet) release(containers []*container) {
	for _, c := range containers {
		s.digest -= c.digest()
		delete(s.byID, c.id)
		c.cancel(nil) // which frees its context
	}
}

func (s *containerSet) list() (running, stopping []string) {
	for id, c := range s.byID {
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

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
