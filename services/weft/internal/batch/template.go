package batch

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/shared/launch"
)

// What a part of a text stands for, if not for a column, which counts from 1.
const (
	literal   = 0
	wholeLine = -1
	taskIndex = -2
)

var (
	braces = regexp.MustCompile(`\{\{[^{}]*\}\}|\{[^{}]*\}`)
	digits = regexp.MustCompile(`^\d+$`)
	word   = regexp.MustCompile(`^[\pL_][\pL\d_-]*$`)

	awkStatements = []string{"print", "next", "nextfile", "exit", "getline"}
)

type part struct {
	value int
	text  string // of a literal
}

// text is an argument or a flag's value, cut at its placeholders. Values are put between the parts, and so are never looked into.
type text struct {
	parts  []part
	varies bool // it is not what was written
}

func (t text) usesLine() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.value > 0 || p.value == wholeLine })
}

// parse cuts a text. If it is an argument, earlier are those before it.
func (p *plan) parse(written string, earlier []string) (t text, _ error) {
	done := 0
	for _, at := range braces.FindAllStringIndex(written, -1) {
		found, err := p.placeholder(earlier, written[:at[0]], written[at[0]:at[1]])
		if err != nil {
			return text{}, err
		}
		t.parts, done = append(t.parts, part{text: written[done:at[0]]}, found), at[1]
		t.varies = t.varies || found.text != written[at[0]:at[1]]
	}
	t.parts = append(t.parts, part{text: written[done:]})
	return t, nil
}

// template is what differs between a job's tasks. What is the same for all is left empty.
type template struct {
	columns Columns
	args    []text
	env     map[string]text
	outputs []text
	cwd     *text
	base    string // of a cwd that is relative
}

// template parses the plan's command and settings. If none of them has a place for the line, the command gets it at its end.
func (p *plan) template() (*template, error) {
	t := &template{columns: p.Columns}
	for i, written := range p.Launch.Command {
		arg, err := p.parse(written, p.Launch.Command[:i])
		if err != nil {
			return nil, err
		}
		t.args = append(t.args, arg)
	}
	switch {
	case p.HasLines && !p.PerTask.TakesLine && !slices.ContainsFunc(t.args, text.usesLine):
		for column := range p.Columns.Count {
			t.args = append(t.args, text{parts: []part{{value: column + 1}}})
		}
		if p.Columns.Count == 0 {
			t.args = append(t.args, text{parts: []part{{value: wholeLine}}})
		}
	case !slices.ContainsFunc(t.args, func(arg text) bool { return arg.varies }):
		t.args = nil
	}
	return t, p.parseSettings(t)
}

// placeholder says what a pair of braces stands for, given the arguments before it and the start of its own.
func (p *plan) placeholder(earlier []string, before, written string) (part, error) {
	name := written[1 : len(written)-1]
	switch {
	case strings.HasPrefix(name, "{"):
		if value, err := p.valueOf(name[1 : len(name)-1]); value != literal || err != nil {
			written = name
		}
		return part{text: written}, nil
	case name != "" && strings.HasSuffix(before, "$"): // a shell's
		return part{text: written}, nil
	case name == "" && p.Columns.Count > 0 && (strings.Contains(before, " -exec") || slices.Contains(earlier, "-exec") || slices.Contains(earlier, "-execdir")):
		return part{text: written}, nil // find's
	}
	value, err := p.valueOf(name)
	if value == literal {
		return part{text: written}, err
	}
	return part{value: value}, nil
}

func (p *plan) valueOf(name string) (int, error) {
	c := p.Columns
	matches := func(other string) bool { return other == name }
	if !slices.ContainsFunc(c.Names, matches) {
		matches = func(other string) bool { return strings.EqualFold(other, name) }
	}
	column := slices.IndexFunc(c.Names, matches) + 1
	switch {
	case name == "#":
		return taskIndex, nil
	case name == "" && p.HasLines:
		return wholeLine, nil
	case name == "" || c.Count == 0:
		return literal, nil
	case column > 0 && slices.ContainsFunc(c.Names[column:], matches):
		return literal, fmt.Errorf("the header, on line %d, has two columns called %q; rename one, or use a number such as {%d}", c.FirstLine, name, column)
	case column > 0:
		return column, nil
	case digits.MatchString(name):
		column, _ = strconv.Atoi(name)
		if column >= 1 && column <= c.Count {
			return column, nil
		}
		return literal, fmt.Errorf("{%s} is no column: line %d has {1} to {%d}; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Count)
	case c.Names != nil && word.MatchString(name) && !slices.Contains(awkStatements, name):
		return literal, fmt.Errorf("{%s} is no column: the header, on line %d, has %.40q; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Names)
	}
	return literal, nil
}

// values are what placeholders stand for in one task.
type values struct {
	index  int
	line   string
	fields []string
	size   int // of all that has been filled in
}

// fill passes each value through quote. It gives up early on a task that could fill memory.
func (v *values) fill(t text, quote func(string) string) string {
	var filled strings.Builder
	for _, p := range t.parts {
		if v.size > maxLaunch {
			break
		}
		switch {
		case p.value == wholeLine:
			p.text = quote(v.line)
		case p.value == taskIndex:
			p.text = strconv.Itoa(v.index)
		case p.value != literal:
			p.text = quote(v.fields[p.value-1])
		}
		v.size += len(p.text)
		filled.WriteString(p.text)
	}
	return filled.String()
}

func asItIs(value string) string { return value }

// globQuoter makes a value match only itself. The comma is for one that stands among {a,b}.
var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `,`, `\,`)

// expand returns what sets a task apart.
func (t *template) expand(index int, line string) (own launch.Instance, err error) {
	v := values{index: index, line: line}
	if v.fields, err = t.columns.split(line); err != nil {
		return own, err
	}
	for _, arg := range t.args {
		own.Command = append(own.Command, v.fill(arg, asItIs))
	}
	own.Env = map[string]string{}
	for name, value := range t.env {
		own.Env[name] = v.fill(value, asItIs)
	}
	own.Env["WEFT_TASK_INDEX"] = strconv.Itoa(index)
	for _, pattern := range t.outputs {
		own.Outputs = append(own.Outputs, v.fill(pattern, globQuoter.Replace))
	}
	if t.cwd != nil {
		own.Cwd = v.fill(*t.cwd, asItIs)
	}
	switch {
	case v.size > maxLaunch:
		return own, tooLong(line)
	case t.cwd == nil:
	case own.Cwd == "":
		return own, fmt.Errorf("the line %.40q makes a --cwd that names no folder", line)
	case path.IsAbs(own.Cwd):
		own.Cwd = path.Clean(own.Cwd)
	default:
		own.Cwd = path.Join(t.base, own.Cwd)
	}
	return own, nil
}

func tooLong(line string) error {
	return fmt.Errorf("the line that starts %.40q makes a command of more than the limit, %d bytes; send data with --file", line, maxLaunch)
}
