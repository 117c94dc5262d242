// Package digest owns the sum by which a node and the tracker see that they hold the same containers.
package digest

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/weftrm/weft/shared/ids"
)

// Sum stands for a set of containers, in any order. The zero value is the empty set.
type Sum uint64

// Add puts a container in the set. One that was told to stop counts differently.
func (s *Sum) Add(id ids.Container, stopping bool) {
	var key [21]byte
	binary.BigEndian.PutUint64(key[1:], uint64(id.Number))
	binary.BigEndian.PutUint32(key[9:], uint32(id.App().Number))
	binary.BigEndian.PutUint64(key[13:], uint64(id.App().Cluster))
	if stopping {
		key[0] = 1
	}
	h := fnv.New64a()
	h.Write(key[:])
	*s += Sum(h.Sum64())
}
