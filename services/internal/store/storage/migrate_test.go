package storage

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/shared/launch"
)

// The clusters that the release stored are opened by the tests from end to end. They are too small to be moved in steps.
func TestAMoveFreesRoomAsItGoesAndCanBeCutShort(t *testing.T) {
	s, ctx := newSite(t, 1, 64, 1), t.Context()
	const chunks = freeEvery/launch.ChunkSize + 8
	old, err := s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: level1Bucket})
	s.must(err)
	for i := range int64(chunks) {
		meta := jetstream.ObjectMeta{Name: fmt.Sprint("ann/hash/", i), Opts: &jetstream.ObjectMetaOptions{ChunkSize: launch.ChunkSize}}
		_, err := old.Put(ctx, meta, bytes.NewReader(content(i*launch.ChunkSize, launch.ChunkSize)))
		s.must(err)
	}
	first, err := Open(ctx, s.js, s.options, zap.NewNop())
	s.must(err)
	s.must(first.moveLevel1(ctx)) // and then it dies
	if left := s.messages(level1Files); left > 2*8+1 {
		t.Errorf("%d messages are left of %d", left, 2*chunks)
	}

	store := s.start()
	for i := range int64(chunks) {
		if got, _, err := store.ReadChunk(ctx, Upload("ann", "hash"), i*launch.ChunkSize, false); !bytes.Equal(got, content(i*launch.ChunkSize, launch.ChunkSize)) {
			t.Fatalf("chunk %d has %d bytes: %v", i, len(got), err)
		}
	}
	if _, err := s.js.Stream(ctx, level1Files); err == nil || store.catalog.total.files != chunks*(launch.ChunkSize+leastOverhead) {
		t.Errorf("%d bytes are charged, and of the old stream NATS says: %v", store.catalog.total.files, err)
	}
}
