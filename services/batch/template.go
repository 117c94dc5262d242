package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// What a part of an argument stands for, if not for a column, which counts from 1.
const (
	literal   = 0
	wholeLine = -1
	taskIndex = -2
)

var (
	braces    = regexp.MustCompile(`\{\{[^{}]*\}\}|\{[^{}]*\}`)
	onlyEmpty = regexp.MustCompile(`\{\}`)
	digits    = regexp.MustCompile(`^\d+$`)
	word      = regexp.MustCompile(`^[\pL_][\pL\d_-]*$`)

	awkStatements = []string{"print", "next", "nextfile", "exit", "getline"}
)

type part struct {
	value int
	text  string // of a literal
}

// template is a command, cut at its placeholders. Values are put between the parts, and so are never looked into.
type template struct {
	args    [][]part
	columns Columns
	varies  bool
}

// template parses the plan's command. One that has no place for its line gets it at the end.
func (p *plan) template() (*template, error) {
	t := &template{columns: p.Columns}
	pattern := braces
	if p.Format < formatColumns {
		pattern = onlyEmpty
	}
	usesLine := false
	for i, arg := range p.Launch.Command {
		var parts []part
		done := 0
		for _, at := range pattern.FindAllStringIndex(arg, -1) {
			found, err := p.placeholder(p.Launch.Command[:i], arg[:at[0]], arg[at[0]:at[1]])
			if err != nil {
				return nil, err
			}
			parts, done = append(parts, part{text: arg[done:at[0]]}, found), at[1]
			usesLine = usesLine || found.value > 0 || found.value == wholeLine
			t.varies = t.varies || found.text != arg[at[0]:at[1]]
		}
		t.args = append(t.args, append(parts, part{text: arg[done:]}))
	}
	if p.HasLines && !usesLine {
		t.varies = true
		for column := range p.Columns.Count {
			t.args = append(t.args, []part{{value: column + 1}})
		}
		if p.Columns.Count == 0 {
			t.args = append(t.args, []part{{value: wholeLine}})
		}
	}
	return t, nil
}

// placeholder says what a pair of braces stands for, given the arguments before it and the start of its own.
func (p *plan) placeholder(earlier []string, before, text string) (part, error) {
	name := text[1 : len(text)-1]
	switch {
	case strings.HasPrefix(name, "{"):
		if value, err := p.valueOf(name[1 : len(name)-1]); value != literal || err != nil {
			text = name
		}
		return part{text: text}, nil
	case name != "" && strings.HasSuffix(before, "$"): // a shell's
		return part{text: text}, nil
	case name == "" && p.Columns.Count > 0 && (strings.Contains(before, " -exec") || slices.Contains(earlier, "-exec") || slices.Contains(earlier, "-execdir")):
		return part{text: text}, nil // find's
	}
	value, err := p.valueOf(name)
	if value == literal {
		return part{text: text}, err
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
		if column, _ = strconv.Atoi(name); column >= 1 && column <= c.Count {
			return column, nil
		}
		return literal, fmt.Errorf("{%s} is no column: line %d has {1} to {%d}; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Count)
	case c.Names != nil && word.MatchString(name) && !slices.Contains(awkStatements, name):
		return literal, fmt.Errorf("{%s} is no column: the header, on line %d, has %.40q; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Names)
	}
	return literal, nil
}

// expand returns a task's command. It gives up early on one that could fill memory.
func (t *template) expand(index int, line string) ([]string, error) {
	fields, err := t.columns.split(line)
	if err != nil {
		return nil, err
	}
	command, size := make([]string, len(t.args)), 0
	for i, parts := range t.args {
		var arg strings.Builder
		for _, p := range parts {
			switch {
			case p.value == wholeLine:
				p.text = line
			case p.value == taskIndex:
				p.text = strconv.Itoa(index)
			case p.value != literal:
				p.text = fields[p.value-1]
			}
			if size += len(p.text); size > maxLaunch {
				return nil, tooLong(line)
			}
			arg.WriteString(p.text)
		}
		command[i] = arg.String()
	}
	return command, nil
}

func tooLong(line string) error {
	return fmt.Errorf("the line that starts %.40q makes a command of more than the limit, %d bytes; send data with --file", line, maxLaunch)
}
