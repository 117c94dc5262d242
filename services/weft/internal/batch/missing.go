package batch

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/weftrm/weft/services/internal/model/batchmaster"
)

// Command returns the command of the task that has an index, or nothing if that cannot be known.
func (j *Job) Command(index int) []string {
	place, found := j.Place(index)
	expand, err := batchmaster.Expander(j.Proto())
	if !found || err != nil {
		return nil
	}
	if len(j.Template.Command) == 0 {
		return j.Launch.Command
	}
	task := j.Task(place)
	task.Index = &index
	instance, err := expand(task.Proto())
	if err != nil {
		return nil
	}
	return instance.GetCommand()
}

// LeftHere reports whether a path in a command names a file on this machine that the tasks were not given.
func (j *Job) LeftHere(name string) bool {
	top, _, _ := strings.Cut(path.Clean(name), "/")
	if here, _ := os.Getwd(); j.shares(top) || j.Launch.Cwd == here && !filepath.IsAbs(name) {
		return false
	}
	for input := range j.inputs {
		if input.Name == path.Clean(name) {
			return false
		}
	}
	return checkRegular(name, "") == nil
}
