package storage

import (
	"slices"

	"github.com/weftrm/weft/shared/launch"
)

// fewPieces are searched one by one.
const fewPieces = 8

// fileIndex is what an upload or a container's results have beyond their pieces. Those start at multiples of
// the chunk size, and may overlap: the latest holds.
type fileIndex struct {
	chunks map[int64]*piece // by offset; nil while there are few pieces
	seal   *piece           // the last piece of results
	sha256 string
	whole  bool // all the pieces before the seal are there too
}

// index is told of a piece before the object has it.
func (o *object) index(p *piece, sha256 string) {
	if sha256 == "" && len(o.pieces) < fewPieces && o.file == nil {
		return
	}
	if o.file == nil {
		o.file = new(fileIndex)
	}
	if sha256 != "" && !o.file.whole {
		o.file.seal, o.file.sha256 = p, sha256
	}
	if o.file.chunks == nil && len(o.pieces) >= fewPieces {
		o.reindex()
	}
	o.file.cover(p)
}

func (o *object) reindex() {
	if o.file == nil {
		return
	}
	if o.file.seal != nil && o.file.seal.dropped {
		o.file.seal, o.file.whole = nil, false
	}
	o.file.chunks = map[int64]*piece{}
	for _, p := range o.pieces {
		o.file.cover(p)
	}
}

func (f *fileIndex) cover(p *piece) {
	for offset := p.offset; offset < p.end() && !p.pending && f.chunks != nil; offset += launch.ChunkSize {
		f.chunks[offset] = p
	}
}

// chunkAt returns the piece that has the chunk at an offset, or nil. It may be called on no object.
func (o *object) chunkAt(offset int64) *piece {
	if o == nil {
		return nil
	}
	if o.file != nil && o.file.chunks != nil {
		return o.file.chunks[offset]
	}
	for _, p := range slices.Backward(o.pieces) {
		if !p.pending && p.offset <= offset && offset < p.end() {
			return p
		}
	}
	return nil
}

// has reports whether every byte up to a size is there.
func (o *object) has(size int64) bool {
	for offset := int64(0); offset < size; offset += launch.ChunkSize {
		if p := o.chunkAt(offset); p == nil || p.end() < min(offset+launch.ChunkSize, size) {
			return false
		}
	}
	return true
}

// checkSeal decides in the fold whether results are whole, since chunks may be dropped while their last is on its way.
func (o *object) checkSeal() {
	if f := o.file; f != nil && f.seal != nil && !f.whole {
		f.whole = o.has(f.seal.offset)
	}
}

func (o *object) sealed() bool { return o != nil && o.file != nil && o.file.whole }
