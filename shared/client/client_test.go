package client_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpctest"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T) (*rpctest.Server, *client.Client) {
	s := rpctest.Start(t)
	path := filepath.Join(filepath.Dir(s.Creds), "client.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "url: %s\ncreds: %s\n", s.URL, filepath.Base(s.Creds)), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := client.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return s, c
}

func TestOutputHasEachByteOnceOrSaysWhatIsMissing(t *testing.T) {
	s, c := open(t)
	id := ids.Container{Number: 2}
	stored := []*weftv1.LogChunk{
		{Offset: 0, Data: []byte("abc")},
		{Offset: 0, Data: []byte("ab")},
		{Offset: 0, Data: []byte("!"), Stderr: true},
		{Offset: 1, Data: []byte("bcde")},
	}
	for _, chunk := range stored {
		chunk.ContainerId = id.String()
	}
	// One chunk a reply, with no promise of more, as if each came late.
	rpctest.Handle(s, "log-read", func(r *weftv1.ReadLogRequest) proto.Message {
		from, _ := strconv.Atoi(r.GetCursor())
		to := min(from+1, len(stored))
		return &weftv1.ReadLogReply{Chunks: stored[from:to], Cursor: strconv.Itoa(to)}
	})
	for size, want := range map[int64]error{6: nil, 9: client.ErrOutputMissing} {
		var (
			text string
			last error
		)
		for chunk, err := range c.Output(t.Context(), &history.ContainerFinishData{ID: id, OutputBytes: size}) {
			text, last = text+string(chunk.Data), err
		}
		if text != "abc!de" || !errors.Is(last, want) {
			t.Errorf("with %d bytes written: got %q, %v", size, text, last)
		}
	}
}

func TestContentThatChangesIsNeverStoredWhole(t *testing.T) {
	s, c := open(t)
	path := filepath.Join(t.TempDir(), "data")
	write := func(letter string) {
		if err := os.WriteFile(path, []byte(strings.Repeat(letter, launch.ChunkSize+1)), 0o600); err != nil {
			t.Error(err)
		}
	}
	write("a")
	var last atomic.Bool
	rpctest.Handle(s, "file-has", func(*weftv1.HasFileRequest) proto.Message { write("b"); return &weftv1.HasFileReply{} })
	rpctest.Handle(s, "file-put", func(r *weftv1.PutFileRequest) proto.Message {
		last.CompareAndSwap(false, r.GetOffset() > 0)
		return &weftv1.Reply{}
	})
	if _, err := c.UploadFile(t.Context(), path); err == nil || !strings.Contains(err.Error(), "changed") || last.Load() {
		t.Errorf("got %v; the last chunk was sent: %v", err, last.Load())
	}
}
