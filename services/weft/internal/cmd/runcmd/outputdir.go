package runcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
)

var looksLikePlaceholder = regexp.MustCompile(`(?:^|[^${])(\{[^{}/]*\})`)

// chooseFolders reads where a job's results are to go, and refuses folders that lie outside or that tasks would share.
func chooseFolders(job *batch.Job, written string) (*batch.Folders, error) {
	folders, err := job.Folders(written)
	if err != nil {
		return nil, err
	}
	if found := looksLikePlaceholder.FindStringSubmatch(written); found != nil && folders.Numbered() && job.Len() > 0 {
		cli.Note("%s is part of the folder's name, since the tasks have no such line or column; those need --each, --colsep and --header", cli.Plain(found[1]))
	}
	if folders.Numbered() {
		return folders, nil
	}
	canonical, err := probe(folders.Root)
	if err != nil {
		return nil, fmt.Errorf("results cannot be put in %s: %w", folders.Root, err)
	}
	if err := folders.Check(canonical); err != nil {
		return nil, err
	}
	for place := range job.Len() {
		if err := checkWay(folders.Root, folders.Of(job.Index(place))); err != nil {
			return nil, fmt.Errorf("task %d: %w", job.Index(place), err)
		}
	}
	return folders, nil
}

// checkWay refuses a link between the root and a task's folder, even one that stays inside: it could lead to another task's.
func checkWay(root, folder string) error {
	for name := range strings.SplitSeq(folder, "/") {
		root = filepath.Join(root, name)
		switch info, err := os.Lstat(root); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.IsDir():
			return fmt.Errorf("%s is in the way, as it is a link or a file, and not a folder; move it, or choose another folder", cli.Plain(root))
		}
	}
	return nil
}

// checkUnused refuses folders of which one is there already.
func checkUnused(job *batch.Job, folders *batch.Folders) error {
	taken := func(index int) error {
		return fmt.Errorf("%s is there already, and task %d would write to it; move it, or choose another folder",
			cli.Plain(filepath.Join(folders.Root, folders.Of(index))), index)
	}
	entries, err := os.ReadDir(folders.Root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if folders.Numbered() {
		for _, entry := range entries {
			if index, err := strconv.Atoi(entry.Name()); err == nil && job.Has(index) {
				return taken(index)
			}
		}
		return nil
	}
	for place := 0; place < job.Len() && len(entries) > 0; place++ {
		if _, err := os.Lstat(filepath.Join(folders.Root, folders.Of(job.Index(place)))); err == nil {
			return taken(job.Index(place))
		}
	}
	return nil
}

// probe writes in the folder or, if that has yet to be made, the nearest one above it, and leaves nothing there.
// It returns a function that gives the same text for names that the file system takes for one, as macOS does "A" and "a".
func probe(dir string) (canonical func(string) string, _ error) {
	const composed = "\u00e9"
	made, err := os.MkdirTemp(dir, stagingPrefix+"*-a"+composed)
	if err != nil {
		dir = filepath.Clean(dir)
		if _, absent := os.Lstat(dir); errors.Is(absent, fs.ErrNotExist) && filepath.Dir(dir) != dir {
			return probe(filepath.Dir(dir))
		}
		return nil, cmp.Or(errors.Unwrap(err), err) // the probe's name means nothing to the user
	}
	finds := func(ending string) bool {
		_, err := os.Lstat(strings.TrimSuffix(made, "a"+composed) + ending)
		return err == nil
	}
	foldsCase, normalizes, folder := finds("A"+composed), finds(norm.NFD.String("a"+composed)), cases.Fold()
	return func(name string) string {
		if foldsCase {
			name = folder.String(name)
		}
		if normalizes {
			name = norm.NFD.String(name)
		}
		return name
	}, os.Remove(made)
}
