package storage

import (
	"sync"
	"time"

	"github.com/weftrm/weft/services/internal/store/blobs"
)

const (
	// recentBytes is above two of NATS's blocks, so a reader that it cannot serve reads a block that is finished.
	recentBytes = 24 << 20
	recentLife  = 5 * time.Second
)

// recent has the output that this process wrote last, for the client that follows it. That spares a read, and more: NATS
// holds a block in memory for ten seconds if it is read while it is written, which for a flood is gigabytes.
type recent struct {
	mu    sync.Mutex
	data  map[blobs.Key][]byte
	order []blobs.Key
	bytes int
	idle  *time.Timer
}

func (r *recent) add(key blobs.Key, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle == nil {
		r.data, r.idle = map[blobs.Key][]byte{}, time.AfterFunc(recentLife, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.shrink(0)
		})
	}
	r.idle.Reset(recentLife)
	r.data[key], r.order, r.bytes = data, append(r.order, key), r.bytes+len(data)
	r.shrink(recentBytes)
}

func (r *recent) shrink(limit int) {
	for ; r.bytes > limit; r.order = r.order[1:] {
		r.bytes -= len(r.data[r.order[0]])
		delete(r.data, r.order[0])
	}
}

func (r *recent) get(key blobs.Key) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.data[key]
}
