package batch

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/client"
)

// Columns says what a job's placeholders can name. With its zero value, its lines are not split.
type Columns struct {
	Separator rune
	Count     int
	Names     []string // nil with no header
	FirstLine int      // the number of the line that gave Count and Names, for messages
}

// Table is a list of tasks that has columns.
type Table struct {
	Columns
	Rows   []client.Task // the line of each is the row as it was written, quotes and all
	Padded int           // the first line that has a space beside a separator, or 0
	Words  []string      // with no header, the values of the first row that could be names
}

func (c Columns) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord = c.Separator, -1
	return r
}

// ReadTable reads a list of tasks that is quoted as in CSV. It drops rows with nothing in them
// and a spreadsheet's first line of "sep=", and keeps every value as it is.
func ReadTable(from io.Reader, separator rune, header bool) (*Table, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxList+1))
	if err != nil {
		return nil, err
	} else if len(content) > maxList {
		return nil, fmt.Errorf("the list passes the limit of %d MiB; split it", maxList>>20)
	}
	t, text := &Table{Columns: Columns{Separator: separator}}, string(content)
	if only := strings.TrimRight(text, "\r\n"); strings.Contains(only, "\r") && !strings.Contains(only, "\n") {
		return nil, errOnlyReturns
	}
	for r := t.reader(text); ; {
		start := r.InputOffset()
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return t, nil
		}
		row := strings.Trim(text[start:r.InputOffset()], "\r\n")
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d: %w, with %q between columns; put a value that has a quote in quotes, with no space outside them, and double its own: "5"" disk"`,
				bad.StartLine, bad.Err, separator)
		} else if err != nil {
			return nil, err
		}
		number, _ := r.FieldPos(0)
		if strings.TrimSpace(strings.Join(fields, "")) == "" || number == 1 && row == "sep="+string(separator) {
			continue
		}
		if err := t.add(number, row, fields, header); err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
	}
}

func (t *Table) add(number int, row string, fields []string, header bool) error {
	first, separator := t.Count == 0, string(t.Separator)
	other := strings.IndexAny(row, ",;\t|")
	switch {
	case strings.Contains(row, "\x00"):
		return errNUL
	case first && len(fields) == 1 && other >= 0 && row[0] != '"':
		return fmt.Errorf("has no %q, but has %q; give that as --colsep, or quote the value", t.Separator, row[other])
	case first:
		t.Count, t.FirstLine = len(fields), number
	case len(fields) != t.Count:
		return fmt.Errorf("has %d columns, and line %d has %d; give every row as many, and quote a value that has %q in it",
			len(fields), t.FirstLine, t.Count, t.Separator)
	case slices.Equal(fields, t.Names):
		return errors.New("repeats the header; remove it")
	}
	if first && header {
		for _, name := range fields {
			t.Names = append(t.Names, strings.TrimSpace(name))
		}
		return nil
	}
	if first {
		t.Words = slices.DeleteFunc(slices.Clone(fields), func(value string) bool { return !word.MatchString(value) })
	}
	padded := func(value string) bool { return strings.TrimSpace(value) != value }
	if t.Padded == 0 && slices.ContainsFunc(fields, padded) && slices.ContainsFunc(strings.Split(row, separator), padded) {
		t.Padded = number
	}
	t.Rows = append(t.Rows, client.Task{Args: fields, Line: row})
	return nil
}

// Separator returns the character between the columns of a stored job. That is not stored, but its rows are, as they were written.
func (j *Job) Separator() rune {
	for _, separator := range ",;\t|" + j.line(0) {
		differs := func(t client.Task) bool {
			fields, err := Columns{Separator: separator}.reader(t.Line).Read()
			return err != nil || !slices.Equal(fields, t.Args)
		}
		if !slices.ContainsFunc(j.Tasks, differs) {
			return separator
		}
	}
	return ','
}

// Adopt returns the rows of a corrected list in the form that a stored job's have, so that a placeholder means in them what it
// meant. With a header its columns may be in any order, and it may have others, whose names are returned.
func (j *Job) Adopt(corrected *Job) (rows []client.Task, unused []string, _ error) {
	from, unused, err := j.Columns.sources(corrected.Columns)
	if err != nil || j.Columns.Count == 0 {
		return corrected.Tasks, nil, err
	}
	separator := j.Separator()
	if slices.IsSorted(from) && len(from) == corrected.Columns.Count && separator == corrected.Columns.Separator {
		return corrected.Tasks, nil, nil
	}
	var line strings.Builder
	w := csv.NewWriter(&line)
	w.Comma = separator
	for _, row := range corrected.Tasks {
		args := make([]string, len(from))
		for i, column := range from {
			args[i] = row.Args[column]
		}
		line.Reset()
		if err := w.WriteAll([][]string{args}); err != nil {
			return nil, nil, err
		}
		rows = append(rows, client.Task{Args: args, Line: strings.TrimSuffix(line.String(), "\n")})
	}
	return rows, unused, nil
}

// sources returns where each of these columns is among those of a corrected list, and the names of the rest.
func (c Columns) sources(corrected Columns) (from []int, unused []string, _ error) {
	byName := c.Names != nil && corrected.Names != nil
	switch {
	case c.Count > 0 && corrected.Count == 0:
		return nil, nil, errors.New("it is empty")
	case !byName && c.Count != corrected.Count:
		return nil, nil, fmt.Errorf("line %d has %d columns, and the run had %d", corrected.FirstLine, corrected.Count, c.Count)
	case !byName || slices.Equal(c.Names, corrected.Names):
		for column := range c.Count {
			from = append(from, column)
		}
		return from, nil, nil
	}
	for _, name := range c.Names {
		column, err := syntax{Columns: corrected}.valueOf(name)
		if err != nil || column < 1 || !strings.EqualFold(corrected.Names[column-1], name) || slices.Contains(from, column-1) {
			return nil, nil, fmt.Errorf("line %d has the columns %.40q, and the run had %.40q; keep the header, with each of those once",
				corrected.FirstLine, corrected.Names, c.Names)
		}
		from = append(from, column-1)
	}
	for column, name := range corrected.Names {
		if name != "" && !slices.Contains(from, column) {
			unused = append(unused, name)
		}
	}
	return from, unused, nil
}
