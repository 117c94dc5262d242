// Package getopt reads a command line as GNU's getopt_long does, since Slurm's commands use that: short options may be
// joined, a long one may be cut short, and an optional value must be attached. It knows no option of its own.
package getopt

import (
	"fmt"
	"strings"
)

// Takes says whether an option has a value.
type Takes int

// The kinds of option.
const (
	Nothing  Takes = iota
	Value          // -x V, -xV, --long V or --long=V
	Optional       // only -xV or --long=V
)

// Option is one row of a command's table.
type Option struct {
	Long  string
	Short byte // 0 for none
	Takes Takes
	Set   func(value string) error
}

// Flag returns an option with no value, which sets a variable.
func Flag(long string, short byte, to *bool) Option {
	return Option{long, short, Nothing, func(string) error { *to = true; return nil }}
}

// Text returns an option whose value goes to a variable.
func Text(long string, short byte, to *string) Option {
	return Option{long, short, Value, func(value string) error { *to = value; return nil }}
}

// SyntaxError is an option that is unknown, or that lacks its value, in the words of the C library.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

func syntaxf(format string, args ...any) error { return SyntaxError(fmt.Sprintf(format, args...)) }

// Table is a command's options. If two have the same name, the first counts.
type Table []Option

// Parse sets the options in front of the first argument that is none, and returns the arguments from there on.
// An error is a [SyntaxError], or one that an option returned.
func (t Table) Parse(args []string) (rest []string, err error) {
	rest, _, err = t.parse(args)
	return rest, err
}

// ParseAll is [Table.Parse] for a command whose options may also follow its other arguments.
func (t Table) ParseAll(args []string) (others []string, _ error) {
	for {
		rest, ended, err := t.parse(args)
		if err != nil || ended || len(rest) == 0 {
			return append(others, rest...), err
		}
		others, args = append(others, rest[0]), rest[1:]
	}
}

// parse also reports whether it stopped at --.
func (t Table) parse(args []string) (rest []string, ended bool, err error) {
	for err == nil && len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		switch arg := args[0]; {
		case arg == "--":
			return args[1:], true, nil
		case arg[1] == '-':
			args, err = t.long(arg, args[1:])
		default:
			args, err = t.shorts(arg[1:], args[1:])
		}
	}
	return args, false, err
}

func (t Table) long(arg string, rest []string) ([]string, error) {
	name, value, attached := strings.Cut(arg[2:], "=")
	option, err := t.find(name, arg)
	switch {
	case err != nil:
		return nil, err
	case option.Takes == Nothing && attached:
		return nil, syntaxf("option '--%s' doesn't allow an argument", option.Long)
	case option.Takes == Value && !attached && len(rest) == 0:
		return nil, syntaxf("option '--%s' requires an argument", option.Long)
	case option.Takes == Value && !attached:
		value, rest = rest[0], rest[1:]
	}
	return rest, option.Set(value)
}

// Named returns the option with exactly this long name.
func (t Table) Named(long string) (Option, bool) {
	for _, option := range t {
		if option.Long == long && long != "" {
			return option, true
		}
	}
	return Option{}, false
}

func (t Table) find(name, arg string) (Option, error) {
	if option, ok := t.Named(name); ok {
		return option, nil
	}
	var matches []Option
	var names string
	for _, option := range t {
		quoted := " '--" + option.Long + "'"
		if name != "" && strings.HasPrefix(option.Long, name) && !strings.Contains(names, quoted) {
			matches, names = append(matches, option), names+quoted
		}
	}
	switch len(matches) {
	case 0:
		return Option{}, syntaxf("unrecognized option '%s'", arg)
	case 1:
		return matches[0], nil
	}
	return Option{}, syntaxf("option '%s' is ambiguous; possibilities:%s", arg, names)
}

func (t Table) shorts(letters string, rest []string) ([]string, error) {
	for i := range len(letters) {
		option, ok := t.lettered(letters[i])
		value := letters[i+1:]
		switch {
		case !ok:
			return nil, syntaxf("invalid option -- '%s'", letters[i:i+1])
		case option.Takes == Value && value == "" && len(rest) == 0:
			return nil, syntaxf("option requires an argument -- '%c'", letters[i])
		case option.Takes == Value && value == "":
			return rest[1:], option.Set(rest[0])
		case option.Takes != Nothing:
			return rest, option.Set(value)
		}
		if err := option.Set(""); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (t Table) lettered(letter byte) (Option, bool) {
	for _, option := range t {
		if option.Short == letter && letter != 0 {
			return option, true
		}
	}
	return Option{}, false
}
