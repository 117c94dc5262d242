package sacct

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
)

// table is the columns that were asked for, and how they are set apart.
type table struct {
	columns   []field
	delimiter string // if it is set, values are printed whole, with this between them
	trailing  bool   // and after the last
}

// parseColumns reads names such as JobID or JobName%-30.
func parseColumns(fields []field, names []string) (columns []field, _ error) {
	for _, item := range names {
		name, width, sized := strings.Cut(strings.ToLower(strings.TrimSpace(item)), "%")
		i := slices.IndexFunc(fields, func(f field) bool { return name != "" && strings.HasPrefix(strings.ToLower(f.name), name) })
		if i < 0 {
			return nil, fmt.Errorf("Invalid field requested: %q; --helpformat lists those that Weft has", item) //nolint:staticcheck // Slurm's words
		}
		column := fields[i]
		if n, err := strconv.ParseInt(width, 10, 16); sized && err == nil && n != 0 {
			column.width = int(n)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (t *table) has(names ...string) bool {
	return slices.ContainsFunc(t.columns, func(f field) bool { return slices.Contains(names, f.name) })
}

// shortenStates leaves out who cancelled a job. Snakemake asks for JobIDRaw and State, knows only the bare word, and would
// wait for ever for a job that is "CANCELLED by 1000".
func (t *table) shortenStates() {
	for i := range t.columns {
		if t.columns[i].name == "State" {
			t.columns[i].job = func(r row) string { return string(r.State) }
		}
	}
}

func (t *table) printHeader(out layout.Writer) {
	t.printLine(out, "", func(f *field) string { return f.name })
	if t.delimiter == "" {
		t.printLine(out, "", func(f *field) string { return strings.Repeat("-", max(f.width, -f.width)) })
	}
}

// printLine ends a value that it has to cut with the mark.
func (t *table) printLine(out layout.Writer, mark string, value func(*field) string) {
	for i := range t.columns {
		f := &t.columns[i]
		if t.delimiter == "" {
			out.Cell(value(f), max(f.width, -f.width), f.width > 0, mark)
			out.Text(" ")
			continue
		}
		out.Text(layout.Printable(value(f)))
		if t.trailing || i < len(t.columns)-1 {
			out.Text(t.delimiter)
		}
	}
	out.Text("\n")
}
