package batchmaster

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/internal/tasklist"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
)

// What a part of a text stands for, if not for an arg, which counts from 1.
const (
	literal   = 0
	wholeLine = -1
	taskIndex = -2
)

type part struct {
	value int
	text  string // of a literal
}

// text is a string of a template, cut at its placeholders. Values are put between the parts, and so are never looked into.
type text []part

func parseText(written string) (t text, _ error) {
	for rest := written; rest != ""; {
		at := strings.IndexAny(rest, "{}")
		if at < 0 {
			return append(t, part{text: rest}), nil
		}
		if at+1 < len(rest) && rest[at+1] == rest[at] {
			t, rest = append(t, part{text: rest[:at+1]}), rest[at+2:]
			continue
		}
		name, after, closed := strings.Cut(rest[at+1:], "}")
		value := valueOf(name)
		if rest[at] != '{' || !closed || value == literal {
			return nil, apierr.New(apierr.Invalid, "", "has a brace at %.40q that starts none of {#}, {} and {1}, {2} and so on; double it if it is meant as it is", rest[at:])
		}
		t, rest = append(t, part{text: rest[:at]}, part{value: value}), after
	}
	return t, nil
}

func valueOf(name string) int {
	switch name {
	case "":
		return wholeLine
	case "#":
		return taskIndex
	}
	if arg, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(arg)
	}
	return literal
}

// template is what differs between a batch's tasks.
type template struct {
	launch  *weftv1.Launch
	command []text
	env     map[string]text
	outputs []text
	cwd     text
}

func parseTemplate(batch *weftv1.Batch) (*template, error) {
	t, written := &template{launch: batch.GetLaunch(), env: map[string]text{}}, batch.GetTemplate()
	into := func(texts *[]text) func(string) error {
		return func(written string) error {
			parsed, err := parseText(written)
			*texts = append(*texts, parsed)
			return err
		}
	}
	var err error
	t.cwd, err = parseText(written.GetCwd())
	err = cmp.Or(check.Under("cwd", err), check.Each("command", written.GetCommand(), into(&t.command)), check.Each("outputs", written.GetOutputs(), into(&t.outputs)))
	for _, name := range slices.Sorted(maps.Keys(written.GetEnv())) {
		parsed, bad := parseText(written.GetEnv()[name])
		t.env[name], err = parsed, cmp.Or(err, check.Under("env."+check.Cut(name, check.MaxName), bad))
	}
	return t, check.Under("template", err)
}

// values are what placeholders stand for in one task.
type values struct {
	task    *weftv1.Task
	size    int // of all that has been filled in
	lacking int // an arg that is wanted, and that the task does not have
}

// fill passes each value through quote. It gives up early on a task that could fill memory.
func (v *values) fill(t text, quote func(string) string) string {
	var filled strings.Builder
	for _, p := range t {
		switch args := v.task.GetArgs(); {
		case v.size > check.MaxLaunch:
			return ""
		case p.value == wholeLine:
			p.text = quote(tasklist.Line(v.task.GetLine(), args))
		case p.value == taskIndex:
			p.text = strconv.Itoa(int(v.task.GetIndex()))
		case p.value > len(args):
			v.lacking = max(v.lacking, p.value)
		case p.value != literal:
			p.text = quote(args[p.value-1])
		}
		v.size += len(p.text)
		filled.WriteString(p.text)
	}
	return filled.String()
}

func asItIs(value string) string { return value }

// globQuoter makes a value match only itself. The comma is for one that stands among {a,b}.
var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `,`, `\,`)

// expand returns what sets a task apart. It has no command if that is the launch's own.
func (t *template) expand(task *weftv1.Task) (*weftv1.Instance, error) {
	v, own := values{task: task}, &weftv1.Instance{Env: make(map[string]string, len(t.env)+1)}
	for _, arg := range t.command {
		own.Command = append(own.Command, v.fill(arg, asItIs))
	}
	if t.command == nil && len(task.GetArgs()) > 0 {
		own.Command = slices.Concat(t.launch.GetCommand(), task.GetArgs())
	}
	for name, value := range t.env {
		own.Env[name] = v.fill(value, asItIs)
	}
	own.Env["WEFT_TASK_INDEX"] = strconv.Itoa(int(task.GetIndex()))
	for _, pattern := range t.outputs {
		own.Outputs = append(own.Outputs, v.fill(pattern, globQuoter.Replace))
	}
	cwd := v.fill(t.cwd, asItIs)
	switch {
	case v.size > check.MaxLaunch:
		return nil, apierr.New(apierr.Limit, "", "makes a command of more than the limit, %d bytes; send data as a file", check.MaxLaunch)
	case v.lacking > 0:
		return nil, apierr.New(apierr.Invalid, "args", "has %d items, and the template has {%d}", len(task.GetArgs()), v.lacking)
	case len(own.GetCommand())+len(t.launch.GetCommand()) == 0:
		return nil, apierr.New(apierr.Invalid, "", "has no command; give one in the batch's launch, in its template or as the task's args")
	case t.cwd == nil:
	case cwd == "":
		return nil, apierr.New(apierr.Invalid, "cwd", "is empty, and so names no folder")
	case path.IsAbs(cwd):
		own.Cwd = new(path.Clean(cwd))
	default:
		own.Cwd = new(path.Join(t.launch.GetCwd(), cwd))
	}
	return own, check.Instance(own)
}

// Expander returns a function that says what sets each task of a batch apart, or what is wrong with it.
func Expander(batch *weftv1.Batch) (func(*weftv1.Task) (*weftv1.Instance, error), error) {
	t, err := parseTemplate(batch)
	return t.expand, err
}
