package output

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
)

// A stream's file is plain until it is full. It then wraps around, and files beside it hold the
// length of the whole stream and, for a log, a copy of its first bytes. A fourth says how much the cluster has. The
// writer and the reader may be different processes, and different versions.
const (
	lengthSuffix, headSuffix, shippedSuffix = ".length", ".head", ".shipped"

	// minLimit is the least room for a container's two streams.
	minLimit = 1 << 20
	// A log's beginning has an eighth of its room, up to maxHead.
	maxHead     = 1 << 20
	minCapacity = minLimit / 2 * 7 / 8
)

var errRingFull = errors.New("the cluster has not taken what came before")

// ringWriter makes its files only when it needs them.
type ringWriter struct {
	path             string
	capacity, head   int64
	whole            bool  // nothing is overwritten before the cluster has it
	shipped          int64 // as last read
	length           int64
	file, lengthFile *os.File
}

// newRingWriter returns a writer that uses half of limit bytes.
func newRingWriter(path string, limit int64, whole bool) ringWriter {
	w := ringWriter{path: path, capacity: max(limit, minLimit) / 2, whole: whole}
	if !whole {
		w.head = min(w.capacity/8, maxHead)
		w.capacity -= w.head
	}
	return w
}

// write takes at most bufferBytes, which is how far a reader allows for it to be ahead of the stored length.
func (w *ringWriter) write(data []byte) (written int, err error) {
	if needed := w.length + int64(len(data)) + bufferBytes - w.capacity; w.whole && w.shipped < needed {
		w.shipped = loadOffset(w.path + shippedSuffix)
		if w.shipped < needed {
			return 0, errRingFull
		}
	}
	if w.file == nil {
		_ = os.Mkdir(filepath.Dir(w.path), 0o700) // only a container in a slot has no folder yet
		w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	for err == nil && written < len(data) {
		if w.length >= w.capacity && w.lengthFile == nil { // readers must know before anything is overwritten
			if err = w.saveHead(); err == nil {
				err = w.storeLength()
			}
			if err != nil {
				return written, err
			}
		}
		var n int
		at := w.length % w.capacity
		n, err = w.file.WriteAt(data[written:min(int64(len(data)), int64(written)+w.capacity-at)], at)
		written, w.length = written+n, w.length+int64(n)
		if err == nil && w.lengthFile != nil {
			err = w.storeLength()
		}
	}
	return written, err
}

// saveHead makes its file appear whole.
func (w *ringWriter) saveHead() error {
	if w.head == 0 {
		return nil
	}
	head, unfinished := make([]byte, w.head), w.path+headSuffix+".new"
	if err := readAt(w.path, 0, head); err != nil {
		return err
	}
	if err := os.WriteFile(unfinished, head, 0o600); err != nil {
		return err
	}
	return os.Rename(unfinished, w.path+headSuffix)
}

// headLength is 0 until a log has wrapped around.
func headLength(path string) int64 {
	info, err := os.Stat(path + headSuffix)
	if err != nil {
		return 0
	}
	return info.Size()
}

// loadOffset returns 0 if none was stored.
func loadOffset(path string) int64 {
	if stored, _ := os.ReadFile(path); len(stored) == 8 {
		return int64(binary.BigEndian.Uint64(stored))
	}
	return 0
}

func storeOffset(path string, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.BigEndian, offset), file.Close())
}

// ForgetUnsynced removes a file that may have wrapped around. After a power cut, older bytes in it could pass for newer ones.
func ForgetUnsynced(path string) error {
	if info, err := os.Stat(path); err != nil || info.Size() < minCapacity { // the file beside it may be what was lost
		return nil //nolint:nilerr // there is nothing to forget
	}
	return errors.Join(os.Remove(path), os.RemoveAll(path+headSuffix))
}

func (w *ringWriter) storeLength() (err error) {
	file := w.lengthFile
	if file == nil {
		if file, err = os.OpenFile(w.path+lengthSuffix, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if _, err = file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(w.length)), 0); err != nil && w.lengthFile == nil {
		_ = file.Close()
		return err
	}
	w.lengthFile = file
	return err
}

func (w *ringWriter) close() { _, _ = w.file.Close(), w.lengthFile.Close() }

// extent is the part of a stream that its file holds. The zero value is that of no file.
type extent struct {
	from, to int64
	capacity int64 // 0 until the file has wrapped around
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
