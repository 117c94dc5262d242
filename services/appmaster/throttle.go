package appmaster

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxInFlightBytes is how much of the commands of one master, or of one user's hosted masters, may be on their way
// to the scheduler. A larger one goes alone.
const maxInFlightBytes = 64 << 10

// throttle keeps a flood out of the command stream, where every other caller would wait behind it.
// The zero value is ready.
type throttle[Sender comparable] struct {
	mu      sync.Mutex
	windows map[Sender]*window
}

type window struct {
	room  *semaphore.Weighted
	users int
}

// do calls submit when the sender's earlier commands leave room for one of this size.
func (t *throttle[Sender]) do(ctx context.Context, id Sender, size int, submit func() error) error {
	w := t.acquire(id)
	defer t.release(id, w)
	weight := int64(min(size, maxInFlightBytes))
	if err := w.room.Acquire(ctx, weight); err != nil {
		return err
	}
	defer w.room.Release(weight)
	return submit()
}

func (t *throttle[Sender]) acquire(id Sender) *window {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.windows == nil {
		t.windows = map[Sender]*window{}
	}
	w := t.windows[id]
	if w == nil {
		w = &window{room: semaphore.NewWeighted(maxInFlightBytes)}
		t.windows[id] = w
	}
	w.users++
	return w
}

func (t *throttle[Sender]) release(id Sender, w *window) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.users--
	if w.users == 0 {
		delete(t.windows, id)
	}
}
