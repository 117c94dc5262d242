package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/weftrm/weft/services/yarn/internal/writable"
)

// What a map leaves in its application's folder: output/ID/file.out, and an index with a record for each reduce.
const (
	outputFolder = "output"
	dataFile     = "file.out"
	indexFile    = "file.out.index"

	recordBytes   = 24 // the offset, the length before compression, and the length as stored
	checksumBytes = 8  // the CRC-32 of all the records
	maxReduces    = 1 << 20

	// maxIndexBytes bounds what one request has checksummed. It is the 20 maps that a reducer asks for, of 140,000 reduces.
	maxIndexBytes = 64 << 20
)

// segment is one reduce's part of one map's output.
type segment struct {
	mapID          string
	offset, length int64
	header         []byte // that goes before it
	indexBytes     int64
}

// segments returns what a request asks for, and the length of the whole reply.
func (f *appFolder) segments(want request) (all []segment, total int64, err error) {
	var indexBytes int64
	for _, id := range want.maps {
		s, err := f.segment(id, want.reduce)
		if err != nil {
			return nil, 0, err
		}
		indexBytes += s.indexBytes
		if indexBytes > maxIndexBytes {
			return nil, 0, fmt.Errorf("the indexes of one request's maps may have %d MiB", maxIndexBytes>>20)
		}
		all, total = append(all, s), total+int64(len(s.header))+s.length
	}
	return all, total, nil
}

func (f *appFolder) segment(mapID string, reduce uint32) (segment, error) {
	index, indexSize, err := f.open(outputFolder, mapID, indexFile)
	if err != nil {
		return segment{}, err
	}
	defer index.Close()
	offset, raw, stored, err := readRecord(index, indexSize, reduce)
	if err != nil {
		return segment{}, fmt.Errorf("%s: %w", index.Name(), err)
	}
	data, size, err := f.open(outputFolder, mapID, dataFile)
	if err != nil {
		return segment{}, err
	}
	defer data.Close()
	if offset > uint64(size) || stored > uint64(size)-offset {
		return segment{}, fmt.Errorf("%s is shorter than its index says", data.Name())
	}
	header := writable.AppendBytes(nil, mapID)
	for _, n := range []uint64{stored, raw, uint64(reduce)} {
		header = writable.AppendVInt(header, n)
	}
	return segment{mapID, int64(offset), int64(stored), header, indexSize}, nil
}

// readRecord returns one reduce's record, if the whole index has the right checksum.
func readRecord(index io.ReaderAt, size int64, reduce uint32) (offset, raw, stored uint64, err error) {
	length := size - checksumBytes
	switch {
	case length < 0 || length%recordBytes != 0 || length/recordBytes > maxReduces:
		return 0, 0, 0, fmt.Errorf("an index cannot have %d bytes", size)
	case int64(reduce) >= length/recordBytes:
		return 0, 0, 0, fmt.Errorf("it has %d reduces, and so no reduce %d", length/recordBytes, reduce)
	}
	sum := crc32.NewIEEE()
	var record [recordBytes]byte
	var checksum [checksumBytes]byte
	_, sumErr := io.CopyBuffer(sum, io.NewSectionReader(index, 0, length), make([]byte, min(length, 32<<10)))
	_, recordErr := index.ReadAt(record[:], int64(reduce)*recordBytes)
	_, checksumErr := index.ReadAt(checksum[:], length)
	if err := errors.Join(sumErr, recordErr, checksumErr); err != nil {
		return 0, 0, 0, err
	}
	if binary.BigEndian.Uint64(checksum[:]) != uint64(sum.Sum32()) {
		return 0, 0, 0, errors.New("its checksum is wrong")
	}
	return binary.BigEndian.Uint64(record[:]), binary.BigEndian.Uint64(record[8:]), binary.BigEndian.Uint64(record[16:]), nil
}
