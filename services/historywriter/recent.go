package historywriter

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/services/internal/store/streams"
)

const (
	// recentBytes bounds the records that the leader remembers, each of which counts recordOverhead besides its data.
	recentBytes, recordOverhead = 4 << 20, 192

	// pageBytes is where a page from memory ends, as one from the stream does.
	pageBytes = 1 << 20
)

// recent has the last records that this copy has stored as the leader. Nearly every reader wants those, and to read one
// back from NATS costs more than it did to write. Retention may have taken them since, which readers must check.
type recent struct {
	mu      sync.RWMutex
	before  uint64 // the sequence of the record before the first
	records []storedRecord
	bytes   int
}

type storedRecord struct {
	subject, typeName, position string
	data                        []byte
}

// add takes the messages that have just been stored after a sequence.
func (r *recent) add(after uint64, messages []*nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.before+uint64(len(r.records)) != after {
		r.before, r.records, r.bytes = after, nil, 0
	}
	for _, m := range messages {
		r.records = append(r.records, storedRecord{m.Subject, m.Header.Get(streams.HistoryTypeHeader), m.Header.Get(streams.HistoryPositionHeader), m.Data})
		r.bytes += len(m.Data) + recordOverhead
	}
	for r.bytes > recentBytes {
		r.bytes -= len(r.records[0].data) + recordOverhead
		r.records[0] = storedRecord{}
		r.before, r.records = r.before+1, r.records[1:]
	}
}

// clear is for the end of a tenure, after which history goes on without this copy.
func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.before, r.records, r.bytes = 0, nil, 0
}

// page is [streams.Page] from memory. It is not ok unless every record after the sequence is there.
func (r *recent) page(want filter, after uint64) (page []*jetstream.RawStreamMsg, more, ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	// From 0 a reader wants the oldest record that retention has left.
	if after == 0 || after < r.before || after > r.before+uint64(len(r.records)) {
		return nil, false, false
	}
	prefix, bytes := subjectPrefix, 0
	if want.app != "" {
		prefix += want.app + "."
	}
	for i, record := range r.records[after-r.before:] {
		if !strings.HasPrefix(record.subject, prefix) || !want.matches(record.subject) {
			continue
		}
		if len(page) == streams.PageMessages || bytes >= pageBytes {
			return page, true, true
		}
		bytes += len(record.data) + recordOverhead
		page = append(page, &jetstream.RawStreamMsg{Subject: record.subject, Sequence: after + 1 + uint64(i), Data: record.data, Header: nats.Header{
			streams.HistoryTypeHeader: {record.typeName}, streams.HistoryPositionHeader: {record.position},
		}})
	}
	return page, false, true
}

// page returns some of the records after a sequence, and whether there are more. It may include kinds that are not wanted.
func (s *Service) page(ctx context.Context, want filter, after uint64) ([]*jetstream.RawStreamMsg, bool, error) {
	if page, more, ok := s.recent.page(want, after); ok {
		return page, more, nil
	}
	return streams.Page(ctx, s.core.JS, streamName, want.subject(), after)
}
