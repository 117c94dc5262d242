// Package files owns a node's copies of uploaded files. It downloads each once for many containers.
package files

import (
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/uplink"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// Cache keeps the files that were used last.
type Cache struct {
	dir   string
	limit int64
	link  *uplink.Link

	mu        sync.Mutex
	entries   map[key]*entry
	idle      list.List // of *entry: those that nobody is using, oldest first
	idleBytes int64
}

// key has the user, since knowing a hash must not be enough to read another's file.
type key struct {
	user   ids.User
	sha256 string
	size   int64
}

type entry struct {
	key
	users int           // guarded by Cache.mu
	idle  *list.Element // guarded by Cache.mu
	turn  chan struct{} // a lock on path, for which a wait can be given up
	path  string        // "" until it is downloaded and verified
}

// Open returns a cache in dir that keeps limit bytes besides the files in use. It empties dir, whose
// files were never synced.
func Open(dir string, limit int64, link *uplink.Link) (*Cache, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return &Cache{dir: dir, limit: limit, link: link, entries: map[key]*entry{}}, os.Mkdir(dir, 0o700)
}

// Install puts a copy of the user's file in dir, for a container of that user.
func (c *Cache) Install(ctx context.Context, id ids.Container, user ids.User, file launch.File, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(file.Name), 0o755); err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	target, err := root.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if file.Size > 0 {
		err = c.copyTo(ctx, target, id, key{user, file.SHA256, file.Size})
	}
	return errors.Join(err, target.Close())
}

func (c *Cache) copyTo(ctx context.Context, target *os.File, id ids.Container, k key) error {
	e := c.acquire(k)
	defer c.release(e)
	source, err := c.open(ctx, id, e)
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = io.Copy(target, source)
	return err
}

// open downloads the file if no container before this one has. Each tries in its own name, so that
// one that is stopped halfway fails no other.
func (c *Cache) open(ctx context.Context, id ids.Container, e *entry) (*os.File, error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// This fails too if a cleaner of temporary folders has been by.
	if file, err := os.Open(e.path); err == nil {
		return file, nil
	}
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.download(ctx, id, e.key, file), file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	e.path = file.Name()
	return os.Open(e.path)
}

func (c *Cache) download(ctx context.Context, id ids.Container, k key, to io.Writer) error {
	hash := sha256.New()
	to = io.MultiWriter(to, hash)
	for offset := int64(0); offset < k.size; offset += launch.ChunkSize {
		var reply weftv1.GetFileReply
		request := &weftv1.GetFileRequest{ContainerId: id.String(), Sha256: k.sha256, Offset: offset}
		if err := c.link.Call(ctx, "file-get", request, &reply); err != nil {
			return fmt.Errorf("download: %w", err)
		}
		if int64(len(reply.GetData())) != min(launch.ChunkSize, k.size-offset) {
			return fmt.Errorf("the stored content does not have the stated size of %d bytes; upload it again", k.size)
		}
		if _, err := to.Write(reply.GetData()); err != nil {
			return err
		}
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != k.sha256 {
		return fmt.Errorf("the stored content has the SHA-256 %s, not %s; upload it again", got, k.sha256)
	}
	return nil
}

func (c *Cache) acquire(k key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k, turn: make(chan struct{}, 1)}
		c.entries[k] = e
	} else if e.users == 0 {
		c.idle.Remove(e.idle)
		c.idleBytes -= e.size
	}
	e.users++
	return e
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	if e.path == "" {
		delete(c.entries, e.key)
		return
	}
	e.idle = c.idle.PushBack(e)
	c.idleBytes += e.size
	// The newest stays however large it is, or each task of a batch would download it again.
	for c.idleBytes > c.limit && c.idle.Len() > 1 {
		oldest, _ := c.idle.Remove(c.idle.Front()).(*entry)
		c.idleBytes -= oldest.size
		delete(c.entries, oldest.key)
		_ = os.Remove(oldest.path) // the next manager empties the folder anyway
	}
}
