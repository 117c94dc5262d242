package check

import (
	"cmp"
	"math"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

const maxGangKey = 64

func rendezvous(chosen map[string]*weftv1.Rendezvous) error {
	err := atMost("", len(chosen), maxItems, "items")
	for _, container := range sortedKeys(chosen) {
		r := chosen[container]
		_, badID := ID("", container, ids.ParseContainer)
		err = cmp.Or(
			err, badID, between("port", r.GetPort(), 1, math.MaxUint16),
			required("key", r.GetKey() != ""), atMost("key", len(r.GetKey()), maxGangKey, "bytes"), Under("key", noNUL(r.GetKey())),
		)
	}
	return Under("rendezvous", err)
}
