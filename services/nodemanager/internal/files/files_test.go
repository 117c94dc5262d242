package files

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/hdfs"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/transfer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// node is a cache, and a cluster that serves it files of one chunk.
type node struct {
	*Cache
	t         *testing.T
	who       account.Account
	stored    sync.Map
	downloads atomic.Int32
}

func newNode(t *testing.T, limit int64) *node {
	conn, n := natstest.Start(t), &node{t: t, who: account.Self()}
	must(conn.Subscribe(bus.Node.Subject("n", "file-get"), func(msg *nats.Msg) {
		n.downloads.Add(1)
		var request weftv1.GetFileRequest
		must(0, proto.Unmarshal(msg.Data, &request))
		content, _ := n.stored.Load(request.GetSha256())
		_ = msg.Respond(must(proto.Marshal(&weftv1.GetFileReply{Data: fmt.Append(nil, content)})))
	}))
	n.Cache = must(Open(filepath.Join(n.publicDir(), "cache"), limit, bus.Node.Attach(conn, "n", zap.NewNop()), new(transfer.Route), hdfs.New(t.TempDir(), hdfs.DefaultTimeouts)))
	return n
}

func newRootNode(t *testing.T) *node {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("only root on Linux can act as another account")
	}
	n := newNode(t, 1<<30)
	n.who = account.Account{Name: "plain", UID: 61001, GID: 61001}
	return n
}

func (n *node) publicDir() string {
	dir := n.t.TempDir()
	must(0, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755))) //nolint:gosec // other accounts pass through
	return dir
}

func (n *node) upload(name, content string) launch.File {
	file := launch.File{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
	n.stored.Store(file.SHA256, content)
	return file
}

func (n *node) uploadZip(name, entry, content string) launch.File {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	must(must(w.Create(entry)).Write([]byte(content)))
	must(0, w.Close())
	file := n.upload(name, packed.String())
	file.Archive = true
	return file
}

func (n *node) work() string {
	dir := n.publicDir()
	must(0, n.who.Own(dir))
	return dir
}

func (n *node) put(work string, files ...launch.File) error {
	return n.Install(n.t.Context(), Target{User: "ann", Account: n.who, Dir: work}, files)
}

func (n *node) wantError(err error, want string) {
	n.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		n.t.Errorf("got %v, want %q", err, want)
	}
}

func read(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}

func TestTheLeastRecentlyUsedFileGoesFirst(t *testing.T) {
	n := newNode(t, 2*minCost)
	// A star marks a use that needs a download. L is larger than the whole cache.
	for i, step := range strings.Fields("a* b* a c* a b* L* L") {
		content, fetched := strings.CutSuffix(step, "*")
		if content == "L" {
			content = strings.Repeat("L", 3*minCost)
		}
		work := n.work()
		must(0, n.put(work, n.upload("f", content)))
		if got := n.downloads.Swap(0); read(work, "f") != content || got == 1 != fetched {
			t.Errorf("step %d, %s: %d downloads, or the wrong content", i, step, got)
		}
	}
	if kept := must(os.ReadDir(n.dir)); len(kept) != 1 {
		t.Errorf("%d files are on disk, want only the last", len(kept))
	}
}

func TestManyContainersShareOneDownloadButNoContent(t *testing.T) {
	n := newNode(t, 1) // what one launch needs stays, however small the cache
	files := []launch.File{n.upload("f", "plain"), n.uploadZip("sub/set", "d/g", "packed")}
	var containers sync.WaitGroup
	for range 20 {
		work := n.work()
		containers.Go(func() {
			if err := n.put(work, files...); err != nil || read(work, "f")+read(work, "sub/set/d/g") != "plainpacked" {
				t.Errorf("%v, or the wrong content", err)
			}
			must(0, errors.Join(os.WriteFile(work+"/f", nil, 0o600), os.WriteFile(work+"/sub/set/d/g", nil, 0o600)))
		})
	}
	containers.Wait()
	if got := n.downloads.Load(); got != 2 {
		t.Errorf("%d downloads", got)
	}
	must(0, os.RemoveAll(n.dir))
	if work := n.work(); n.put(work, files...) != nil || read(work, "sub/set/d/g") != "packed" {
		t.Error("it does not recover from the loss of its folder")
	}
}

func TestAnArchiveCountsAsItsUnpackedSize(t *testing.T) {
	n := newNode(t, 4*minCost)
	first := n.upload("f", "first")
	for _, file := range []launch.File{first, n.uploadZip("set", "zeros", strings.Repeat("0", 4*minCost)), first} {
		must(0, n.put(n.work(), file))
	}
	if got := n.downloads.Load(); got != 3 {
		t.Errorf("%d downloads, so nothing was pushed out", got)
	}
}

