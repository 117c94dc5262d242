package batch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// cwdSetting stands for --cwd among the names of variables, none of which can have an equals sign.
const cwdSetting = "=cwd"

func (j *Job) syntax() syntax { return syntax{HasLines: j.HasLines(), Columns: j.Columns} }

// parse cuts the value of a flag. The job must have its lines and columns.
func (j *Job) parse(written string) (text, error) { return j.syntax().parse(written, nil) }

// noteLine remembers whether a variable, or the folder, gives a task its line. An output tells the task nothing, and does not count.
func (j *Job) noteLine(setting string, value text) {
	if j.withLine == nil {
		j.withLine = map[string]bool{}
	}
	delete(j.withLine, setting)
	if value.usesLine() {
		j.withLine[setting] = true
	}
}

// InheritEnv gives every task a variable, as it is.
func (j *Job) InheritEnv(name, value string) {
	if j.Launch.Env == nil {
		j.Launch.Env = map[string]string{}
	}
	j.Launch.Env[name] = value
	delete(j.Template.Env, name)
	j.noteLine(name, text{})
}

// SetEnv gives each task a variable, whose value may have placeholders.
func (j *Job) SetEnv(name, value string) error {
	parsed, err := j.parse(value)
	if err != nil {
		return err
	}
	j.InheritEnv(name, value)
	if parsed.varies {
		if j.Template.Env == nil {
			j.Template.Env = map[string]string{}
		}
		j.Template.Env[name] = parsed.String()
		j.noteLine(name, parsed)
	}
	return nil
}

// SetCwd has each task run in a folder, whose path may have placeholders, and may start from the current folder.
func (j *Job) SetCwd(dir string) error {
	parsed, err := j.parse(dir)
	if err != nil {
		return err
	}
	if parsed.varies {
		j.Template.Cwd = parsed.String()
		j.Launch.Cwd, err = os.Getwd()
	} else {
		j.Template.Cwd = ""
		j.Launch.Cwd, err = filepath.Abs(dir)
	}
	if err != nil {
		return fmt.Errorf("find the current folder: %w", err)
	}
	j.noteLine(cwdSetting, parsed)
	return nil
}

// SetOutputs replaces the patterns of the files that are kept. They may have placeholders.
func (j *Job) SetOutputs(patterns []string) error {
	var strict []string
	var varies bool
	for _, pattern := range patterns {
		parsed, err := j.parse(pattern)
		if err != nil {
			return err
		}
		if j.Len() > 0 && !j.HasLines() && strings.Contains(strings.ReplaceAll(pattern, "{{}}", ""), eachLine) {
			return fmt.Errorf("%.200q has {}, but there is no list; give one with --each, or use {#} for the task's index", pattern)
		}
		strict, varies = append(strict, parsed.String()), varies || parsed.varies
	}
	j.Launch.Outputs, j.Template.Outputs = patterns, nil
	if varies {
		j.Template.Outputs = strict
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
				"those work in the command, --env, --cwd, --output and --output-dir, and as --file {}; double braces that are meant as they are", flag, written)
		}
		value.WriteString(p.text)
	}
	return value.String(), nil
}
