package yamlfile

import (
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a small file stand for a huge or endless one.
const (
	maxAliased = 1_000_000
	maxDepth   = 200
)

// decoder walks the parser's tree itself. The library's decoder misreads in silence: 1.5 as the whole number 1, 010
// as 8, [ls, null] as [ls], and {RATE: 0,5} as two keys. It also matches keys only exactly, suggests none, names Go's
// types in errors, and passes over unknown keys below a value that keeps its line. A pass that mends the tree for it
// must know each node's type, so it is this same walk with a copy added.
type decoder struct {
	file   string
	budget int                   // values that may still be visited
	keys   map[reflect.Type]keys // of each struct met so far, since finding them costs more than reading one
}

func newDecoder(file string, size int) *decoder {
	return &decoder{file: file, budget: size + maxAliased, keys: map[reflect.Type]keys{}}
}

// place is where a value is.
type place struct {
	key   string // the nearest key above it
	depth int
}

func (p place) under(key string) place { return place{key, p.depth + 1} }

func (d *decoder) errorf(node *yaml.Node, format string, args ...any) error {
	return Errorf(d.file, node.Line, format, args...)
}

// visit returns what node stands for.
func (d *decoder) visit(node *yaml.Node, at place) (*yaml.Node, error) {
	d.budget--
	if d.budget < 0 || at.depth > maxDepth {
		return nil, d.errorf(node, "values nest more than %d deep, or aliases repeat more than %d of them", maxDepth, maxAliased)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (d *decoder) decode(node *yaml.Node, into reflect.Value, at place) error {
	node, err := d.visit(node, at)
	if err != nil {
		return err
	}
	switch target := into.Addr().Interface().(type) {
	case located:
		return d.decode(node, target.locate(d.file, node.Line), at)
	case Forms:
		return d.decode(node, reflect.ValueOf(target.Form(node.Kind == yaml.ScalarNode)).Elem(), at)
	case *Size:
		return d.size(node, target, at)
	}
	if parse := scalarParser(into); parse != nil {
		return d.scalar(node, parse, at)
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(node, into.Elem(), at)
	case reflect.Slice:
		return d.list(node, into, at)
	case reflect.Map:
		return d.table(node, into, at)
	case reflect.Struct:
		return d.fields(node, into, at)
	default:
		panic("yamlfile cannot read a " + into.Type().String())
	}
}

func (d *decoder) scalar(node *yaml.Node, parse func(string) error, at place) error {
	if node.Kind != yaml.ScalarNode {
		return d.errorf(node, "%s must be a single value, not %s; put text with [, { or : in quotes", at.key, describe(node))
	}
	if node.Style == 0 && node.Line != 0 && CurlyQuoted(node.Value) {
		return d.errorf(node, "%s: %.80q has curly quotes, which YAML keeps as text; type straight ones, in their place or around them", at.key, node.Value)
	}
	// The parser would drop the first word of such as `! test -f x` without a sound.
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return d.errorf(node, "%s: text that starts with ! must be in quotes", at.key)
	}
	if err := parse(node.Value); err != nil {
		return d.errorf(node, "%s: %w", at.key, err)
	}
	return nil
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, at place) error {
	if node.Kind != yaml.SequenceNode {
		return d.errorf(node, "%s must be a list, such as [a, b], not %s", at.key, describe(node))
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if err := d.decode(item, into.Index(i), at.under(at.key)); err != nil {
			return err
		}
	}
	return nil
}

// table reads a map, whose keys are the user's own and so are kept as typed.
func (d *decoder) table(node *yaml.Node, into reflect.Value, at place) error {
	entries, err := d.entries(node, at, func(key string) string { return key })
	if err != nil {
		return err
	}
	if into.IsNil() {
		into.Set(reflect.MakeMapWithSize(into.Type(), len(entries)))
	}
	for _, e := range entries {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(e.value, value, at.under(e.key.Value)); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(into.Type().Key()), value)
	}
	return nil
}

func (d *decoder) fields(node *yaml.Node, into reflect.Value, at place) error {
	entries, err := d.entries(node, at, fold)
	if err != nil {
		return err
	}
	keys, known := d.keys[into.Type()]
	if !known {
		keys = keysOf(into.Type())
		d.keys[into.Type()] = keys
	}
	for _, e := range entries {
		if first, _ := utf8.DecodeRuneInString(e.key.Value); first > unicode.MaxASCII && unicode.IsSpace(first) { // the key would count for an outer level
			return d.errorf(e.key, "%.80q is indented with a space that YAML does not count, as in text copied from a page; type plain spaces", e.key.Value)
		}
		if strings.HasPrefix(e.key.Value, "-") { // so would this one
			return d.errorf(e.key, "put a space after the dash in %.80q", e.key.Value)
		}
		key, ok := keys.find(e.key.Value)
		if !ok {
			return d.errorf(e.key, "unknown key %.80q; %s", e.key.Value, keys.suggest(e.key.Value))
		}
		if advice := into.Type().FieldByIndex(key.field).Tag.Get("blank"); isNull(e.value) && advice != "" { // leaving it out is not the safe reading
			return d.errorf(e.key, "%s has no value; %s", key.name, advice)
		} else if isNull(e.value) {
			continue
		}
		if err := d.decode(e.value, into.FieldByIndex(key.field), at.under(key.name)); err != nil {
			return err
		}
	}
	return nil
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, and then those that << adds. Two keys are the same if
// canonical makes them so.
func (d *decoder) entries(node *yaml.Node, at place, canonical func(string) string) ([]entry, error) {
	if node.Kind != yaml.MappingNode {
		return nil, d.errorf(node, "%s must be keys and values, such as {key: value}, not %s", at.key, describe(node))
	}
	var own, merged []entry
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Kind != yaml.ScalarNode {
			return nil, d.errorf(key, "a key must be a name, not %s; put text with [ or { in quotes", describe(key))
		}
		if i > 0 && node.Style&yaml.FlowStyle != 0 && cutOff(node.Content[i-1], key, value) {
			return nil, d.errorf(key, "in braces a comma ends a value, so %.80q is cut in two; write a number as 1.5 or 1500, put text in quotes, or give each key a value",
				node.Content[i-1].Value+","+key.Value)
		}
		if first, ok := lines[canonical(key.Value)]; ok {
			return nil, d.errorf(key, "the key %.80q is already given on line %d; keep one", key.Value, first)
		}
		lines[canonical(key.Value)] = key.Line
		if _, err := d.visit(key, at); err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, entry{key, value})
			continue
		}
		var err error
		if merged, err = d.merge(value, at.under(key.Value), canonical); err != nil {
			return nil, err
		}
	}
	for _, e := range merged {
		if _, ok := lines[canonical(e.key.Value)]; !ok {
			lines[canonical(e.key.Value)] = e.key.Line
			own = append(own, e)
		}
	}
	return own, nil
}

// cutOff reports whether a key in braces is the rest of the value before it, as b is in {hosts: a,b}.
func cutOff(before, key, value *yaml.Node) bool {
	if before.Value == "" || !isNull(value) || value.Value != "" || strings.Contains(key.Value, ":") {
		return false
	}
	// The parser keeps no trace of a colon but the room that it takes.
	noColon := value.Line == key.Line && value.Column == key.Column+utf8.RuneCountInString(key.Value)
	return noColon || strings.IndexFunc(key.Value, unicode.IsDigit) == 0
}

// merge returns the entries of a mapping, or of a list of them.
func (d *decoder) merge(node *yaml.Node, at place, canonical func(string) string) ([]entry, error) {
	sources := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		sources = node.Content
	}
	var all []entry
	for _, source := range sources {
		source, err := d.visit(source, at)
		if err != nil {
			return nil, err
		}
		entries, err := d.entries(source, at, canonical)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}
