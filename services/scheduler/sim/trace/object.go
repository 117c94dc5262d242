package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

// object is a JSON object that knows its line. As in SLS, a number may be written as a string.
// Keys are in lower case, however they are typed.
type object struct {
	numbers
	line int
	raw  []byte
	keys map[string]json.RawMessage
}

var newline = []byte("\n")

// eachObject calls do for each of the objects that follow one another in a file.
func eachObject(path string, text []byte, do func(*object) error) error {
	decoder, line := json.NewDecoder(bytes.NewReader(text)), 1
	for {
		var raw json.RawMessage
		rest := text[decoder.InputOffset():]
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return nil
		}
		blank := len(rest) - len(bytes.TrimLeft(rest, " \t\r\n"))
		line += bytes.Count(rest[:blank], newline)
		// A decoder's own offsets leave out the space between values.
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && errors.As(json.Unmarshal(rest[blank:], &raw), &syntax) {
			return yamlfile.Errorf(path, line+bytes.Count(rest[blank:][:max(syntax.Offset-1, 0)], newline), "not valid JSON: %v", syntax)
		} else if err != nil {
			return yamlfile.Errorf(path, line, "not valid JSON: the file ends before what starts here does")
		}
		if err := visit(line, raw, do); err != nil {
			fault, _ := errors.AsType[*yamlfile.Error](err)
			fault.File = path
			return fault
		}
		line += bytes.Count(raw, newline)
	}
}

// visit gives any error the line of the innermost object that it is about.
func visit(line int, raw []byte, do func(*object) error) error {
	o := &object{line: line, raw: raw, keys: map[string]json.RawMessage{}}
	var typed map[string]json.RawMessage
	err := json.Unmarshal(raw, &typed)
	for key, value := range typed {
		o.keys[strings.ToLower(strings.TrimSpace(key))] = value
	}
	switch {
	case err != nil || typed == nil:
		err = fmt.Errorf("expected an object in braces, not %.20q; an SLS file has objects one after another, with no list around them", raw)
	case len(o.keys) < len(typed):
		err = errors.New("two keys differ only in case or spaces; keep one")
	default:
		err = do(o)
		if o.err != nil {
			err = o.err
		}
	}
	if _, located := errors.AsType[*yamlfile.Error](err); err == nil || located {
		return err
	}
	return &yamlfile.Error{Line: line, Err: err}
}

// each calls do for each object in the list under a key.
func (o *object) each(key string, do func(*object) error) error {
	var items []json.RawMessage
	if json.Unmarshal(o.keys[key], &items) != nil || len(items) == 0 {
		return fmt.Errorf("%s: must be a list of one or more objects", key)
	}
	at := bytes.Index(o.raw, o.keys[key])
	line := o.line + bytes.Count(o.raw[:at], newline)
	for _, item := range items {
		start := at + bytes.Index(o.raw[at:], item)
		line += bytes.Count(o.raw[at:start], newline)
		if err := visit(line, item, do); err != nil {
			return err
		}
		at, line = start+len(item), line+bytes.Count(item, newline)
	}
	return nil
}

func (o *object) has(key string) bool { return o.keys[key] != nil && string(o.keys[key]) != "null" }

// text returns a string or a number as it is written, or "" if the key is left out.
func (o *object) text(key string) (text string) {
	raw := o.keys[key]
	if !o.has(key) || json.Unmarshal(raw, &text) == nil {
		return text
	}
	if raw[0] == '{' || raw[0] == '[' {
		o.refuse("%.80s: must be a single value", key)
	}
	return string(raw)
}

func (o *object) count(key string, otherwise int64, low, high float64) int64 {
	if !o.has(key) {
		return otherwise
	}
	return o.whole(key, o.text(key), low, high)
}

func (o *object) millis(key string) time.Duration {
	if !o.has(key) {
		return 0
	}
	return o.time(key, o.text(key), 0, time.Millisecond)
}
