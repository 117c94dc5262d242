package logs

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"github.com/weftrm/weft/shared/ids"
)

// maxChunk is the most of a value that goes under one length, which a reader takes as an int32.
const maxChunk = 1 << 30

var (
	tfileVersion = []byte{0, 1, 0, 0}
	tfileMagic   = []byte("\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50")
)

// Aggregate is the file in which a NodeManager would have gathered its containers' logs: a TFile with a record for
// each container, in one block with no compression. It holds only the frame; the output is read when a range is.
type Aggregate struct {
	parts []part
	size  int64
}

// part is some bytes of the frame, or else a range of a stream.
type part struct {
	at     int64 // in the file
	frame  []byte
	stream Stream
	offset int64
	length int64
}

// NewAggregate takes at least one container.
func NewAggregate(containers []ids.Container, sizes map[Stream]int64) *Aggregate {
	a := &Aggregate{}
	key := func(id ids.Container) []byte { return sized(appendUTF(nil, id.String())) }
	for _, id := range containers {
		// A value is a run of chunks. The length of each is negative, but for the last.
		a.addFrame(key(id))
		for _, stream := range Streams(id) {
			size := sizes[stream]
			header := appendUTF(appendUTF(nil, stream.Name()), strconv.FormatInt(size, 10))
			a.addFrame(number(-int64(len(header))), header)
			for offset := int64(0); offset < size; offset += maxChunk {
				length := min(size-offset, maxChunk)
				a.addFrame(number(-length))
				a.add(part{stream: stream, offset: offset, length: length})
			}
		}
		a.addFrame(number(0))
	}
	count, none := number(int64(len(containers))), sized([]byte("none"))
	blocks := []struct {
		name    string
		content []byte
	}{
		{"BCFile.index", slices.Concat(none, number(1), region(0, a.size))},
		{"TFile.meta", slices.Concat(tfileVersion, count, sized(nil))}, // with no comparator, keys need no order
		{"TFile.index", slices.Concat(sized(key(containers[0])), sized(slices.Concat(key(containers[len(containers)-1]), count)))},
	}
	index := number(int64(len(blocks)))
	for _, block := range blocks {
		index = slices.Concat(index, sized([]byte("data:"+block.name)), none, region(a.size, int64(len(block.content))))
		a.addFrame(block.content)
	}
	a.addFrame(index, binary.BigEndian.AppendUint64(nil, uint64(a.size)), tfileVersion, tfileMagic)
	return a
}

func (a *Aggregate) addFrame(pieces ...[]byte) {
	frame := slices.Concat(pieces...)
	if last := len(a.parts) - 1; last >= 0 && a.parts[last].frame != nil {
		a.parts[last].frame = append(a.parts[last].frame, frame...)
		a.parts[last].length += int64(len(frame))
		a.size += int64(len(frame))
		return
	}
	a.add(part{frame: frame, length: int64(len(frame))})
}

func (a *Aggregate) add(p part) {
	p.at = a.size
	a.parts, a.size = append(a.parts, p), a.size+p.length
}

// Size returns the file's length.
func (a *Aggregate) Size() int64 { return a.size }

// CopyRange writes a range, which must lie within the file.
func (a *Aggregate) CopyRange(ctx context.Context, source Source, offset, length int64, to io.Writer) (err error) {
	first, _ := slices.BinarySearchFunc(a.parts, offset, func(p part, offset int64) int {
		if p.at+p.length <= offset {
			return -1
		}
		return 1
	})
	for _, p := range a.parts[first:] {
		if length == 0 || err != nil {
			break
		}
		skip := offset - p.at
		n := min(p.length-skip, length)
		if p.frame != nil {
			_, err = to.Write(p.frame[skip : skip+n])
		} else {
			err = Copy(ctx, source, p.stream, p.offset+skip, n, to)
		}
		offset, length = offset+n, length-n
	}
	return err
}

// number uses the longest of a TFile's forms, which holds any: a byte that says so, and eight more.
func number(n int64) []byte { return binary.BigEndian.AppendUint64([]byte{0x87}, uint64(n)) }

func sized(data []byte) []byte { return append(number(int64(len(data))), data...) }

// region is a block's place, and its length both stored and raw.
func region(offset, length int64) []byte {
	return slices.Concat(number(offset), number(length), number(length))
}

// appendUTF appends ASCII as Java's DataOutput.writeUTF does.
func appendUTF(to []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(text))), text...)
}
