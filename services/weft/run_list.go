package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weftrm/weft/services/batch"
)

// readList gives a job the lines of --each.
func (f *runFlags) readList(job *batch.Job) (err error) {
	list := io.Reader(os.Stdin)
	if f.each != "-" {
		file, err := os.Open(f.each)
		if err != nil {
			return errors.Unwrap(err) // the caller says the path
		}
		defer file.Close()
		list = file
	}
	job.Count = 0
	if f.given("colsep") {
		return f.readTable(job, list)
	}
	job.Lines, err = batch.ReadLines(list)
	if task := slices.IndexFunc(job.Lines, func(line string) bool { return strings.TrimSpace(line) == "" }); task >= 0 {
		note("the line of task %d looks empty but is %.40q, so it is run; remove the spaces to skip it", task, job.Lines[task])
	}
	return err
}

func (f *runFlags) readTable(job *batch.Job, list io.Reader) error {
	separator, size := utf8.DecodeRuneInString(f.colsep)
	if f.colsep == `\t` {
		separator = '\t'
	} else if size != len(f.colsep) || strings.ContainsRune("\"\r\n\uFFFD", separator) {
		return fmt.Errorf(`--colsep must be one character, such as ',' or '\t', and not a quote or a line end; it is %q`, f.colsep)
	}
	table, err := batch.ReadTable(list, separator, f.header)
	if err != nil {
		return err
	}
	if table.Padded > 0 {
		note("line %d has a space at the start or the end of a value, which its task gets too; remove it if it is not meant", table.Padded)
	}
	job.Lines, job.Columns = table.Lines, table.Columns
	return nil
}

// note tells the user something that does not stop a run.
func note(format string, args ...any) { fmt.Fprintf(os.Stderr, "weft: "+format+"\n", args...) }
