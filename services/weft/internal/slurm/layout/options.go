package layout

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
)

// errAnswered ends a command whose option, such as --help, has printed all that was asked for.
var errAnswered = errors.New("answered")

// Verbatim is an error that Slurm prints with no "error:" in front, and that scripts may look for.
type Verbatim string

func (e Verbatim) Error() string { return string(e) }

// ExitStatus prints the error that ends a report, if there is one, and returns the exit status.
func ExitStatus(program slurm.Program, err error) int {
	if err == nil || errors.Is(err, errAnswered) {
		return 0
	}
	if text, ok := errors.AsType[Verbatim](err); ok {
		fmt.Fprintln(os.Stderr, text)
	} else {
		program.Report(err)
	}
	return 1
}

// HelpOptions returns --help, --usage and --version.
func HelpOptions(help string, short byte) getopt.Table {
	answer := func(text string) func(string) error {
		return func(string) error { fmt.Println(text); return errAnswered }
	}
	return getopt.Table{{Long: "help", Short: short, Set: answer(help)}, {Long: "usage", Set: answer(help)}, {Long: "version", Short: 'V', Set: answer(slurm.Version)}}
}

// ListOption returns an option whose values, with commas between them, are added to a list.
func ListOption(long string, short byte, to *[]string) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(text string) error { *to = append(*to, List(text)...); return nil }}
}

// Needless returns options, named as for [Refused], that ask for what is so anyway.
func Needless(names string) getopt.Table {
	return named(names, func(string) error { return nil })
}

// Refused returns options that Weft cannot honour. Names have spaces between them, and each is LONG or LONG/LETTER.
func Refused(names string) getopt.Table {
	table := named(names, func(long string) error { return fmt.Errorf("--%s is not supported on Weft", long) })
	for i := range table {
		table[i].Takes = getopt.Optional
	}
	return table
}

func named(names string, set func(long string) error) (table getopt.Table) {
	for name := range strings.FieldsSeq(names) {
		long, letter, _ := strings.Cut(name, "/")
		table = append(table, getopt.Option{Long: long, Short: (letter + "\x00")[0], Set: func(string) error { return set(long) }})
	}
	return table
}

// ClustersOption returns --clusters, which may name only the one cluster that there is.
func ClustersOption(own string) getopt.Option {
	return getopt.Option{Long: "clusters", Short: 'M', Takes: getopt.Value, Set: func(text string) error {
		if text != "all" && text != own {
			return fmt.Errorf("--clusters=%s is not supported on Weft: the only cluster is %s, which WEFT_CONFIG chooses", text, own)
		}
		return nil
	}}
}

// FromEnvironment sets options from variables, each of which is named VARIABLE=LONG. Call it before the arguments are read.
func FromEnvironment(table getopt.Table, names string) error {
	for name := range strings.FieldsSeq(names) {
		variable, long, _ := strings.Cut(name, "=")
		if option, _ := table.Named(long); os.Getenv(variable) != "" {
			if err := option.Set(os.Getenv(variable)); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}
