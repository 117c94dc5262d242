package output

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func byteAt(offset int64) byte { return byte(offset % 251) }

func TestAReaderBesideTheWriterGetsOnlyTrueBytes(t *testing.T) {
	const length = 40 * minCapacity
	w := &ringWriter{path: filepath.Join(t.TempDir(), "out"), capacity: minCapacity + 7}
	defer w.close()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for random := rand.New(rand.NewPCG(1, 2)); w.length < length; {
			data := make([]byte, min(1+random.Int64N(bufferBytes), length-w.length))
			for i := range data {
				data[i] = byteAt(w.length + int64(i))
			}
			if _, err := w.write(data); err != nil {
				panic(err)
			}
		}
	})
	var held extent
	for held.to < length {
		if held = extentOf(w.path); held.to == 0 {
			continue
		}
		data := make([]byte, held.to-held.from)
		after, err := readRing(w.path, held.from, data)
		if err != nil {
			t.Fatal(err)
		}
		for offset := max(held.from, after.from); offset < held.to; offset++ {
			if got := data[offset-held.from]; got != byteAt(offset) {
				t.Fatalf("byte %d of %+v is %d", offset, held, got)
			}
		}
	}
	if info, err := os.Stat(w.path); err != nil || info.Size() != w.capacity || held.to-held.from != w.capacity-bufferBytes {
		t.Errorf("the file is %+v (%v), and holds %+v", info, err, held)
	}
}
