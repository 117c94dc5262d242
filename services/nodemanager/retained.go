package nodemanager

import (
	"context"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/weftrm/weft/shared/ids"
)

// retainedDivisor is the share of the node's disk that it may retain for one user. Past that, the user's tasks are refused.
// Nothing is deleted, and so without that a long batch with no room in the cluster would fill the disk for everyone.
const retainedDivisor = 10

// retainedBytes is the size of the folders that the node keeps because the cluster refused what is in them.
type retainedBytes struct {
	mu     sync.Mutex
	byUser map[ids.User]int64
}

func (k *retainedBytes) add(user ids.User, bytes int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byUser == nil {
		k.byUser = map[ids.User]int64{}
	}
	k.byUser[user] += bytes
	if k.byUser[user] == 0 {
		delete(k.byUser, user)
	}
}

func (k *retainedBytes) total() (bytes int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, n := range k.byUser {
		bytes += n
	}
	return bytes
}

// check refuses a user for whom the node keeps too much already.
func (k *retainedBytes) check(ctx context.Context, user ids.User, dir string) error {
	k.mu.Lock()
	kept := uint64(k.byUser[user])
	k.mu.Unlock()
	if kept == 0 {
		return nil
	}
	if usage, err := disk.UsageWithContext(ctx, dir); err == nil && kept > usage.Total/retainedDivisor {
		return fmt.Errorf("its node still keeps %s of earlier tasks of %s, whose results or output the cluster has no room for; free some, or give them up, with `weft files rm`",
			humanize.IBytes(kept), user)
	}
	return nil
}
