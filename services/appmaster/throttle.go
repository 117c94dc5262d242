package appmaster

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weftrm/weft/shared/ids"
)

// maxInFlightBytes is how much of one master's commands may be on their way to the scheduler. A larger one goes alone.
const maxInFlightBytes = 64 << 10

// throttle keeps a flood out of the command stream, where every other caller would wait behind it.
// The zero value is ready.
type throttle struct {
	mu      sync.Mutex
	windows map[ids.Attempt]*window
}

type window struct {
	room  *semaphore.Weighted
	users int
}

// do calls submit when the master's earlier commands leave room for one of this size.
func (t *throttle) do(ctx context.Context, id ids.Attempt, size int, submit func() error) error {
	w := t.acquire(id)
	defer t.release(id, w)
	weight := int64(min(size, maxInFlightBytes))
	if err := w.room.Acquire(ctx, weight); err != nil {
		return err
	}
	defer w.room.Release(weight)
	return submit()
}

func (t *throttle) acquire(id ids.Attempt) *window {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.windows == nil {
		t.windows = map[ids.Attempt]*window{}
	}
	w := t.windows[id]
	if w == nil {
		w = &window{room: semaphore.NewWeighted(maxInFlightBytes)}
		t.windows[id] = w
	}
	w.users++
	return w
}

func (t *throttle) release(id ids.Attempt, w *window) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.users--
	if w.users == 0 {
		delete(t.windows, id)
	}
}
