package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

// Format is how a command prints its report.
type Format struct{ JSON bool }

// FormatFlag adds --json.
func FormatFlag(cmd *cobra.Command) *Format {
	var f Format
	cmd.Flags().BoolVar(&f.JSON, "json", false, "print JSON")
	return &f
}

// Print writes report as JSON, or has forPeople lay it out.
func (f *Format) Print(report any, forPeople func(*Table)) error {
	if f.JSON {
		encoder := JSONEncoder()
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	return printTable(os.Stdout, forPeople)
}

// printTable writes the rows that layOut gives.
func printTable(w io.Writer, layOut func(*Table)) error {
	var padded, trimmed bytes.Buffer
	t := Table{tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)}
	layOut(&t)
	if err := t.out.Flush(); err != nil {
		return err
	}
	// A row keeps its empty last cells until here, since a shorter one would break the columns.
	for line := range bytes.Lines(padded.Bytes()) {
		trimmed.Write(bytes.TrimRight(line, " \n"))
		trimmed.WriteByte('\n')
	}
	_, err := trimmed.WriteTo(w)
	return err
}

// JSONEncoder writes to standard output.
func JSONEncoder() *json.Encoder {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Table lines up rows. An empty row starts a new set of columns.
type Table struct{ out *tabwriter.Writer }

// Row prints cells, each made safe with [Plain].
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if at, ok := cell.(time.Time); ok {
			cell = Clock(at)
		}
		texts[i] = Plain(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.out, strings.Join(texts, "\t"))
}

// Field is a row that is left out if it has no value.
func (t *Table) Field(name, value string) {
	if value != "" {
		t.Row(name, value)
	}
}

// Clock returns a time in this machine's zone, or nothing for the zero time.
func Clock(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.DateTime)
}

// UnlessZero returns a size as text, or nothing for a sum of no containers.
func UnlessZero(size resource.Size) string {
	if size.Memory == 0 && size.VCores == 0 && len(size.Others) == 0 {
		return ""
	}
	return size.String()
}

// Plain makes users' text safe for a terminal: if any of it would not print as itself, it is quoted.
func Plain(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// Because returns diagnostics as the end of a sentence.
func Because(diagnostics string) string {
	if diagnostics == "" {
		return ""
	}
	return ": " + Plain(diagnostics)
}

// PrintOutput copies containers' output, unchanged, each stream to its own.
func PrintOutput(output iter.Seq2[client.Chunk, error], stdout, stderr io.Writer) error {
	for chunk, err := range output {
		if err != nil {
			return err
		}
		to := stdout
		if chunk.Stderr {
			to = stderr
		}
		if chunk.Cut > 0 {
			fmt.Fprint(stderr, cutNote(chunk))
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func cutNote(chunk client.Chunk) string {
	name := "output"
	if chunk.Stderr {
		name = "error"
	}
	return fmt.Sprintf("[weft: %s: %d bytes of its standard %s are cut here]\n", chunk.Container, chunk.Cut, name)
}

// PrintJSONLines prints each value as a line of JSON, as it comes.
func PrintJSONLines[T any](values iter.Seq2[T, error]) error {
	encoder := JSONEncoder()
	for value, err := range values {
		if err != nil {
			return err
		}
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// Note tells the user something that does not stop a run.
func Note(format string, args ...any) { fmt.Fprintf(os.Stderr, "weft: "+format+"\n", args...) }

// Counted returns a number with its noun, as in "1 task" or "2 tasks".
func Counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

var plainWord = regexp.MustCompile(`^[\w./-][\w./=-]*$`)

// ShellWord quotes text so that a command with it in can be pasted.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
