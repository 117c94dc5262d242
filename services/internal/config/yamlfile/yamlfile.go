// Package yamlfile owns how people's YAML files are read: strictly, and with a line in every error.
//
// A struct's keys are its fields' yaml tags, or their names, and match whatever their case, spaces,
// hyphens and underscores. An unknown key, a key given twice and a second document are errors. A key
// with no value leaves its field as it was. A string is the text as typed, so 1.10 stays 1.10.
// [time.Duration], [Size], [resource.Memory] and [resource.Cores] are read as on the command line.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/config/textfile"
)

// MaxFile keeps a wrong path, such as that of a data file or a device, from filling memory.
const MaxFile = 16 << 20

// Error is a file that cannot be used.
type Error struct {
	File string
	Line int // 0 if the fault is with the whole file
	Err  error
}

// Errorf returns an [*Error] with a formatted cause.
func Errorf(file string, line int, format string, args ...any) error {
	return &Error{File: file, Line: line, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s: line %d: %v", e.File, e.Line, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// At is a value that remembers its line, for errors that only its reader can find.
type At[T any] struct {
	Value  T
	Line   int    // 0 if the file does not give the value
	Source string // the file, or the source that [Key.Set] was given; "" if neither gives the value
}

// Errorf returns an [*Error] at the place that gave the value.
func (a At[T]) Errorf(format string, args ...any) error {
	return Errorf(a.Source, a.Line, format, args...)
}

// located is any [*At].
type located interface {
	locate(source string, line int) reflect.Value
}

func (a *At[T]) locate(source string, line int) reflect.Value {
	a.Source, a.Line = source, line
	return reflect.ValueOf(&a.Value).Elem()
}

// Forms is a value that can be written either as a single value or not, such as 40% or {memory: 4G}.
type Forms interface {
	// Form returns a pointer to what the file's form is read into.
	Form(single bool) any
}

// Load reads the file at path into what into points to. Every error is an [*Error].
func Load(path string, into any) error {
	data, err := Read(path)
	if err != nil {
		return err
	}
	return Decode(path, data, into)
}

// Read returns a file's text, and stops one past [MaxFile]. Every error is an [*Error].
func Read(path string) ([]byte, error) {
	data, err := read(path)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err // the path is said once
	}
	if err != nil {
		return nil, &Error{File: path, Err: err}
	}
	return data, nil
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(textfile.Decode(file), MaxFile+1))
}

// Decode is [Load] for a file that has been read. An empty one changes nothing.
func Decode(name string, data []byte, into any) error {
	if len(data) > MaxFile {
		return Errorf(name, 0, "the file is larger than the limit, %d MiB", MaxFile>>20)
	}
	var root *yaml.Node
	for parser := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := parser.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil
		case errors.Is(err, io.EOF):
			return newDecoder(name, len(data)).decode(root, reflect.ValueOf(into).Elem(), place{key: "the file"})
		case err != nil:
			return syntaxError(name, data, err)
		case isNull(document.Content[0]): // a stray ---
		case root != nil:
			return Errorf(name, document.Line, "a second document starts here, and only one is allowed; remove the --- or split the file")
		default:
			root = document.Content[0]
		}
	}
}
