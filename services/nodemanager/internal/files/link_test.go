package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weftrm/weft/shared/launch"
)

// readOnlyFiles returns a file, an archive and a folder, each of which gives "d/g" or has that content.
func (n *node) readOnlyFiles() []launch.File {
	dir := n.work()
	must(0, n.who.Do(func() error {
		return errors.Join(os.WriteFile(dir+"/a.zip", zipOf("d/g"), 0o600), os.MkdirAll(dir+"/set/d", 0o700), os.WriteFile(dir+"/set/d/g", []byte("d/g"), 0o600))
	}))
	upload := n.uploadZip("upload", "d/g", "d/g")
	upload.ReadOnly = true
	return []launch.File{
		upload,
		{Name: "file/d/g", Source: "file://" + dir + "/set/d/g", ReadOnly: true},
		{Name: "archive", Source: "file://" + dir + "/a.zip", ReadOnly: true, Archive: true, Executable: true},
		{Name: "folder", Source: "file://" + dir + "/set", ReadOnly: true},
	}
}

var readOnlyPaths = []string{"/upload/d/g", "/file/d/g", "/archive/d/g", "/folder/d/g"}

func TestReadOnlyFilesAreSharedAndCannotBeChanged(t *testing.T) {
	n := newRootNode(t)
	files, works := n.readOnlyFiles(), []string{n.work(), n.work(), n.work()}
	var containers sync.WaitGroup
	for _, work := range works {
		containers.Go(func() { must(0, n.put(work, files...)) })
	}
	containers.Wait()
	if got := listing(works[0]); got != "archive/d/g* file/d/g folder/d/g upload/d/g" {
		t.Errorf("got %s", got)
	}
	for _, name := range readOnlyPaths {
		if !os.SameFile(must(os.Stat(works[0]+name)), must(os.Stat(works[2]+name))) {
			t.Errorf("%s was copied", name)
		}
		must(0, n.who.Do(func() error {
			mine := works[0] + name
			if !errors.Is(os.Chmod(mine, 0o600), fs.ErrPermission) || !errors.Is(os.WriteFile(mine, nil, 0o600), fs.ErrPermission) || read(mine) != "d/g" {
				t.Errorf("%s can be changed, or cannot be read", name)
			}
			return errors.Join(os.Remove(mine), os.WriteFile(mine, []byte("mine"), 0o600)) // as a MapReduce task does with job.xml
		}))
	}

	// A cleaner takes a file out of each tree.
	for _, name := range must(filepath.Glob(n.dir + "/*/d/g")) {
		must(0, os.Remove(name))
	}
	later, another := n.work(), n.work()
	must(0, n.put(later, files...))
	must(0, n.Install(t.Context(), Target{User: "bo", Account: n.who, Dir: another}, files))
	for _, name := range readOnlyPaths {
		if read(works[1], name)+read(later, name) != "d/gd/g" || os.SameFile(must(os.Stat(later+name)), must(os.Stat(another+name))) {
			t.Errorf("%s has changed, or is shared between users", name)
		}
	}
}

func TestLinkedFilesOutlastTheirPlaceInTheCache(t *testing.T) {
	n := newRootNode(t)
	n.limit = 1
	work := n.work()
	must(0, errors.Join(n.put(work, n.readOnlyFiles()...), n.put(n.work(), n.upload("f", "next"))))
	if kept := must(os.ReadDir(n.dir)); len(kept) != 1 || read(work, "archive/d/g") != "d/g" {
		t.Errorf("the cache has %v, or the container has lost its file", kept)
	}
}

func TestContainersOfTheManagersOwnAccountGetCopies(t *testing.T) {
	n := newNode(t, 1<<30)
	files := n.readOnlyFiles()
	for range 2 {
		work := n.work()
		must(0, n.put(work, files...))
		for _, name := range readOnlyPaths {
			if got := read(work, name); got != "d/g" {
				t.Errorf("%s holds %q", name, got)
			}
			must(0, os.WriteFile(work+name, []byte("spoilt"), 0o600))
		}
	}
}

func TestNoLinkIsMadeOutsideTheFolderOrToAnUnreadableSource(t *testing.T) {
	n := newRootNode(t)
	work, outside := n.work(), n.work()
	for _, file := range n.readOnlyFiles() {
		file.Name = "out/f"
		_ = os.Symlink(outside, work+"/out")
		if err := n.put(work, file); err == nil || len(must(os.ReadDir(outside))) > 0 {
			t.Fatalf("%+v: got %v", file, err)
		}
	}
	dir := n.publicDir()
	must(0, os.WriteFile(dir+"/private", nil, 0o600))
	for _, source := range []string{dir, dir + "/private"} {
		n.wantError(n.put(n.work(), launch.File{Name: "f", Source: "file://" + source, ReadOnly: true}), "permission denied")
	}
}
