package files

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// zipOf returns a zip file whose entries hold their own names.
func zipOf(names ...string) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range names {
		must(must(w.Create(name)).Write([]byte(name)))
	}
	must(0, w.Close())
	return packed.Bytes()
}

// listing names the files below dir, with a star after each that can be run.
func listing(dir string) string {
	var names []string
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name+strings.Repeat("*", int(must(entry.Info()).Mode()&1)))
		}
		return err
	}))
	return strings.Join(names, " ")
}

func TestAPatternGivesTheArchiveAndTheEntriesThatMatchWholly(t *testing.T) {
	n := newNode(t, 1<<30)
	dir, work, jar := n.work(), n.work(), zipOf("lib/a.jar", "classes/b/C.class", "my/lib/d", "e", "ee")
	must(0, os.WriteFile(dir+"/my job.jar", jar, 0o600))
	must(0, n.put(work, launch.File{Name: "job.jar", Source: "file://" + dir + "/my%20job.jar", Archive: true, Executable: true, Pattern: "l|(?:classes/|lib/).*|e"}))
	if got := listing(work + "/job.jar"); got != "classes/b/C.class* e* lib/a.jar* my job.jar*" || read(work, "job.jar/my job.jar") != string(jar) {
		t.Errorf("got %s", got)
	}
}

func TestAFolderIsCopiedWithWhatItsLinksLeadTo(t *testing.T) {
	n := newNode(t, 1<<30)
	dir, work := n.work(), n.work()
	must(0, errors.Join(os.MkdirAll(dir+"/d/empty", 0o700), os.WriteFile(dir+"/d/f", []byte("x"), 0o600), os.Symlink("d", dir+"/link")))
	folder := launch.File{Name: "a/set", Source: "file://" + dir}
	must(0, n.put(work, folder))
	if got := listing(work); got != "a/set/d/f a/set/link/f" || read(work, "a/set/link/f") != "x" || !must(os.Stat(work+"/a/set/d/empty")).IsDir() {
		t.Errorf("got %s", got)
	}
	must(0, os.Symlink(".", dir+"/d/loop"))
	n.wantError(n.put(n.work(), folder), "too many")
}

func TestASourceThatHasChangedIsRefusedOrFetchedAgain(t *testing.T) {
	n := newNode(t, 1<<30)
	path := n.work() + "/f"
	write := func(text string, at time.Time) {
		must(0, errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, at, at)))
	}
	write("old", time.Unix(60, 5_400_000))
	file := launch.File{Name: "f", Source: "file://" + path, ReadOnly: true}
	for _, file.SourceModTime = range []time.Time{time.Unix(60, 0), time.UnixMilli(60_005)} {
		must(0, n.put(n.work(), file))
	}
	write("new", time.UnixMilli(60_006))
	n.wantError(n.put(n.work(), file), "has changed since it was submitted: its time was 1970-01-01T00:01:00.005Z, and is now 1970-01-01T00:01:00.006Z")
	file.SourceModTime = time.Time{}
	if work := n.work(); n.put(work, file) != nil || read(work, "f") != "new" || must(os.Stat(work+"/f")).ModTime().UnixMilli() != 60_006 {
		t.Error("it is not the new file, with its time")
	}
}

func TestASourceThatKeepsItsSizeAndTimeIsFetchedAgainToo(t *testing.T) {
	n := newNode(t, 1<<30)
	path, at := n.work()+"/f", time.Unix(1, 0)
	for _, text := range []string{"old", "new"} {
		must(0, errors.Join(os.WriteFile(path+".draft", []byte(text), 0o600), os.Chtimes(path+".draft", at, at), os.Rename(path+".draft", path)))
		work := n.work()
		must(0, n.put(work, launch.File{Name: "f", Source: "file://" + path, ReadOnly: true, SourceModTime: at}))
		if got := read(work, "f"); got != text {
			t.Errorf("the file has %q, and its container %q", text, got)
		}
	}
}

type hugeFile struct{ fs.FileInfo }

func (hugeFile) Size() int64 { return 1 << 60 }

func TestASourceThatTheDiskCannotHoldIsNotFetched(t *testing.T) {
	c := must(Open(t.TempDir()+"/cache", 1<<30, nil, nil, nil))
	from := &source{
		url: &url.URL{Scheme: "hdfs", Path: "/f"}, info: hugeFile{must(fs.Stat(fstest.MapFS{"f": {}}, "f"))},
		read: func(func(fs.FS) error) error { return errors.New("it was read") },
	}
	if _, err := c.get(t.Context(), ids.Container{}, input{source: from, entry: c.acquire(key{})}); err == nil || !strings.Contains(err.Error(), "MiB free") {
		t.Errorf("got %v", err)
	}
}

func TestThoseWhoWaitShareAFailureAndHoldUpNoOtherFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := must(Open(t.TempDir()+"/cache", 1<<30, nil, nil, nil)), time.Now()
		get := func(ctx context.Context, name string, read func(func(fs.FS) error) error) error {
			from := &source{url: &url.URL{Scheme: "hdfs", Path: name}, info: must(fs.Stat(fstest.MapFS{"f": {}}, "f")), read: read}
			_, err := c.get(ctx, ids.Container{}, input{source: from, entry: c.acquire(key{version: name})})
			return err
		}
		hangs := func(func(fs.FS) error) error { time.Sleep(time.Minute); return errors.New("silent") }
		var containers sync.WaitGroup
		for range 10 {
			containers.Go(func() {
				if err := get(t.Context(), "/slow", hangs); err == nil || time.Since(began) != time.Minute {
					t.Errorf("got %v after %v", err, time.Since(began))
				}
			})
		}
		synctest.Wait()
		stopped, stop := context.WithCancel(t.Context())
		stop()
		if err := get(stopped, "/slow", hangs); !errors.Is(err, context.Canceled) {
			t.Errorf("one that is stopped gets %v", err)
		}
		if err := get(t.Context(), "/other", func(func(fs.FS) error) error { return nil }); err != nil || time.Since(began) > 0 {
			t.Errorf("another file gets %v after %v", err, time.Since(began))
		}
		containers.Wait()
	})
}
