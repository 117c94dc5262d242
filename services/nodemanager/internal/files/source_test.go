package files

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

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
