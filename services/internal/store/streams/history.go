package streams

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// The headers of a message of history: the name of its record's type, and its place in the journal.
const (
	HistoryTypeHeader     = "Weft-Type"
	HistoryPositionHeader = "Weft-Position"
)

// HistoryCursor returns the cursor from which to read on after a message of history.
func HistoryCursor(msg *jetstream.RawStreamMsg) string {
	return fmt.Sprintf("%d-%s", msg.Sequence, msg.Header.Get(HistoryPositionHeader))
}

// HistorySequence returns the sequence in a cursor of history.
func HistorySequence(cursor string) (uint64, error) {
	number, _, _ := strings.Cut(cursor, "-")
	sequence, err := strconv.ParseUint(number, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a history cursor", cursor)
	}
	return sequence, nil
}

// HistoryRecord puts a stored record into the field of a HistoryRecord that has its type.
func HistoryRecord(msg *jetstream.RawStreamMsg) (*weftv1.HistoryRecord, error) {
	record := &weftv1.HistoryRecord{Cursor: HistoryCursor(msg)}
	name := msg.Header.Get(HistoryTypeHeader)
	fields := record.ProtoReflect().Descriptor().Oneofs().ByName("data").Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); string(field.Message().FullName()) == name {
			return record, proto.Unmarshal(msg.Data, record.ProtoReflect().Mutable(field).Message().Interface())
		}
	}
	return nil, fmt.Errorf("record %d of %s has the unknown type %q", msg.Sequence, History, name)
}
