package logs

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

var (
	first, _  = ids.ParseContainer("container_1_0001_01_000001")
	second, _ = ids.ParseContainer("container_1_0001_01_000002")
)

func chunk(id ids.Container, stderr bool, offset int64, data string) *weftv1.LogChunk {
	return &weftv1.LogChunk{ContainerId: id.String(), Stderr: stderr, Offset: offset, Data: []byte(data)}
}

// stored has pieces that overlap, and a gap.
var stored = []*weftv1.LogChunk{
	chunk(first, true, 0, "warp "), chunk(second, false, 0, "other"), chunk(first, true, 2, "rp and "),
	chunk(first, false, 0, "out"), chunk(first, true, 0, "wa"), chunk(first, true, 12, "weft"),
}

const firstStderr = "warp and \n[weft: 3 bytes are not kept]\nweft"

// paged gives one chunk in each page.
func paged(chunks []*weftv1.LogChunk) Source {
	return func(_ context.Context, r *weftv1.ReadLogRequest) (*weftv1.ReadLogReply, error) {
		i, _ := strconv.Atoi(r.GetCursor())
		reply := &weftv1.ReadLogReply{Cursor: strconv.Itoa(i + 1), More: i+1 < len(chunks)}
		if i < len(chunks) && (r.GetId() == chunks[i].GetContainerId() || r.GetId() == first.App().String()) {
			reply.Chunks = chunks[i : i+1]
		}
		return reply, nil
	}
}

func TestAStreamHasEachByteOnceAndANoteForAGap(t *testing.T) {
	var got strings.Builder
	if err := Copy(t.Context(), paged(stored), Stream{first, true}, 0, int64(len(firstStderr)), &got); err != nil || got.String() != firstStderr {
		t.Errorf("got %q, %v", &got, err)
	}
	if err := Copy(t.Context(), paged(stored[:3]), Stream{first, true}, 0, int64(len(firstStderr)), &got); err == nil {
		t.Error("a stream that has shrunk was taken for whole")
	}
}

func TestTheTailWaitsForOutputThatIsStillOnItsWay(t *testing.T) {
	late := func(ctx context.Context, r *weftv1.ReadLogRequest) (*weftv1.ReadLogReply, error) {
		reply, err := paged(stored[:4])(ctx, r)
		reply.More = false
		return reply, err
	}
	if tail, err := StderrTail(t.Context(), late, first.String(), 6, 12, time.Minute); string(tail) != "p and " || err != nil {
		t.Errorf("got %q, %v", tail, err)
	}
}

// Hadoop's own reader checks the frame, in tests/yarn.
func FuzzAnAggregateIsTheSameInAnyRange(f *testing.F) {
	f.Add(uint16(0), uint16(1))
	f.Add(uint16(70), uint16(100))
	f.Add(uint16(65535), uint16(0))
	f.Fuzz(func(t *testing.T, offset, length uint16) {
		sizes, err := Measure(t.Context(), paged(stored), first.App().String())
		if err != nil {
			t.Fatal(err)
		}
		file := NewAggregate([]ids.Container{first, second}, sizes)
		var whole, part bytes.Buffer
		if err := file.CopyRange(t.Context(), paged(stored), 0, file.Size(), &whole); err != nil || int64(whole.Len()) != file.Size() {
			t.Fatalf("got %d of %d bytes: %v", whole.Len(), file.Size(), err)
		}
		from := min(int64(offset), file.Size())
		to := min(from+int64(length), file.Size())
		err = file.CopyRange(t.Context(), paged(stored), from, to-from, &part)
		if err != nil || !bytes.Equal(part.Bytes(), whole.Bytes()[from:to]) || !strings.Contains(whole.String(), firstStderr) {
			t.Errorf("got %q of %q: %v", &part, &whole, err)
		}
	})
}
