package yamlfile

import (
	"reflect"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Key is one value of a file, for setting it from elsewhere, such as a flag.
type Key struct {
	Path []string // such as timeouts, lease
	Tag  reflect.StructTag

	field []int
}

// Keys returns the keys of a struct. A field whose type is a struct with no name is a section, and
// gives its own keys.
func Keys(file reflect.Type) []Key {
	var all []Key
	for _, k := range keysOf(file) {
		field := file.FieldByIndex(k.field)
		inner := []Key{{Tag: field.Tag}}
		if field.Type.Kind() == reflect.Struct && field.Type.Name() == "" {
			inner = Keys(field.Type)
		}
		for _, key := range inner {
			all = append(all, Key{slices.Concat([]string{k.name}, key.Path), key.Tag, slices.Concat(k.field, key.field)})
		}
	}
	return all
}

// Set gives the key a value in the struct that into points to. A single value is the text as typed,
// and a table is {key: value} and adds to what is there. Every error is an [*Error] that names source.
func (k Key) Set(into any, source, text string) error {
	if !utf8.ValidString(text) {
		return Errorf(source, 0, "%.80q is not UTF-8", text)
	}
	field := reflect.ValueOf(into).Elem().FieldByIndex(k.field)
	if at, ok := reflect.TypeAssert[located](field.Addr()); ok {
		field = at.locate(source, 0)
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if scalarParser(field) == nil {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return syntaxError(source, []byte(text), err)
		}
		if len(document.Content) > 0 {
			node = document.Content[0]
		}
	}
	return newDecoder(source, len(text)).decode(node, field, place{key: k.Path[len(k.Path)-1]})
}
