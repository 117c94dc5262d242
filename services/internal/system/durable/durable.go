// Package durable writes private files, such as those of a cluster's folder, so that a crash leaves the
// old one or the new one, and a reader never sees a part.
package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// TempPrefix starts the name of a file that is being written.
const TempPrefix = ".new-"

// scratch has the folders of [Scratch].
var scratch sync.Map

// Scratch says that no process will read a folder once this one has ended. Until forget is called, files in it are
// still written whole, but are not synced.
func Scratch(dir string) (forget func()) {
	prefix := filepath.Clean(dir) + string(filepath.Separator)
	scratch.Store(prefix, true)
	return func() { scratch.Delete(prefix) }
}

func inScratch(path string) (in bool) {
	for prefix := range scratch.Range {
		in = in || strings.HasPrefix(path, prefix.(string))
	}
	return in
}

// WriteFile puts data at path, for its owner alone, and makes the folders above it.
func WriteFile(path string, data []byte) error {
	return Write(path, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

// Write is [WriteFile] for more than memory should hold.
func Write(path string, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, TempPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	lasts := !inScratch(path)
	if err = fill(temp); err == nil && lasts {
		err = temp.Sync()
	}
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil || !lasts {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
