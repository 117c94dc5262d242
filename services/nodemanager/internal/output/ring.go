package output

import (
	"encoding/binary"
	"os"
)

// A stream's file is plain until it is full. It then starts again at its beginning, and a second file holds the
// length of the whole stream. The writer and the reader may be different processes, and different versions.
const (
	lengthSuffix = ".length"

	// minLimit is the least room for a container's two streams.
	minLimit    = 1 << 20
	minCapacity = minLimit / 2
)

// ringWriter makes its files only when it needs them.
type ringWriter struct {
	path         string
	capacity     int64
	length       int64
	file, beside *os.File
}

// write takes at most bufferBytes, which is how far a reader allows for it to be ahead of the stored length.
func (w *ringWriter) write(data []byte) (written int, err error) {
	if w.file == nil {
		w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	for err == nil && written < len(data) {
		if w.length >= w.capacity && w.beside == nil { // readers must know before anything is overwritten
			if err := w.storeLength(); err != nil {
				return written, err
			}
		}
		var n int
		at := w.length % w.capacity
		n, err = w.file.WriteAt(data[written:min(int64(len(data)), int64(written)+w.capacity-at)], at)
		if written, w.length = written+n, w.length+int64(n); err == nil && w.beside != nil {
			err = w.storeLength()
		}
	}
	return written, err
}

func (w *ringWriter) storeLength() (err error) {
	file := w.beside
	if file == nil {
		if file, err = os.OpenFile(w.path+lengthSuffix, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if _, err = file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(w.length)), 0); err != nil && w.beside == nil {
		_ = file.Close()
		return err
	}
	w.beside = file
	return err
}

func (w *ringWriter) close() { _, _ = w.file.Close(), w.beside.Close() }

// extent is the part of a stream that its file holds. The zero value is that of no file.
type extent struct {
	from, to int64
	capacity int64 // 0 until the file has started again
}

func extentOf(path string) extent {
	info, err := os.Stat(path)
	if err != nil {
		return extent{}
	}
	if info.Size() >= minCapacity {
		if stored, _ := os.ReadFile(path + lengthSuffix); len(stored) == 8 {
			if info, err = os.Stat(path); err == nil && info.Size() >= minCapacity { // now it is surely full
				length := int64(binary.BigEndian.Uint64(stored))
				return extent{length - info.Size() + bufferBytes, length, info.Size()}
			}
			return extent{}
		}
	}
	return extent{to: info.Size()}
}

// readRing fills data from an offset in the stream. It returns the extent afterwards: what lies before that
// may have been overwritten while it was read.
func readRing(path string, offset int64, data []byte) (extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return extent{}, err
	}
	defer file.Close()
	if capacity := extentOf(path).capacity; capacity > 0 {
		offset %= capacity
		if first := capacity - offset; first < int64(len(data)) {
			if _, err := file.ReadAt(data[first:], 0); err != nil {
				return extent{}, err
			}
			data = data[:first]
		}
	}
	_, err = file.ReadAt(data, offset)
	return extentOf(path), err
}
