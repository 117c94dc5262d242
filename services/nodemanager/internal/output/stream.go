package output

import (
	"bytes"
	"encoding/binary"
	"os"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// stream is one file of output.
type stream struct {
	id      ids.Container
	path    string
	stderr  bool
	shipped chan struct{} // closed when it has ended, and nothing is left to send

	// The rest is guarded by Shipper.mu.
	offset  int64 // the cluster has this much
	size    int64 // the most that the file was seen to hold
	ended   bool  // size is final
	busy    bool  // it is in the queue or in a request
	refused bool
	held    extent // when its file was last looked at
	trimmed int64  // the cluster has been told to drop what is before this
}

// piece is a part of a stream that is being sent.
type piece struct {
	stream         *stream
	offset, length int64
	keepFrom       int64 // 0 unless the cluster is to drop what is before it
}

func newStream(id ids.Container, path string, stderr bool) *stream {
	st := &stream{id: id, path: path, stderr: stderr, shipped: make(chan struct{})}
	if saved, _ := os.ReadFile(st.offsetPath()); len(saved) == 8 {
		st.offset = int64(binary.BigEndian.Uint64(saved))
		st.size = st.offset
	}
	return st
}

func (st *stream) offsetPath() string { return st.path + ".shipped" }

// saveOffset spares the next manager from sending it all again. Pieces may overlap, so a failure costs no more than that.
func (st *stream) saveOffset(offset int64) {
	if file, err := os.OpenFile(st.offsetPath(), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_ = binary.Write(file, binary.BigEndian, offset)
		_ = file.Close()
	}
}

// next returns a piece of up to this length, past whatever has been overwritten. The lock must be held.
func (st *stream) next(length int64) piece {
	p := piece{stream: st, offset: min(max(st.offset, st.held.from), st.size)}
	p.length = min(st.size-p.offset, length)
	if st.held.from-st.trimmed > st.held.capacity/trimSteps {
		p.keepFrom = st.held.from
	}
	return p
}

// read returns a chunk of the full length even with an error, such as that of a truncated file, since
// readers wait for every byte that the container's end has promised. Newlines stand for what is gone.
func (p piece) read() (*weftv1.LogChunk, error) {
	data := bytes.Repeat([]byte{'\n'}, int(p.length))
	held, err := readRing(p.stream.path, p.offset, data)
	overwritten := min(max(held.from-p.offset, 0), p.length)
	return &weftv1.LogChunk{
		ContainerId: p.stream.id.String(), Stderr: p.stream.stderr, Offset: p.offset + overwritten, Data: data[overwritten:], KeepFrom: p.keepFrom,
	}, err
}
