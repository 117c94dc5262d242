package yamlfile

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/config/duration"
	"github.com/weftrm/weft/shared/resource"
)

// scalarParser returns what sets into from text, or nil if into is not a single value.
func scalarParser(into reflect.Value) func(text string) error {
	switch target := into.Addr().Interface().(type) {
	case *time.Duration:
		return setter(into, duration.Parse)
	case *resource.Memory:
		return setter(into, resource.ParseMemory)
	case *resource.Cores:
		return setter(into, resource.ParseCores)
	case encoding.TextUnmarshaler:
		return func(text string) error { return target.UnmarshalText([]byte(strings.TrimSpace(text))) }
	}
	switch {
	case into.Kind() == reflect.String:
		return func(text string) error { into.SetString(text); return nil }
	case into.Kind() == reflect.Bool:
		return setter(into, parseBool)
	case into.CanInt():
		return setter(into, func(text string) (int64, error) { return parseInt(text, into.Type().Bits()) })
	case into.CanFloat():
		return setter(into, parseFloat)
	}
	return nil
}

func setter[T any](into reflect.Value, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		if err == nil {
			into.Set(reflect.ValueOf(value).Convert(into.Type()))
		}
		return err
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.80q is not true or false", text)
}

// parseInt reads decimal, so 010 is ten, not YAML's eight.
func parseInt(text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a whole number that fits in %d bits", text, bits)
	}
	return n, nil
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, fmt.Errorf("%.80q is not a number, such as 2 or 0.5", text)
	}
	return f, nil
}

// CurlyQuoted reports whether text starts with a word processor's quotation mark. A file must put it in real ones.
func CurlyQuoted(text string) bool { return strings.IndexAny(text, "“”„‘’") == 0 }

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "keys and values"
	default:
		return fmt.Sprintf("%.80q", node.Value)
	}
}
