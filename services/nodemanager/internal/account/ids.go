package account

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/weftrm/weft/shared/ids"
)

// idRange is where users who have no account get their ids.
type idRange struct{ first, count uint32 }

var (
	// This lies above what SSSD, FreeIPA, subordinate ids and systemd's containers use, and below systemd's foreign ids.
	wideRange = idRange{first: 2_020_000_000, count: 120_000_000}

	// A user namespace seldom has more than 65,536 ids. Systems keep these from people.
	narrowRange = idRange{first: 61_184, count: 4336}
)

// usableRange tries the wide one out.
func usableRange() idRange {
	last := wideRange.first + wideRange.count - 1
	if (Account{UID: last, GID: last}).Do(func() error { return nil }) != nil {
		return narrowRange
	}
	return wideRange
}

// idOf returns a user's own id. It follows from the name, so that it is the same on all nodes, as files on a shared
// disk need. Only if another user has that id here does it take the next.
func (r idRange) idOf(user ids.User, l *ledger) (uint32, error) {
	sum := sha256.Sum256([]byte(user))
	home := binary.BigEndian.Uint32(sum[:]) % r.count
	for step := range r.count {
		id := r.first + (home+step)%r.count
		if number := strconv.Itoa(int(id)); l.has(hasID, number, ids.Token(user)) || !l.hasAny(hasID, number) {
			return id, l.add(hasID, number, ids.Token(user))
		}
	}
	return 0, fmt.Errorf("%d users have ids of their own on this node, which is the most; drain it and remove %s", r.count, l.path)
}
