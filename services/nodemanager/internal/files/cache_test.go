package files

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/natstest"
	"github.com/weftrm/weft/services/nodemanager/internal/uplink"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

func TestTheLeastRecentlyUsedFileGoesFirst(t *testing.T) {
	conn := natstest.Start(t)
	var (
		stored    atomic.Value
		downloads atomic.Int32
	)
	_, err := conn.Subscribe(bus.Node.Subject("n", "file-get"), func(msg *nats.Msg) {
		downloads.Add(1)
		body, _ := proto.Marshal(&weftv1.GetFileReply{Data: fmt.Append(nil, stored.Load())})
		_ = msg.Respond(body)
	})
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "cache")
	cache, err := Open(dir, 2, uplink.New(conn, "n", zap.NewNop()))
	if err != nil {
		t.Fatal(err)
	}
	// A star marks a use that needs a download. The last file is larger than the whole cache.
	for i, step := range strings.Fields("a* b* a c* a b* large* large") {
		content, fetched := strings.CutSuffix(step, "*")
		stored.Store(content)
		file := launch.File{Name: "f", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
		work := t.TempDir()
		if err := cache.Install(t.Context(), ids.Container{}, "ann", file, work); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(filepath.Join(work, "f"))
		if n := downloads.Swap(0); string(got) != content || n == 1 != fetched {
			t.Errorf("step %d, %s: got %q after %d downloads", i, step, got, n)
		}
	}
	if kept, _ := os.ReadDir(dir); len(kept) != 1 {
		t.Errorf("%d files are on disk, want only the last", len(kept))
	}
}
