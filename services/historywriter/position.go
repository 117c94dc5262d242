package historywriter

import (
	"encoding/binary"
	"fmt"

	"github.com/weftrm/weft/services/internal/store/journal"
)

// position is the place in the journal of the event that a record was made from.
type position struct {
	epoch    uint32
	sequence uint64
	index    int    // of the event in its batch
	hash     uint64 // the first bytes of the batch's
}

const positionFormat = "%d.%d.%d.%016x"

func (p position) String() string {
	return fmt.Sprintf(positionFormat, p.epoch, p.sequence, p.index, p.hash)
}

func shortHash(end journal.Position) uint64 { return binary.BigEndian.Uint64(end.Hash[:]) }

// cursor is a record's place in the history stream. Its position shows whether it is still the same record.
// The zero value is the start of history.
type cursor struct {
	sequence uint64
	position position
}

func (c cursor) String() string { return fmt.Sprintf("%d-%s", c.sequence, c.position) }

func parseCursor(text string) (c cursor, err error) {
	p := &c.position
	if _, err := fmt.Sscanf(text, "%d-"+positionFormat, &c.sequence, &p.epoch, &p.sequence, &p.index, &p.hash); err != nil || c.String() != text {
		return c, fmt.Errorf("%.80q is not a history cursor", text)
	}
	return c, nil
}
