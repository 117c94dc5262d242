package batch

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/internal/tasklist"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
)

const (
	// eachLine, in place of a path, stands for the file that a task's line names: its input.
	eachLine = "{}"

	// maxKept is how many files the protocol lets an application keep.
	maxKept = 10_000

	uploadsAtOnce = 16
)

// addInputs gives each task the file that its line names. It has the same path there, so {} names it in the command too.
func (j *Job) addInputs(archive bool) error {
	switch {
	case archive:
		return errors.New("--archive takes no {}; give --file {}, and unpack it in the command")
	case j.Len() > 0 && !j.HasLines() || j.Columns.Count > 0:
		return errors.New("--file {} needs a list of paths, given with --each and without --colsep")
	case j.Gang:
		return errors.New("--file {} cannot go with --gang; give all members the same --archive")
	}
	for i := range j.Tasks {
		if err := addInput(&j.Tasks[i]); err != nil {
			return err
		}
	}
	return nil
}

// addInput leaves the file's hash empty, for uploadInputs.
func addInput(task *client.Task) error {
	line := tasklist.Line(task.Line, task.Args)
	if path.IsAbs(line) || leadsUp(line) {
		return fmt.Errorf("--file {}: %.200q would lie outside a task's folder; run from a folder above the files, and list them with no .. and no / at the start", line)
	}
	if err := checkRegular(line, "list only files, as `find . -type f` does"); err != nil {
		return fmt.Errorf("--file {}: %w", err)
	}
	task.Files = []launch.File{{Name: path.Clean(line)}}
	return nil
}

// LacksInput reports whether a task's line names a file on this machine that the task was not given.
func (j *Job) LacksInput(t client.Outcome) bool {
	top, _, _ := strings.Cut(path.Clean(t.Line), "/")
	return !j.hasInputs() && j.Launch.Cwd == "" && filepath.IsLocal(t.Line) && !j.shares(top) && checkRegular(t.Line, "") == nil
}

// shares reports whether every task gets a file or a folder of this name.
func (j *Job) shares(name string) bool {
	return slices.ContainsFunc(j.Launch.Files, func(f launch.File) bool { return f.Name == name })
}

func (j *Job) hasInputs() bool { return len(j.Tasks) > 0 && len(j.Tasks[0].Files) > 0 }

// inputs yields the files that tasks have of their own.
func (j *Job) inputs(yield func(*launch.File) bool) {
	for _, task := range j.Tasks {
		for i := range task.Files {
			if !yield(&task.Files[i]) {
				return
			}
		}
	}
}

// largestInput returns the most bytes that its input adds to a task's launch.
func (j *Job) largestInput() (size int) {
	for input := range j.inputs {
		size = max(size, len(input.Name)+fileOverhead)
	}
	return size
}

func (j *Job) checkInputs() error {
	if j.hasInputs() && j.Len() > maxKept {
		return fmt.Errorf("--file {}: this run can have %d tasks, not %d; split the list", maxKept, j.Len())
	}
	for input := range j.inputs {
		top, _, _ := strings.Cut(input.Name, "/")
		if j.shares(top) {
			return fmt.Errorf("--file {}: %.200q would take the place of %q, which every task gets; rename one, or drop it from the list", input.Name, top)
		}
	}
	return nil
}

// uploadInputs stores the inputs, unless this user has them stored already, and fills in their hashes.
func (j *Job) uploadInputs(ctx context.Context, c *client.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(uploadsAtOnce)
	for input := range j.inputs {
		group.Go(func() (err error) {
			switch name := input.Name; {
			case ctx.Err() != nil:
				return ctx.Err()
			case input.SHA256 == "" && input.Source == "":
				*input, err = c.UploadFile(ctx, name)
				input.Name = name
			case j.from.User != c.User() && input.Source == "":
				err = copyKept(ctx, c, j.from.ID, *input)
			}
			return err
		})
	}
	return group.Wait()
}
