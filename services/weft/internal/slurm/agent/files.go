package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	// noIndex is what Slurm puts for %a outside an array.
	noIndex = 4294967294
	// widestNumber is the most digits that a pattern can pad a number to.
	widestNumber = 10
)

// names has what each letter stands for in the pattern of a file's name.
type names map[byte]any

func (a *allocation) names(step string, node, task int) names {
	n := names{
		'A': a.Number, 'a': int64(noIndex), 'j': a.ID, 'J': a.ID, 'N': a.Nodes[node].Name, 'n': node, 's': step, 't': task,
		'u': os.Getenv("USER"), 'x': a.Job.Name, '%': "%",
	}
	if a.Job.IsArray() {
		n['a'] = a.Index
	}
	if number, err := strconv.Atoi(step); err == nil {
		n['s'], n['J'] = number, fmt.Sprintf("%d.%d", a.ID, number)
	}
	return n
}

var placeholder = regexp.MustCompile(`%[0-9]*[A-Za-z%]`)

// expand fills in a pattern. As in Slurm, a backslash anywhere in it turns that off.
func (n names) expand(pattern string) string {
	if strings.Contains(pattern, `\`) {
		return strings.ReplaceAll(pattern, `\`, "")
	}
	return placeholder.ReplaceAllStringFunc(pattern, func(match string) string {
		width, _ := strconv.Atoi(match[1 : len(match)-1])
		switch value := n[match[len(match)-1]].(type) {
		case nil:
			return match
		case string:
			return value
		default:
			return fmt.Sprintf("%0*d", min(width, widestNumber), value)
		}
	})
}

// files are those of a script or a step. Each is opened once, however many tasks write to it.
type files struct {
	dir     string
	flags   int
	outputs map[string]*os.File
	inputs  []*os.File
}

func newFiles(dir string, keep bool) *files {
	f := &files{dir: dir, flags: os.O_WRONLY | os.O_CREATE | os.O_APPEND, outputs: map[string]*os.File{}}
	if !keep {
		f.flags |= os.O_TRUNC
	}
	return f
}

func (f *files) path(name string) string {
	switch {
	case strings.EqualFold(name, "none"):
		return os.DevNull
	case filepath.IsAbs(name):
		return name
	}
	return f.dir + "/" + name // not cleaned, since .. may follow a link
}

// create also makes the file's folder, as Slurm does from version 23.02 on.
func (f *files) create(name string) (*os.File, error) {
	path := f.path(name)
	if file := f.outputs[path]; file != nil {
		return file, nil
	}
	file, err := os.OpenFile(path, f.flags, 0o666) //nolint:gosec // the submitter's umask applies
	if errors.Is(err, os.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil { //nolint:gosec // likewise
			file, err = os.OpenFile(path, f.flags, 0o666) //nolint:gosec // likewise
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the output file %s on %s, as user %d: %s", path, os.Getenv("WEFT_NODE"), os.Getuid(), reason(err))
	}
	f.outputs[path] = file
	return file, nil
}

func (f *files) open(name string) (*os.File, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, fmt.Errorf("cannot read the input file %s on %s: %s", f.path(name), os.Getenv("WEFT_NODE"), reason(err))
	}
	f.inputs = append(f.inputs, file)
	return file, nil
}

func (f *files) close() {
	for _, file := range f.outputs {
		_ = file.Close()
	}
	for _, file := range f.inputs {
		_ = file.Close()
	}
}
