package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/archive"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

const inputsAtOnce = 4

// resultLimits let through whatever a node may have packed.
var resultLimits = archive.Limits{Bytes: 1 << 40, Entries: 1 << 20, Names: 256 << 20}

// installInputs puts the results of other tasks, which the cluster lists, in a folder of the target.
func (c *Cache) installInputs(ctx context.Context, to Target, folder string) error {
	if err := to.Account.Do(func() error { return inFolder(to.Dir, folder, nil) }); err != nil {
		return err
	}
	for page := new(int32); page != nil; {
		var reply weftv1.GetFileReply
		if err := c.link.Call(ctx, "file-get", &weftv1.GetFileRequest{ContainerId: to.Container.String(), InputsPage: page}, &reply); err != nil {
			return fmt.Errorf("list its inputs: %w", err)
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(inputsAtOnce)
		for _, in := range reply.GetInputs() {
			group.Go(func() error {
				if err := c.installInput(ctx, to, path.Join(folder, in.GetFolder()), in); err != nil {
					return fmt.Errorf("the results of %s, which are its input: %w", in.GetContainerId(), err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		page = reply.NextInputsPage
	}
	return nil
}

// resultsKey is that of packed results. They are unpacked for each container, since most are read only once.
func resultsKey(user ids.User, hash string, size int64) key {
	return key{user: user, file: launch.File{SHA256: hash, Size: size}}
}

func (c *Cache) installInput(ctx context.Context, to Target, folder string, in *weftv1.Input) error {
	if in.GetSize() == 0 {
		return to.Account.Do(func() error { return inFolder(to.Dir, folder, nil) })
	}
	k := resultsKey(to.User, in.GetSha256(), in.GetSize())
	e := c.acquire(k)
	defer c.release(map[key]*entry{k: e})
	kept, err := c.get(ctx, to.Container, input{entry: e, resultsOf: in.GetContainerId()})
	if err != nil {
		return err
	}
	packed, err := os.Open(kept.path)
	if err != nil {
		return err
	}
	defer packed.Close()
	entries := archive.Packed(packed, in.GetSize())
	entries.Exclusive = true
	return to.Account.Do(func() error {
		return inFolder(to.Dir, folder, func(root *os.Root) error { return resultLimits.Unpack(ctx, entries, root) })
	})
}

// Copy is a container's packed results on their way into the cache, where a task that has them as inputs will find them.
// It is only a saving, so it gives up in silence. Its methods may be called on none.
type Copy struct {
	cache *Cache
	file  *os.File
	size  int64
}

// NewCopy returns nil if the cache's folder cannot be written.
func (c *Cache) NewCopy() *Copy {
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return nil
	}
	return &Copy{cache: c, file: file}
}

// Write never fails. It stops at half of the cache, so that one result does not push out everything else.
func (w *Copy) Write(p []byte) (int, error) {
	if w != nil && w.size+int64(len(p)) <= w.cache.limit/2 {
		n, _ := w.file.WriteAt(p, w.size) // Keep finds what is missing
		w.size += int64(n)
	}
	return len(p), nil
}

// Keep ends a copy. The cache takes it if it has just the bytes that the cluster has stored under a hash, which may be empty.
func (w *Copy) Keep(user ids.User, hash string, size int64) {
	if w == nil {
		return
	}
	whole := hash != "" && size == w.size
	if whole {
		sum := sha256.New()
		_, err := io.Copy(sum, w.file)
		whole = err == nil && hex.EncodeToString(sum.Sum(nil)) == hash
	}
	if err := errors.Join(w.file.Chmod(0o444), w.file.Close()); err != nil || !whole || !w.cache.adopt(resultsKey(user, hash, size), w.file.Name()) {
		_ = os.Remove(w.file.Name()) // the next manager empties the folder anyway
	}
}

// adopt makes a file an entry's content, unless that has some or is being fetched.
func (c *Cache) adopt(k key, path string) (adopted bool) {
	e := c.acquire(k)
	defer c.release(map[key]*entry{k: e})
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	default:
		return false
	}
	if e.path != "" {
		return false
	}
	e.path = path
	c.charge(e, k.file.Size)
	return true
}