func TestABadArchiveIsFetchedOnceAndAFailedDownloadAgain(t *testing.T) {
	n := newNode(t, 1<<30)
	bad, file := n.uploadZip("set", "../f", ""), n.upload("f", "right")
	n.stored.Store(file.SHA256, "wrong")
	for range 2 {
		n.wantError(n.put(n.work(), bad), `the file "set": its entry "../f" is outside its folder`)
		n.wantError(n.put(n.work(), file), "has the SHA-256")
	}
	if got, kept := n.downloads.Load(), must(os.ReadDir(n.dir)); got != 3 || len(kept) != 0 {
		t.Errorf("%d downloads, and %d files on disk", got, len(kept))
	}
	must(0, n.put(n.work(), n.upload("f", "right")))
}

func TestNothingIsWrittenThroughALinkInTheFolder(t *testing.T) {
	n := newNode(t, 1<<30)
	work, outside := n.work(), n.work()
	must(0, errors.Join(os.Symlink(outside, work+"/d"), os.Symlink(outside+"/f", work+"/f")))
	for _, file := range []launch.File{n.upload("d/f", "x"), n.upload("f", "x"), n.uploadZip("d", "f", "x"), n.uploadZip("d/e", "f", "x")} {
		if err := n.put(work, file); err == nil || len(must(os.ReadDir(outside))) > 0 {
			t.Fatalf("%+v: got %v", file, err)
		}
	}
}

func TestSourcesThatAreNotFilesAreRefusedAtOnce(t *testing.T) {
	n := newNode(t, 1<<30)
	dir := n.work()
	must(0, syscall.Mkfifo(dir+"/pipe", 0o600))
	for source, want := range map[string]string{dir + "/pipe": "not a regular file", dir + "/none": "no such file"} {
		n.wantError(n.put(n.work(), launch.File{Name: "f", Source: "file://" + source}), want)
	}
}

func TestFilesBelongToTheAccountAndTheCacheIsClosedToIt(t *testing.T) {
	n := newRootNode(t)
	work := n.work()
	must(0, n.put(work, n.upload("a/f", "x"), n.uploadZip("b/set", "d/g", "y")))
	var seen int
	must(0, filepath.Walk(work, func(path string, info fs.FileInfo, err error) error {
		if seen++; info.Sys().(*syscall.Stat_t).Uid != n.who.UID { //nolint:forcetypeassert // it always is
			t.Errorf("%s is not the account's", path)
		}
		return err
	}))
	if seen != 7 {
		t.Errorf("%d entries were made", seen)
	}
	for _, cached := range must(os.ReadDir(n.dir)) {
		n.wantError(n.put(n.work(), launch.File{Name: "f", Source: "file://" + filepath.Join(n.dir, cached.Name())}), "permission denied")
	}
	n.wantError(n.put(n.publicDir(), n.upload("f", "x")), "permission denied")
}

func TestASourceIsReadWithTheAccountsRights(t *testing.T) {
	n := newRootNode(t)
	dir := n.publicDir()
	must(0, os.Mkdir(dir+"/closed", 0o700))
	for name, mode := range map[string]fs.FileMode{"a b%": 0o755, "private": 0o640, "closed/public": 0o644} {
		must(0, errors.Join(os.WriteFile(filepath.Join(dir, name), []byte(name), mode), os.Chmod(filepath.Join(dir, name), mode)))
	}
	must(0, errors.Join(os.Symlink("private", dir+"/to-private"), os.Symlink("a b%", dir+"/to-public")))
	for _, source := range []string{"/a%20b%25", "/to-public"} {
		work := n.work()
		must(0, n.put(work, launch.File{Name: "f", Source: "file://" + dir + source}))
		if read(work, "f") != "a b%" || must(os.Stat(work+"/f")).Mode()&0o100 == 0 {
			t.Errorf("%s: the wrong content, or it cannot be run", source)
		}
	}
	open := must(os.Open(dir + "/closed/public")) // as another user's file is, while it is installed
	defer open.Close()
	for source, want := range map[string]string{
		dir + "/private": "permission denied to the container's account", dir + "/to-private": "permission denied", dir + "/closed/public": "permission denied",
		fmt.Sprint("/proc/self/fd/", open.Fd()): "permission denied", "/proc/self/maps": "the kernel's files",
	} {
		n.wantError(n.put(n.work(), launch.File{Name: "f", Source: "file://" + source}), want)
	}
}
