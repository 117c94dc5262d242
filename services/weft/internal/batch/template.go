package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

// text is an argument or a flag's value, cut at its placeholders.
type text struct {
	parts  []part
	varies bool // it is not what was written
}

func (t text) usesLine() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.value > 0 || p.value == wholeLine })
}

// braceDoubler keeps text as it is in the template of a batch.
var braceDoubler = strings.NewReplacer("{", "{{", "}", "}}")

// String returns the text as a batch's template has it. That knows nothing of shells or of names, and takes no brace on trust.
func (t text) String() string {
	var strict strings.Builder
	for _, p := range t.parts {
		switch p.value {
		case literal:
			strict.WriteString(braceDoubler.Replace(p.text))
		case wholeLine:
			strict.WriteString("{}")
		case taskIndex:
			strict.WriteString("{#}")
		default:
			fmt.Fprintf(&strict, "{%d}", p.value)
		}
	}
	return strict.String()
}

// syntax is what placeholders on the command line can stand for.
type syntax struct {
	HasLines bool
	Columns  Columns
}

// parse cuts a text. If it is an argument, earlier are those before it.
func (p syntax) parse(written string, earlier []string) (t text, _ error) {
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

// command returns the command of a batch's template. It is nil if the launch's will do, with any line at its end.
// The line is added there unless the command has a place for it, or the task has it in some other way.
func (p syntax) command(written []string, hasLineElsewhere bool) (command []string, _ error) {
	var varies, usesLine bool
	for i, arg := range written {
		parsed, err := p.parse(arg, written[:i])
		if err != nil {
			return nil, err
		}
		command, varies, usesLine = append(command, parsed.String()), varies || parsed.varies, usesLine || parsed.usesLine()
	}
	addsLine := p.HasLines && !hasLineElsewhere && !usesLine
	if !varies && addsLine == p.HasLines {
		return nil, nil
	}
	for column := 1; addsLine && column <= max(p.Columns.Count, 1); column++ {
		command = append(command, text{parts: []part{{value: column}}}.String())
	}
	return command, nil
}

// placeholder says what a pair of braces stands for, given the arguments before it and the start of its own.
func (p syntax) placeholder(earlier []string, before, written string) (part, error) {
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

func (p syntax) valueOf(name string) (int, error) {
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
		return literal, fmt.Errorf("{%s} is not a column: line %d has {1} to {%d}; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Count)
	case c.Names != nil && word.MatchString(name) && !slices.Contains(awkStatements, name):
		return literal, fmt.Errorf("{%s} is not a column: the header, on line %d, has %.40q; write {{%[1]s}} for the braces themselves", name, c.FirstLine, c.Names)
	}
	return literal, nil
}
