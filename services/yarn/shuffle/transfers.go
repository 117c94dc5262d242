package shuffle

import "sync"

// maxTransfers bounds the replies that are sent at once, of which one account can have half.
const maxTransfers = 512

// transfers counts the replies that are being sent. An account has no more than it leaves free, so that its
// reducers, however many and however slow, do not keep out those of others.
type transfers struct {
	mu    sync.Mutex
	total int
	byUID map[uint32]int
}

// begin reports whether the account may have one more.
func (t *transfers) begin(uid uint32) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byUID[uid] >= maxTransfers-t.total {
		return false
	}
	if t.byUID == nil {
		t.byUID = map[uint32]int{}
	}
	t.total++
	t.byUID[uid]++
	return true
}

func (t *transfers) end(uid uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total--
	t.byUID[uid]--
	if t.byUID[uid] == 0 {
		delete(t.byUID, uid)
	}
}
