package runcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/config/textfile"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
)

// readList gives a job the lines of --each.
func (f *runFlags) readList(job *batch.Job) error {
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
		return f.readTable(job, textfile.Decode(list))
	}
	if f.null {
		lines, err := batch.ReadNullEnded(list)
		job.SetLines(lines)
		return err
	}
	lines, err := batch.ReadLines(textfile.Decode(list))
	job.SetLines(lines)
	if task := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); task >= 0 {
		cli.Note("the line of task %d looks empty but is %.40q, so it is run; remove the spaces to skip it", task, lines[task])
	} else if task := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != line }); task >= 0 {
		cli.Note("the line of task %d, %.40q, has a space at its start or its end, which the task gets too; remove it if it is not meant", task, lines[task])
	}
	if found := f.leftAsItIs(job, "1", "2"); found != "" {
		cli.Note("%s is passed on as it is; to make it a column, give --colsep", found)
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
		cli.Note("line %d has a space at the start or the end of a value, which its task gets too; remove it if it is not meant", table.Padded)
	}
	job.SetTable(table)
	if found := f.leftAsItIs(job, table.Words...); found != "" {
		cli.Note("%s is passed on as it is; if line %d names the columns, give --header", found, table.FirstLine)
	}
	return nil
}

// leftAsItIs returns the first of the names that the command or a flag has in braces, as if it were a placeholder.
func (f *runFlags) leftAsItIs(job *batch.Job, names ...string) string {
	for _, name := range names {
		placeholder := regexp.MustCompile(`(^|[^${])` + regexp.QuoteMeta("{"+name+"}"))
		if slices.ContainsFunc(slices.Concat(job.Launch.Command, f.env, f.outputs, []string{f.cwd}), placeholder.MatchString) {
			return "{" + name + "}"
		}
	}
	return ""
}
