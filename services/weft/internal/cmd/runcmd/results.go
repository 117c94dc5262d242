package runcmd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

const stagingPrefix = ".fetching-"

// resultsFolder has a folder for each task's results.
type resultsFolder struct {
	*batch.Folders
	replace bool // files that differ
}

// save counts the task's files that are now in its folder. None is put there until all have come and are verified.
func (r resultsFolder) save(ctx context.Context, c *client.Client, task client.Outcome) (int, error) {
	if task.End == nil {
		return 0, nil
	}
	staging := stagingPrefix + rand.Text()
	defer os.RemoveAll(filepath.Join(r.Root, staging))
	files, err := c.FetchResults(ctx, task.End.ID, filepath.Join(r.Root, staging))
	switch {
	case errors.Is(err, apierr.NotFound) && strings.Contains(task.End.Diagnostics, status.ResultsNotKept):
		return 0, errors.New(task.End.Diagnostics)
	case errors.Is(err, apierr.NotFound) && task.State != client.TaskSucceeded:
		return 0, nil // a task that never ran, or that was lost, had no chance to leave any
	case files == 0 || err != nil && !errors.Is(err, client.ErrResultsMissing):
		return 0, err
	}
	differing, moveErr := r.move(staging, r.Of(task.Index))
	if moveErr != nil {
		return 0, moveErr
	}
	if len(differing) > 0 {
		clash := fmt.Errorf("%s there already with other content, such as %s; use another folder, or `weft app fetch --replace`",
			cli.Counted(len(differing), "file is", "files are"), filepath.Join(r.Root, differing[0]))
		if err != nil {
			clash = fmt.Errorf("%w; and %w", clash, err)
		}
		err = clash
	}
	return files - len(differing), err
}

// move merges one folder into another, and returns the files that it would not replace.
func (r resultsFolder) move(from, to string) (differing []string, err error) {
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if above := path.Dir(to); above != "." {
		if err := checkWay(r.Root, above); err != nil {
			return nil, err
		}
		if err := root.MkdirAll(above, 0o777); err != nil {
			return nil, err
		}
	}
	err = fs.WalkDir(anyNames{root}, from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := path.Join(to, strings.TrimPrefix(name, from))
		there, err := root.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist) && entry.IsDir():
			return cmp.Or(root.Rename(name, target), fs.SkipDir)
		case errors.Is(err, fs.ErrNotExist):
			return root.Rename(name, target)
		case err != nil || there.IsDir() && entry.IsDir():
			return err
		case there.IsDir() || entry.IsDir():
			return fmt.Errorf("%s is in the way, as one of it and the result of that name is a folder", filepath.Join(r.Root, target))
		case r.replace:
			return root.Rename(name, target)
		case !there.Mode().IsRegular() || !sameContent(root, name, target):
			differing = append(differing, target)
		}
		return nil
	})
	return differing, err
}

// anyNames is like [os.Root.FS], which refuses names that are not UTF-8.
type anyNames struct{ root *os.Root }

func (a anyNames) Open(name string) (fs.File, error) { return a.root.Open(name) }

func sameContent(root *os.Root, a, b string) bool {
	var sums [][]byte
	for _, name := range []string{a, b} {
		file, err := root.Open(name)
		if err != nil {
			return false
		}
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		if errors.Join(err, file.Close()) != nil {
			return false
		}
		sums = append(sums, hash.Sum(nil))
	}
	return bytes.Equal(sums[0], sums[1])
}
