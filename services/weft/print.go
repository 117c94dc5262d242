package main

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

// format is how a command prints its report.
type format struct{ json bool }

func formatFlag(cmd *cobra.Command) *format {
	var f format
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return &f
}

// print writes report as JSON, or has forPeople lay it out.
func (f *format) print(report any, forPeople func(*table)) error {
	if f.json {
		encoder := jsonEncoder()
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	forPeople(&t)
	return t.out.Flush()
}

func jsonEncoder() *json.Encoder {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}

// table lines up rows. An empty row starts a new set of columns.
type table struct{ out *tabwriter.Writer }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if at, ok := cell.(time.Time); ok {
			cell = clock(at)
		}
		texts[i] = plain(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.out, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

// field is a row that is left out if it has no value.
func (t *table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

func clock(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.DateTime)
}

// unlessZero returns a size as text, or nothing for a sum of no containers.
func unlessZero(size resource.Size) string {
	if size.Memory == 0 && size.VCores == 0 && len(size.Others) == 0 {
		return ""
	}
	return size.String()
}

// plain makes users' text safe for a terminal: if any of it would not print as itself, it is quoted.
func plain(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// because returns diagnostics as the end of a sentence.
func because(diagnostics string) string {
	if diagnostics == "" {
		return ""
	}
	return ": " + plain(diagnostics)
}

// printOutput copies containers' output, unchanged, each stream to its own.
func printOutput(output iter.Seq2[client.Chunk, error], stdout, stderr io.Writer) error {
	for chunk, err := range output {
		if err != nil {
			return err
		}
		to, name := stdout, "output"
		if chunk.Stderr {
			to, name = stderr, "error"
		}
		if chunk.Cut > 0 {
			fmt.Fprintf(stderr, "[weft: %s: %d bytes of its standard %s are cut here]\n", chunk.Container, chunk.Cut, name)
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func printJSONLines[T any](values iter.Seq2[T, error]) error {
	encoder := jsonEncoder()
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
