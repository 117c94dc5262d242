package transfer

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/launch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// far is the other end of a transfer: the cluster, and a store that holds the same file.
type far struct {
	url     string
	broken  bool // the store is
	mu      sync.Mutex
	content []byte
	relayed int
}

func newFar(t *testing.T, size int, broken bool) *far {
	f := &far{content: make([]byte, size), broken: broken}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *far) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var offset int
	_, _ = fmt.Sscan(strings.TrimPrefix(r.URL.Path, "/"), &offset)
	switch {
	case f.broken:
		w.WriteHeader(http.StatusInternalServerError)
	case r.Method == http.MethodPut:
		_, _ = io.ReadFull(r.Body, f.content[offset:][:r.ContentLength])
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
	}
}

func (f *far) relay(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.relayed += n
}

func (f *far) send(_ context.Context, offset int64, data []byte, part *weftv1.Part) (*weftv1.PutReply, error) {
	if offset%launch.ChunkSize != 0 || part == nil && len(data) != launch.ChunkSize || part.GetLength()%launch.ChunkSize != 0 || part.GetLength() > PartSize {
		return nil, fmt.Errorf("%d bytes or the part %v at %d", len(data), part, offset)
	}
	f.relay(copy(f.content[offset:], data))
	return &weftv1.PutReply{Url: fmt.Sprint(f.url, "/", offset), Key: "key"}, nil
}

func (f *far) fetch(_ context.Context, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
	data := f.content[offset:min(offset+launch.ChunkSize, int64(len(f.content)))]
	if direct {
		return nil, &weftv1.SignedRange{Url: f.url, Offset: offset, Length: int64(len(data))}, nil
	}
	f.relay(len(data))
	return data, nil, nil
}

func TestAFileGoesThereAndBackByEveryWay(t *testing.T) {
	for _, size := range []int{0, 1, launch.ChunkSize, launch.ChunkSize + 1, PartSize, 2*PartSize + 3*launch.ChunkSize - 1} {
		for _, way := range []string{"relayed", "direct", "direct, and broken"} {
			var route Route
			want, f := make([]byte, size), newFar(t, size, strings.HasSuffix(way, "broken"))
			_, _ = rand.Read(want)
			upload := route.Upload(t.Context(), func() (bool, error) { return way != "relayed", nil }, f.send)
			_, err := io.CopyBuffer(upload, struct{ io.Reader }{bytes.NewReader(want)}, make([]byte, 100_003))
			offset, last, flushErr := upload.Flush()
			copy(f.content[offset:], last)
			if errors.Join(err, flushErr) != nil || !bytes.Equal(f.content, want) || len(last) > launch.ChunkSize || len(last) == 0 && size > 0 {
				t.Fatalf("%d bytes, %s: the last chunk has %d, and the errors are %v and %v", size, way, len(last), err, flushErr)
			}
			var got bytes.Buffer
			err = route.Download(t.Context(), launch.File{SHA256: fmt.Sprintf("%x", sha256.Sum256(want)), Size: int64(size)}, &got, f.fetch)
			if err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("%d bytes, %s: %d came back, with %v", size, way, got.Len(), err)
			}
			if wantRelayed := map[string]int{"relayed": int(offset), "direct, and broken": int(offset) + size}[way]; f.relayed != wantRelayed {
				t.Errorf("%d bytes, %s: %d went through the cluster, want %d", size, way, f.relayed, wantRelayed)
			}
			route.Close()
		}
	}
}

func TestOtherContentIsNeverTakenForTheFile(t *testing.T) {
	f := newFar(t, 3*launch.ChunkSize, false)
	hash := fmt.Sprintf("%x", sha256.Sum256(f.content))
	var route Route
	defer route.Close()
	if err := route.Download(t.Context(), launch.File{SHA256: hash, Size: 3*launch.ChunkSize - 1}, io.Discard, f.fetch); !errors.Is(err, ErrDamaged) {
		t.Errorf("with the wrong size: %v", err)
	}
	f.content[launch.ChunkSize] = 1
	if err := route.Download(t.Context(), launch.File{SHA256: hash, Size: 3 * launch.ChunkSize}, io.Discard, f.fetch); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a changed byte: %v", err)
	}
}

func TestARefusalEndsAnUpload(t *testing.T) {
	refusal := errors.New("no room")
	upload := new(Route).Upload(t.Context(), func() (bool, error) { return false, nil }, func(context.Context, int64, []byte, *weftv1.Part) (*weftv1.PutReply, error) {
		return nil, refusal
	})
	written, err := io.CopyN(upload, rand.Reader, 1<<40)
	if _, _, flushErr := upload.Flush(); !errors.Is(err, refusal) || !errors.Is(flushErr, refusal) || written > 2*widestWindow*launch.ChunkSize {
		t.Errorf("it took %d bytes, and gave %v and %v", written, err, flushErr)
	}
}
