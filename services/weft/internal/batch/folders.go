package batch

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/internal/tasklist"
)

// maxFileName is how many bytes the usual file systems allow in one name.
const maxFileName = 255

// Folders names the folder in which each task's results go.
type Folders struct {
	Root string // what no value leads out of: the path up to the last slash before any placeholder

	job   *Job
	below []part // the rest; nil if each folder is named by its task's index
}

// NumberedFolders returns DIR/INDEX for each task.
func NumberedFolders(dir string) *Folders { return &Folders{Root: dir} }

// Folders reads a path as the user wrote it. With a placeholder it is each task's folder, and with none it holds one for each index.
func (j *Job) Folders(written string) (*Folders, error) {
	parsed, err := j.parse(written)
	if err != nil {
		return nil, err
	}
	var start string
	for i, p := range parsed.parts {
		if p.value == literal {
			start += p.text
			continue
		}
		root, rest := path.Split(start)
		return &Folders{Root: path.Clean(root), job: j, below: append([]part{{text: rest}}, parsed.parts[i:]...)}, nil
	}
	return NumberedFolders(start), nil
}

// Numbered reports whether each folder is named by its task's index alone.
func (f *Folders) Numbered() bool { return f.below == nil }

// Of returns a task's folder, as a path from the root. The folders must have passed Check.
func (f *Folders) Of(index int) string {
	if f.Numbered() {
		return strconv.Itoa(index)
	}
	place, _ := f.job.Place(index)
	name, _ := f.expand(place)
	return name
}

// expand lets a value have slashes, so that a list of paths gives a tree of the same shape.
func (f *Folders) expand(place int) (string, error) {
	var name strings.Builder
	for _, p := range f.below {
		value := f.job.valueAt(place, p)
		switch {
		case p.value == literal:
		case strings.TrimSpace(value) == "":
			return "", fmt.Errorf("has no value for %s", f.job.placeholderName(p))
		case strings.HasPrefix(value, "/") || strings.Contains(value, "\x00") || path.Clean(value) == "." || leadsUp(value):
			return "", fmt.Errorf("has %.200q for %s, which names no folder inside %q", value, f.job.placeholderName(p), f.Root)
		}
		name.WriteString(value)
	}
	switch names := strings.Split(name.String(), "/"); {
	case leadsUp(name.String()):
		return "", fmt.Errorf("would have %.200q, which names no folder inside %q", name.String(), f.Root)
	case slices.ContainsFunc(names, func(n string) bool { return len(n) > maxFileName }):
		return "", fmt.Errorf("would have a folder whose name is longer than %d bytes", maxFileName)
	}
	return path.Clean(name.String()), nil
}

func leadsUp(name string) bool { return slices.Contains(strings.Split(name, "/"), "..") }

// Check refuses a folder that lies outside the root, and two that are the same or of which one holds the other.
// Canonical gives the same text for names that the file system does not tell apart.
func (f *Folders) Check(canonical func(string) string) error {
	if f.Numbered() {
		return nil
	}
	type folder struct {
		key   string
		place int
	}
	all := make([]folder, f.job.Len())
	for place := range all {
		name, err := f.expand(place)
		if err != nil {
			return fmt.Errorf("%s %w; correct the list, or name the folders by another column or by {#}", f.job.taskName(place), err)
		}
		all[place] = folder{canonical(name) + "/", place} // with the slash, what a folder holds sorts right after it
	}
	slices.SortStableFunc(all, func(a, b folder) int { return strings.Compare(a.key, b.key) })
	for i := 1; i < len(all); i++ {
		if strings.HasPrefix(all[i].key, all[i-1].key) {
			return f.clash(all[i-1].place, all[i].place, all[i].key == all[i-1].key)
		}
	}
	return nil
}

func (f *Folders) clash(first, second int, same bool) error {
	outer, inner := path.Join(f.Root, f.Of(f.job.Index(first))), path.Join(f.Root, f.Of(f.job.Index(second)))
	how := ""
	if !same {
		how = fmt.Sprintf(", which holds %.200q", inner)
	} else if outer != inner {
		how = fmt.Sprintf(", which this file system does not tell from %.200q", inner)
	}
	return fmt.Errorf("%s and %s would share the folder %.200q%s; add a column that tells them apart, or {#}",
		f.job.taskName(first), f.job.taskName(second), outer, how)
}

// valueAt returns what a part of a text is for the task at a place.
func (j *Job) valueAt(place int, p part) string {
	switch p.value {
	case literal:
		return p.text
	case taskIndex:
		return strconv.Itoa(j.Index(place))
	case wholeLine:
		return j.line(place)
	}
	if args := j.Tasks[place].Args; p.value <= len(args) { // a program may give its tasks different numbers of them
		return args[p.value-1]
	}
	return ""
}

func (j *Job) line(place int) string {
	if len(j.Tasks) == 0 {
		return ""
	}
	return tasklist.Line(j.Tasks[place].Line, j.Tasks[place].Args)
}

func (j *Job) taskName(place int) string { return TaskName(j.Index(place), j.line(place)) }

func (j *Job) placeholderName(p part) string {
	if p.value > 0 && p.value <= len(j.Columns.Names) {
		return "{" + j.Columns.Names[p.value-1] + "}"
	}
	return text{parts: []part{p}}.String()
}
