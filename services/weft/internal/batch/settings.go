package batch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// perTask says which settings of a job, besides its command, have placeholders. The others are never looked into:
// inherited variables, and all those of a job that the first release stored. It is stored as a plan is.
type perTask struct {
	Env     []string // the names of such variables
	Outputs bool
	Cwd     string // as it was written
	Base    string // the submitter's folder, for a Cwd that turns out to be relative

	// TakesLine is whether the job was first submitted with the line in a variable or in its Cwd. The task then has
	// it, so it is not added to the command. An output tells the task nothing, and does not count.
	TakesLine bool
}

func (p *plan) parseSettings(t *template) error {
	var failures []error
	parse := func(written string) text {
		parsed, err := p.parse(written, nil)
		failures = append(failures, err)
		return parsed
	}
	t.env = map[string]text{}
	for _, name := range p.PerTask.Env {
		t.env[name] = parse(p.Launch.Env[name])
	}
	if p.PerTask.Outputs {
		for _, pattern := range p.Launch.Outputs {
			t.outputs = append(t.outputs, parse(pattern))
		}
	}
	if p.PerTask.Cwd != "" {
		t.cwd, t.base = new(parse(p.PerTask.Cwd)), p.PerTask.Base
	}
	return errors.Join(failures...)
}

// parse cuts the value of a flag. The job must have its lines and columns.
func (j *Job) parse(written string) (text, error) {
	return (&plan{HasLines: len(j.Lines) > 0, Columns: j.Columns}).parse(written, nil)
}

// noteLine works out TakesLine. A rerun keeps the answer, and so its command, whatever settings it replaces.
func (j *Job) noteLine() {
	usesLine := func(written string) bool {
		parsed, _ := j.parse(written) // it was parsed when it was set
		return parsed.usesLine()
	}
	if j.indexes == nil { // every rerun has them
		j.perTask.TakesLine = usesLine(j.perTask.Cwd) || slices.ContainsFunc(j.perTask.Env, func(name string) bool { return usesLine(j.Launch.Env[name]) })
	}
}

// InheritEnv gives every task a variable, as it is.
func (j *Job) InheritEnv(name, value string) {
	if j.Launch.Env == nil {
		j.Launch.Env = map[string]string{}
	}
	j.Launch.Env[name] = value
	j.perTask.Env = slices.DeleteFunc(j.perTask.Env, func(other string) bool { return other == name })
	j.noteLine()
}

// SetEnv gives each task a variable, whose value may have placeholders.
func (j *Job) SetEnv(name, value string) error {
	parsed, err := j.parse(value)
	if err != nil {
		return err
	}
	j.InheritEnv(name, value)
	if parsed.varies {
		j.perTask.Env = append(j.perTask.Env, name)
		j.noteLine()
	}
	return nil
}

// SetCwd has each task run in a folder, whose path may have placeholders, and may start from the current folder.
func (j *Job) SetCwd(dir string) error {
	parsed, err := j.parse(dir)
	if err != nil {
		return err
	}
	j.perTask.Cwd, j.perTask.Base = "", ""
	if j.Launch.Cwd, err = filepath.Abs(dir); err == nil && parsed.varies {
		j.perTask.Cwd = dir
		j.perTask.Base, err = os.Getwd()
	}
	if err != nil {
		return fmt.Errorf("find the current folder: %w", err)
	}
	j.noteLine()
	return nil
}

// SetOutputs replaces the patterns of the files that are kept. They may have placeholders.
func (j *Job) SetOutputs(patterns []string) error {
	j.Launch.Outputs, j.perTask.Outputs = patterns, false
	for _, pattern := range patterns {
		parsed, err := j.parse(pattern)
		if err != nil {
			return err
		}
		if len(j.Lines) < j.Tasks() && strings.Contains(strings.ReplaceAll(pattern, "{{}}", ""), eachLine) {
			return fmt.Errorf("%.200q has {}, but there is no list; give one with --each, or use {#} for the task's index", pattern)
		}
		j.perTask.Outputs = j.perTask.Outputs || parsed.varies
	}
	return nil
}

// Shared returns the value of a flag that is the same for every task, with doubled braces undone. It refuses a placeholder.
func (j *Job) Shared(flag, written string) (string, error) {
	parsed, err := j.parse(written)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	var value strings.Builder
	for _, p := range parsed.parts {
		if p.value != literal {
			return "", fmt.Errorf("--%s is the same for every task, so %.200q cannot have a placeholder; "+
				"those work in the command, --env, --cwd and --output, and as --file {}; double braces that are meant as they are", flag, written)
		}
		value.WriteString(p.text)
	}
	return value.String(), nil
}
