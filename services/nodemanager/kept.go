package nodemanager

import (
	"context"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/weftrm/weft/shared/ids"
)

// keptDivisor is the share of the node's disk past which what it keeps for one user bars that user's further tasks.
// Nothing is deleted, and so without that a long batch with no room in the cluster would fill the disk for everyone.
const keptDivisor = 10

// keptBytes is the size of the folders that the node keeps because the cluster refused what is in them.
type keptBytes struct {
	mu     sync.Mutex
	byUser map[ids.User]int64
}

func (k *keptBytes) add(user ids.User, bytes int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byUser == nil {
		k.byUser = map[ids.User]int64{}
	}
	if k.byUser[user] += bytes; k.byUser[user] == 0 {
		delete(k.byUser, user)
	}
}

// check refuses a user for whom the node keeps too much already.
func (k *keptBytes) check(ctx context.Context, user ids.User, dir string) error {
	k.mu.Lock()
	kept := uint64(k.byUser[user])
	k.mu.Unlock()
	if kept == 0 {
		return nil
	}
	if usage, err := disk.UsageWithContext(ctx, dir); err == nil && kept > usage.Total/keptDivisor {
		return fmt.Errorf("its node still keeps %s of earlier tasks of %s, whose results or output the cluster has no room for; free some, or give them up, with `weft files rm`",
			humanize.IBytes(kept), user)
	}
	return nil
}
