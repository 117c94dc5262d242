package clientapi

import (
	"context"
	"slices"
	"sync"

	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
)

// cachedChunks take 16 MiB, and are enough for 16 batches that work through their lists at once.
const cachedChunks = 32

// chunkCache has the chunks of task files that were last read. A master wants a small part of two at each step, and
// the store can read only whole ones. The zero value is ready.
type chunkCache struct {
	mu     sync.Mutex
	chunks []cachedChunk // the latest last
}

type cachedChunk struct {
	of     storage.Object
	offset int64
	data   []byte
}

func (c *chunkCache) read(ctx context.Context, store *storage.Store, o storage.Object, offset int64) (data []byte, err error) {
	c.mu.Lock()
	if i := slices.IndexFunc(c.chunks, func(chunk cachedChunk) bool { return chunk.of == o && chunk.offset == offset }); i >= 0 {
		data = c.chunks[i].data
	}
	c.mu.Unlock()
	if data == nil {
		if data, _, err = store.ReadChunk(ctx, o, offset, false); err != nil || len(data) == 0 {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.chunks = slices.DeleteFunc(c.chunks, func(chunk cachedChunk) bool { return chunk.of == o && chunk.offset == offset })
	c.chunks = append(slices.Delete(c.chunks, 0, max(len(c.chunks)+1-cachedChunks, 0)), cachedChunk{o, offset, data})
	return data, nil
}

// uploadReader reads an upload through a function that returns the chunk at an offset, or nothing if there is none.
type uploadReader func(offset int64) ([]byte, error)

func (chunkAt uploadReader) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		at := offset + int64(n)
		within := at % launch.ChunkSize
		chunk, err := chunkAt(at - within)
		if err != nil {
			return n, err
		} else if within >= int64(len(chunk)) {
			return n, apierr.New(apierr.NotFound, "", "its bytes at offset %d are no longer stored, or were damaged", at)
		}
		n += copy(p[n:], chunk[within:])
	}
	return n, nil
}
