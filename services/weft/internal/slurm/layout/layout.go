// Package layout prints tables and values as Slurm's commands do. It knows nothing of a cluster.
package layout

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	longWidth = 20 // of a field of --Format that gives none
	maxWidth  = 10_000
)

// Field is something that can be printed of a row.
type Field[T any] struct {
	Letter byte   // in --format, or 0
	Name   string // in --Format, in lower case, or empty
	Header string
	Text   func(T) string
	Order  func(T) int64 // if its text does not sort as a name does
	Whole  bool          // a value that is too long for its column is not cut
}

// Fields is all that a command can print.
type Fields[T any] []Field[T]

// Column is a field in a format.
type Column[T any] struct {
	*Field[T]
	Width  int // 0 is as wide as the text
	Right  bool
	Suffix string
}

// Format is a line of a table.
type Format[T any] struct {
	Prefix  string
	Columns []Column[T]
}

func (f Fields[T]) lettered(letter byte) (*Field[T], error) {
	if i := slices.IndexFunc(f, func(field Field[T]) bool { return field.Letter == letter }); i >= 0 {
		return &f[i], nil
	}
	return nil, fmt.Errorf("the field %%%c is unknown, or is not supported on Weft", letter)
}

// Short reads the value of --format, such as "%.18i %j".
func (f Fields[T]) Short(text string) (format Format[T], err error) {
	pieces := strings.Split(text, "%")
	format.Prefix = pieces[0]
	for _, piece := range pieces[1:] {
		var c Column[T]
		if piece = c.readWidth(piece); piece == "" {
			return format, fmt.Errorf("a %% in the format %q names no field", text)
		}
		if c.Field, err = f.lettered(piece[0]); err != nil {
			return format, err
		}
		c.Suffix = piece[1:]
		format.Columns = append(format.Columns, c)
	}
	return format, nil
}

// Long reads the value of --Format, such as "JobID:.18,Name".
func (f Fields[T]) Long(text string) (format Format[T], _ error) {
	for _, item := range List(text) {
		name, width, sized := strings.Cut(item, ":")
		i := slices.IndexFunc(f, func(field Field[T]) bool { return field.Name != "" && strings.EqualFold(field.Name, name) })
		if i < 0 {
			return format, fmt.Errorf("the field %s is unknown, or is not supported on Weft", name)
		}
		c := Column[T]{Field: &f[i], Width: longWidth}
		if sized {
			c.Suffix = c.readWidth(width)
		}
		format.Columns = append(format.Columns, c)
	}
	return format, nil
}

func (c *Column[T]) readWidth(text string) (rest string) {
	text, c.Right = strings.CutPrefix(strings.TrimPrefix(text, "-"), ".")
	rest = strings.TrimLeft(text, "0123456789")
	c.Width, _ = strconv.Atoi(text[:len(text)-len(rest)]) // with no digits it is 0
	c.Width = min(c.Width, maxWidth)
	return rest
}

// Has reports whether the format prints any of these fields.
func (f Format[T]) Has(names ...string) bool {
	return slices.ContainsFunc(f.Columns, func(c Column[T]) bool { return slices.Contains(names, c.Name) })
}

// Print writes a table to standard output.
func (f Format[T]) Print(header bool, rows []T) error {
	out := NewWriter()
	line := func(cell func(Column[T])) {
		out.Text(f.Prefix)
		for _, c := range f.Columns {
			cell(c)
			out.Text(c.Suffix)
		}
		out.Text("\n")
	}
	if header {
		line(func(c Column[T]) { out.Cell(c.Header, c.Width, c.Right, "") })
	}
	for _, row := range rows {
		line(func(c Column[T]) {
			text := c.Text(row)
			if c.Whole && len(text) > c.Width {
				c.Width = 0
			}
			out.Cell(text, c.Width, c.Right, "")
		})
	}
	return out.Flush()
}

// Order reads the value of --sort, such as "P,-t", and returns the comparison that it stands for.
func (f Fields[T]) Order(text string) (func(a, b T) int, error) {
	var fields []*Field[T]
	var signs []int
	sign := 1
	for _, letter := range []byte(text) {
		switch letter {
		case ',', '+':
		case '-':
			sign = -1
		default:
			field, err := f.lettered(letter)
			if err != nil {
				return nil, err
			}
			fields, signs, sign = append(fields, field), append(signs, sign), 1
		}
	}
	return func(a, b T) int {
		for i, field := range fields {
			if order := field.compare(a, b); order != 0 {
				return order * signs[i]
			}
		}
		return 0
	}, nil
}

func (f *Field[T]) compare(a, b T) int {
	if f.Order != nil {
		return cmp.Compare(f.Order(a), f.Order(b))
	}
	return CompareNames(f.Text(a), f.Text(b))
}

// CompareNames orders texts with the numbers in them by value, so that n2 comes before n10.
func CompareNames(a, b string) int {
	digits := func(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
	for a != b && a != "" && b != "" {
		n := 1
		if a[0] <= '9' && b[0] <= '9' && digits(a) > 0 && digits(b) > 0 {
			if n = digits(a); n != digits(b) {
				return cmp.Compare(n, digits(b))
			}
		}
		if a[:n] != b[:n] {
			break
		}
		a, b = a[n:], b[n:]
	}
	return strings.Compare(a, b)
}

// Writer is standard output, buffered. Its first error is that of Flush.
type Writer struct{ out *bufio.Writer }

// NewWriter returns a writer, which must be flushed.
func NewWriter() Writer { return Writer{bufio.NewWriterSize(os.Stdout, 64<<10)} }

// Flush writes what is left.
func (w Writer) Flush() error { return w.out.Flush() }

// Text writes a text as it is.
func (w Writer) Text(text string) { _, _ = w.out.WriteString(text) }

// Cell writes a value in a width, or whole if that is 0. One that is too long is cut, and then ends with the mark.
func (w Writer) Cell(text string, width int, right bool, mark string) {
	text = Printable(text)
	length := utf8.RuneCountInString(text)
	if 0 < width && width < length {
		text = string([]rune(text)[:width-len(mark)]) + mark
	}
	if !right {
		w.Text(text)
	}
	for range width - length {
		_ = w.out.WriteByte(' ')
	}
	if right {
		w.Text(text)
	}
}

// Printable replaces control characters, with which one user's job could forge lines in another's report, or drive their terminal.
func Printable(text string) string {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return strings.Map(func(r rune) rune {
				if unicode.IsControl(r) && r != '\t' {
					return '?'
				}
				return r
			}, text)
		}
	}
	return text
}
