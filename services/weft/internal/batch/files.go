package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
)

// AddFile gives every task a file, in place of any of that name that the job was stored with. From is a path
// on this machine, a file:// URL of one on the nodes, an hdfs:// URL, or {} for each task's own.
// An archive's folder has its name without the ending.
func (j *Job) AddFile(from string, archive bool) error {
	if from == eachLine {
		return j.addInputs(archive)
	}
	flag := "file"
	if archive {
		flag = "archive"
	}
	from, err := j.Shared(flag, from)
	if err != nil {
		return err
	}
	file, err := launch.FileFrom(from, archive)
	if err != nil {
		return err
	}
	if file.Source == "" {
		if err := checkRegular(from, "pack a folder with tar for --archive, or list its files for --each and give --file {}"); err != nil {
			return err
		}
	}
	if other, taken := j.origins[file.Name]; taken {
		return fmt.Errorf("%s and %s would both be %s in a task's folder; rename one", other, from, file.Name)
	}
	if j.origins == nil {
		j.origins = map[string]string{}
	}
	j.origins[file.Name] = from
	j.Launch.Files = append(slices.DeleteFunc(j.Launch.Files, func(f launch.File) bool { return f.Name == file.Name }), file)
	return nil
}

// LocalCopy returns the path on this machine of a file that tasks know by this one, or "" if it is not known.
func (j *Job) LocalCopy(path string) string {
	switch {
	case filepath.IsAbs(path):
		return path
	case j.Launch.Cwd != "":
		return filepath.Join(j.Launch.Cwd, path)
	}
	return j.origins[filepath.Clean(path)]
}

func checkRegular(name, remedy string) error {
	info, err := os.Stat(name)
	if err != nil {
		return fmt.Errorf("%.200q cannot be uploaded from this machine: %w", name, errors.Unwrap(err))
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%.200q is not a regular file; %s", name, remedy)
	}
	return nil
}

// uploadFiles stores the files that were added, and fills in their hashes.
func (j *Job) uploadFiles(ctx context.Context, c *client.Client) error {
	for i, file := range j.Launch.Files {
		from, added := j.origins[file.Name]
		if !added && file.Source == "" && j.from != nil && j.from.User != c.User() {
			if err := copyKept(ctx, c, j.from.ID, file); err != nil {
				return err
			}
		}
		if !added || file.Source != "" {
			continue
		}
		stored, err := c.UploadFile(ctx, from)
		if err != nil {
			return err
		}
		stored.Name, stored.Archive = file.Name, file.Archive
		j.Launch.Files[i] = stored
	}
	return j.uploadInputs(ctx, c)
}
