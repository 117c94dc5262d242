// Package files owns what a container finds in its folder, and the node's copies of uploads, each of which is
// downloaded once for many containers. A container gets copies of its own, so it can neither harm the cache nor miss it.
package files

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/transfer"
)

// minCost is what the smallest entry counts as, which bounds their number.
const minCost = 64 << 10

// Cache keeps the files that were used last.
type Cache struct {
	dir   string
	limit int64
	link  *rpc.Conn
	route *transfer.Route

	mu      sync.Mutex
	entries map[key]*entry
	idle    list.List // of *entry: those that nobody is using, oldest first
	bytes   int64     // the cost of all entries
}

// key has the user, since knowing a hash must not be enough to read another's file.
type key struct {
	user    ids.User
	sha256  string
	size    int64
	archive bool // it is kept as a plain tar
}

type entry struct {
	key
	users int           // guarded by Cache.mu
	idle  *list.Element // guarded by Cache.mu
	cost  int64         // guarded by Cache.mu

	lock    chan struct{} // guards the rest; a channel, so that a wait for it can be given up
	path    string        // "" until it is downloaded and verified
	refusal error         // why this archive can never be unpacked
}

// Open returns a cache in dir that keeps limit bytes, or more while more are in use. It empties dir, whose
// files were never synced.
func Open(dir string, limit int64, link *rpc.Conn, route *transfer.Route) (*Cache, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return &Cache{dir: dir, limit: limit, link: link, route: route, entries: map[key]*entry{}}, os.Mkdir(dir, 0o700)
}

// open downloads the file if no container before this one has. Each tries in its own name, so that
// one that is stopped halfway fails no other.
func (c *Cache) open(ctx context.Context, id ids.Container, e *entry) (*os.File, error) {
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e.refusal != nil {
		return nil, e.refusal
	}
	// It is missing too if a cleaner of temporary folders has been by.
	if file, err := os.Open(e.path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	file, size, err := c.fill(ctx, id, e)
	c.charge(e, size)
	if err != nil {
		e.path = ""
		return nil, err
	}
	e.path = file.Name()
	return file, nil
}

func (c *Cache) fill(ctx context.Context, id ids.Container, e *entry) (*os.File, int64, error) {
	packed, size, err := c.create(e, func(to io.Writer) error { return c.download(ctx, id, e.key, to) })
	if err != nil || !e.archive {
		return packed, size, err
	}
	defer packed.Close()
	if err := os.Remove(packed.Name()); err != nil {
		return nil, 0, err
	}
	return c.create(e, func(to io.Writer) error {
		err := archive.DefaultLimits.Flatten(ctx, archive.Packed(packed, size), to)
		if _, disk := errors.AsType[*fs.PathError](err); !disk && ctx.Err() == nil {
			e.refusal = err
		}
		return err
	})
}

// create returns a new file for an entry, ready to be read, and its size.
func (c *Cache) create(e *entry, write func(io.Writer) error) (*os.File, int64, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, 0, err
	}
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return nil, 0, err
	}
	to := &chargingWriter{cache: c, entry: e, file: file}
	err = write(to)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, to.size, nil
}

// chargingWriter makes room as bytes arrive, so that a size that is merely claimed pushes nothing out.
type chargingWriter struct {
	cache *Cache
	entry *entry
	file  *os.File
	size  int64
}

func (w *chargingWriter) Write(p []byte) (int, error) {
	w.size += int64(len(p))
	w.cache.charge(w.entry, w.size)
	return w.file.Write(p)
}

func (c *Cache) download(ctx context.Context, id ids.Container, k key, to io.Writer) error {
	err := c.route.Download(ctx, launch.File{SHA256: k.sha256, Size: k.size}, to, func(ctx context.Context, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
		var reply weftv1.GetFileReply
		if err := c.link.Call(ctx, "file-get", &weftv1.GetFileRequest{ContainerId: id.String(), Sha256: k.sha256, Offset: offset, Direct: direct}, &reply); err != nil {
			return nil, nil, fmt.Errorf("download: %w", err)
		}
		return reply.GetData(), reply.GetSigned(), nil
	})
	if errors.Is(err, transfer.ErrDamaged) {
		return fmt.Errorf("%w; remove it with `weft files rm`, and upload it again", err)
	}
	return err
}

func (c *Cache) acquire(k key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k, lock: make(chan struct{}, 1)}
		c.entries[k] = e
	} else if e.users == 0 {
		c.idle.Remove(e.idle)
	}
	e.users++
	return e
}

// charge sets what an entry in use counts as, and makes room for it.
func (c *Cache) charge(e *entry, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size = max(size, minCost)
	c.bytes += size - e.cost
	e.cost = size
	c.evict(0)
}

// release ends a container's use of its entries. They stay however large they are, until others need the
// room, or each task of a batch would download them again.
func (c *Cache) release(entries map[key]*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle.Len()
	for _, e := range entries {
		e.users--
		if e.users > 0 {
			continue
		}
		if e.path == "" && e.refusal == nil {
			c.drop(e)
		} else {
			e.idle = c.idle.PushBack(e)
		}
	}
	if spared := c.idle.Len() - idle; spared > 0 {
		c.evict(spared)
	}
}

// evict drops the oldest idle entries, but for the newest spared.
func (c *Cache) evict(spared int) {
	for c.bytes > c.limit && c.idle.Len() > spared {
		oldest, _ := c.idle.Remove(c.idle.Front()).(*entry)
		c.drop(oldest)
	}
}

func (c *Cache) drop(e *entry) {
	c.bytes -= e.cost
	delete(c.entries, e.key)
	_ = os.Remove(e.path) // the next manager empties the folder anyway
}
