// Package files owns what a container finds in its folder, and the node's copies of uploads and sources, each of which is
// fetched once for many containers. A container gets copies of its own, or hard links to files that it cannot change, so it
// can neither harm the cache nor miss it.
package files

import (
	"container/list"
	"context"
	"os"
	"sync"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/services/nodemanager/internal/hdfs"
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
	hdfs  *hdfs.Client

	mu      sync.Mutex
	entries map[key]*entry
	idle    list.List // of *entry: those that nobody is using, oldest first
	bytes   int64     // the cost of all entries
	dropped []string  // paths to remove once mu is free
}

// key has the user, since knowing a hash or a URL must not be enough to read another's file.
type key struct {
	user    ids.User
	file    launch.File // only the fields that bear on what is kept
	version string      // of a source
	linked  bool        // containers get hard links to it, so an archive is kept unpacked, and not as a plain tar
}

// content is where an entry is on disk.
type content struct {
	path    string   // "" until it is fetched and verified
	members []member // of an archive that is kept unpacked
}

type entry struct {
	key
	users int           // guarded by Cache.mu
	idle  *list.Element // guarded by Cache.mu
	cost  int64         // guarded by Cache.mu

	lock chan struct{} // guards the rest; a channel, so that a wait for it can be given up
	content
	refusal  error // why this archive can never be unpacked
	failure  error // of the last fetch of a source
	failedAt time.Time
}

// Open returns a cache in dir that keeps limit bytes, or more while more are in use. It empties dir, whose
// files were never synced.
func Open(dir string, limit int64, link *rpc.Conn, route *transfer.Route, hdfs *hdfs.Client) (*Cache, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return &Cache{dir: dir, limit: limit, link: link, route: route, hdfs: hdfs, entries: map[key]*entry{}}, os.Mkdir(dir, 0o700)
}

// get fetches the input if no container before this one has. Each tries in its own name, so that
// one that is stopped halfway fails no other.
func (c *Cache) get(ctx context.Context, id ids.Container, in input) (content, error) {
	e, asked := in.entry, time.Now()
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return content{}, ctx.Err()
	}
	switch {
	case e.refusal != nil:
		return content{}, e.refusal
	case e.intact():
		return e.content, nil
	case e.failedAt.After(asked): // or the last in the queue would wait out a silent DataNode once for each before it
		return content{}, e.failure
	}
	_ = os.RemoveAll(e.path) // the next manager empties the folder anyway
	e.content = content{}
	err := c.fill(ctx, id, in)
	if err != nil {
		c.charge(e, 0)
	}
	if err != nil && in.source != nil && ctx.Err() == nil {
		e.failure, e.failedAt = err, time.Now()
	}
	return e.content, err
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
	defer c.unlock()
	size = max(size, minCost)
	c.bytes += size - e.cost
	e.cost = size
	c.evict(0)
}

// release ends a container's use of its entries. They stay however large they are, until others need the
// room, or each task of a batch would download them again.
func (c *Cache) release(entries map[key]*entry) {
	c.mu.Lock()
	defer c.unlock()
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
	c.dropped = append(c.dropped, e.path)
}

// unlock frees mu, and only then removes what was dropped, which for a large tree takes long.
func (c *Cache) unlock() {
	dropped := c.dropped
	c.dropped = nil
	c.mu.Unlock()
	for _, path := range dropped {
		_ = os.RemoveAll(path) // the next manager empties the folder anyway
	}
}
