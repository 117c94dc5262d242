package results

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// inputs are the files that were in a container's folder before it started, by name.
type inputs map[string]input

// input has the stamp of a file or a link, and that of the file which a link leads to.
type input struct{ Own, Target stamp }

// stamp differs after any change to a file, even one by a program that puts its size and its time back.
type stamp struct {
	Inode                   uint64
	Size, Modified, Changed int64
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Uid == 0 && info.Mode()&0o222 == 0 { // the cache's own, whose change time moves with each container's link to it
		return stamp{stat.Ino, info.Size(), info.ModTime().UnixNano(), 0}
	}
	return stamp{stat.Ino, info.Size(), info.ModTime().UnixNano(), files.ChangeTime(stat)}
}

func inputAt(root *os.Root, name string) (input, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return input{}, err
	}
	found := input{Own: stampOf(info)}
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err := follow(root, name, root.Stat); err == nil {
			found.Target = stampOf(target)
		}
	}
	return found, nil
}

func (in inputs) unchanged(root *os.Root, name string) bool {
	before, given := in[name]
	if !given {
		return false
	}
	now, err := inputAt(root, name)
	return err == nil && now == before
}

// RecordInputs records what is in the work folder of a container that is about to start, for wildcards to pass over.
func RecordInputs(folder *store.Folder, who account.Account) error {
	var found inputs
	err := who.Do(func() (err error) {
		found, err = listInputs(folder.Work())
		return err
	})
	if err != nil {
		return err
	}
	var content bytes.Buffer // in gob, since names need not be UTF-8
	if err := gob.NewEncoder(&content).Encode(found); err != nil {
		return err
	}
	return os.WriteFile(folder.Inputs(), content.Bytes(), 0o600)
}

func listInputs(dir string) (inputs, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	found := inputs{}
	return found, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			name := path[len(dir)+1:]
			found[name], err = inputAt(root, name)
		}
		return err
	})
}

// readInputs returns none if the record is missing or torn, as after a power cut. Then more is kept, and nothing is lost.
func readInputs(folder *store.Folder) (found inputs) {
	content, err := os.ReadFile(folder.Inputs())
	if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&found) != nil {
		return nil
	}
	return found
}
