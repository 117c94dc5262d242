package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// key is how a file names a field.
type key struct {
	name  string
	field []int
}

type keys []key

// keysOf includes the fields of embedded structs.
func keysOf(t reflect.Type) keys {
	var all keys
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if field.IsExported() && !field.Anonymous && name != "-" {
			all = append(all, key{cmp.Or(name, strings.ToLower(field.Name)), field.Index})
		}
	}
	return all
}

// fold makes max_attempts, Max-Attempts and maxAttempts the same.
func fold(typed string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, typed)
}

// SameKey reports whether two spellings are one key of a struct.
func SameKey(a, b string) bool { return fold(a) == fold(b) }

func (ks keys) find(typed string) (key, bool) {
	folded := fold(typed)
	i := slices.IndexFunc(ks, func(k key) bool { return fold(k.name) == folded })
	if i < 0 {
		return key{}, false
	}
	return ks[i], true
}

// suggest says how to fix an unknown key.
func (ks keys) suggest(typed string) string {
	if strings.Contains(typed, ":") {
		return "put a space after the colon"
	}
	names := make([]string, len(ks))
	for i, k := range ks {
		names[i] = k.name
	}
	name, _ := nearest(typed, names)
	return fmt.Sprintf("the nearest known key is %q (all of them: %s)", name, strings.Join(names, ", "))
}

// nearest returns the name that is fewest edits from typed, and how many.
func nearest(typed string, names []string) (name string, edits int) {
	folded := fold(typed)
	name = slices.MinFunc(names, func(a, b string) int { return distance(folded, fold(a)) - distance(folded, fold(b)) })
	return name, distance(folded, fold(name))
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
