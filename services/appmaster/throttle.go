package appmaster

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weftrm/weft/shared/ids"
)

// turnBytes is how much of one master's commands may be on their way to the scheduler. A larger one goes alone.
const turnBytes = 64 << 10

// turns keeps a flood out of the command stream, where every other caller would wait behind it.
// The zero value is ready.
type turns struct {
	mu    sync.Mutex
	lines map[ids.Attempt]*line
}

type line struct {
	room    *semaphore.Weighted
	members int
}

// take calls submit when the master's earlier commands leave room for one of this size.
func (t *turns) take(ctx context.Context, id ids.Attempt, size int, submit func() error) error {
	l := t.join(id)
	defer t.leave(id, l)
	weight := int64(min(size, turnBytes))
	if err := l.room.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.room.Release(weight)
	return submit()
}

func (t *turns) join(id ids.Attempt) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[ids.Attempt]*line{}
	}
	l := t.lines[id]
	if l == nil {
		l = &line{room: semaphore.NewWeighted(turnBytes)}
		t.lines[id] = l
	}
	l.members++
	return l
}

func (t *turns) leave(id ids.Attempt, l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.members--; l.members == 0 {
		delete(t.lines, id)
	}
}
