package output

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// trimSteps is how often, in the length of a full file, the cluster is told to drop what that no longer holds.
const trimSteps = 8

// stream is one file of output.
type stream struct {
	output        *Output
	path          string
	stderr, whole bool
	offered       chan struct{} // closed when it has ended, and nothing is left to send or the cluster takes no more for now
	shipped       chan struct{} // closed when it has ended, and nothing is left to send

	// These belong to whoever has made it busy.
	trimmed int64 // the cluster has been told to drop what is before this

	// The rest is guarded by Shipper.mu.
	offset       int64 // the cluster has this much
	size         int64 // the most that the file was seen to hold
	wrapped      bool  // the file has wrapped around
	ended        bool  // size is final
	length       int64 // once it has ended, how much the container wrote, which is more than size if some was lost
	lengthUnsent bool  // the cluster is to be told that length
	busy         bool  // it is in the queue or in a request
	gap          bool  // some of it could not be read
	givenUp      bool
	patient      bool // if it has little to send, that may wait for others

	refusal   error // why the cluster has taken nothing since refusedAt
	refusedAt time.Time
	blockedAt time.Time // since when that has held its container up
}

func newStream(o *Output, path string, stderr, whole, fresh bool) *stream {
	var offset int64
	if !fresh {
		offset = loadOffset(path + shippedSuffix)
	}
	return &stream{
		output: o, path: path, stderr: stderr, whole: whole, offset: offset, size: offset,
		offered: make(chan struct{}), shipped: make(chan struct{}),
	}
}

func (st *stream) pending() bool { return !st.givenUp && (st.offset < st.size || st.lengthUnsent) }

func (st *stream) large() bool { return st.size-st.offset > smallBytes }

func (st *stream) hurried() bool { return !st.patient || st.large() }

// piece is a part of a stream that is being sent.
type piece struct {
	stream         *stream
	offset, length int64
	size           int64 // of the stream so far
	ended          bool  // that is final
	end            int64 // what to tell the cluster of the stream's length, or -1
}

// next returns a piece of up to this length. The lock must be held.
func (st *stream) next(length int64) piece {
	p := piece{stream: st, offset: st.offset, length: min(st.size-st.offset, length), size: st.size, ended: st.ended, end: -1}
	if st.lengthUnsent {
		p.end = st.length
	}
	return p
}

// errUnreadable is for bytes that will never be read.
var errUnreadable = errors.New("its file on the node was removed or cut short")

// read returns the piece or, if a log has overwritten that, the next bytes that it has.
func (p piece) read() (*weftv1.LogChunk, error) {
	st := p.stream
	chunk := &weftv1.LogChunk{ContainerId: st.output.id.String(), Stderr: st.stderr, Whole: st.whole, Offset: p.offset}
	if p.length == 0 {
		chunk.Offset, chunk.Last = p.end, true
		return chunk, nil
	}
	err := p.fill(chunk)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || st.whole && chunk.GetOffset() != p.offset {
		return nil, errUnreadable
	}
	chunk.Last = chunk.GetOffset()+int64(len(chunk.GetData())) == p.end
	return chunk, err
}

func (p piece) fill(chunk *weftv1.LogChunk) error {
	st := p.stream
	held, head := extentOf(st.path), headLength(st.path)
	if p.offset >= head {
		chunk.Offset = min(max(p.offset, held.from), p.size)
		chunk.Data = make([]byte, min(p.length, p.size-chunk.GetOffset()))
		var err error
		if held, err = readRing(st.path, chunk.GetOffset(), chunk.GetData()); err != nil {
			return err
		}
		overwritten := min(max(held.from-chunk.GetOffset(), 0), int64(len(chunk.GetData())))
		chunk.Offset, chunk.Data = chunk.GetOffset()+overwritten, chunk.GetData()[overwritten:]
		if overwritten > 0 {
			head = headLength(st.path)
		}
	}
	if p.offset < head {
		chunk.Offset, chunk.Data = p.offset, make([]byte, min(p.length, head-p.offset))
		return readAt(st.path+headSuffix, p.offset, chunk.GetData())
	}
	if !st.whole && held.from-st.trimmed > held.capacity/trimSteps {
		chunk.KeepUntil, chunk.KeepFrom = head, held.from
	}
	return nil
}

func readAt(path string, offset int64, data []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(data, offset)
	return err
}
