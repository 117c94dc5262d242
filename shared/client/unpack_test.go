package client

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
)

// resultsOf packs one file, and returns that with a folder to unpack it in.
func resultsOf(t testing.TB, header tar.Header, content []byte) ([]byte, *os.Root) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	header.Name, header.Size = "f", int64(len(content))
	headerErr := archive.WriteHeader(&header)
	_, contentErr := archive.Write(content)
	root, err := os.OpenRoot(t.TempDir())
	if err := errors.Join(headerErr, contentErr, err, archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return packed.Bytes(), root
}

func TestResultsThatWereStoredWithNoTimesAreNotOf1970(t *testing.T) {
	packed, root := resultsOf(t, tar.Header{}, nil)
	if _, err := unpackResults(bytes.NewReader(packed), root); err != nil {
		t.Fatal(err)
	}
	if info, err := root.Stat("f"); err != nil || time.Since(info.ModTime()) > time.Hour {
		t.Errorf("got %v, %v", info, err)
	}
}

func BenchmarkUnpackRandomBytes(b *testing.B) {
	content := make([]byte, 500_000_000)
	_, _ = rand.Read(content)
	packed, root := resultsOf(b, tar.Header{}, content)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		if _, err := unpackResults(bytes.NewReader(packed), root); err != nil {
			b.Fatal(err)
		}
	}
}
