package results

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// pattern is one of a launch's outputs.
type pattern struct {
	glob  string
	exact string // the one path that it names, if it has no special characters
	wild  bool   // it has *, ? or [, and so may match what its author never thought of

	dotNames []string // its parts that start with a dot
	found    bool     // something is at its exact path
}

func newPattern(glob string) *pattern {
	p := &pattern{glob: path.Clean(glob)}
	text, special := unescape(p.glob)
	p.wild = strings.ContainsAny(special, "*?[")
	if special == "" {
		p.exact = text
	}
	alternatives := strings.FieldsFunc(p.glob, func(r rune) bool { return strings.ContainsRune("/{,}", r) })
	for _, part := range slices.Concat(strings.Split(p.glob, "/"), alternatives) {
		if strings.HasPrefix(strings.TrimPrefix(part, `\`), ".") && doublestar.ValidatePattern(part) {
			p.dotNames = append(p.dotNames, part)
		}
	}
	return p
}

// unescape returns a glob without its escapes, and the special characters that had none.
func unescape(glob string) (text, special string) {
	var plain, others []byte
	for i := 0; i < len(glob); i++ {
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		} else if strings.IndexByte("*?[{", glob[i]) >= 0 {
			others = append(others, glob[i])
		}
		plain = append(plain, glob[i])
	}
	return string(plain), string(others)
}

func (p *pattern) matches(name string) bool {
	if p.exact != "" { // to doublestar, all bytes that are not UTF-8 are alike
		return name == p.exact
	}
	return doublestar.MatchUnvalidated(p.glob, name)
}

// skips reports whether dir is a dot folder, such as the .cache that programs make in HOME, that only a wildcard would reach.
func (p *pattern) skips(dir string) bool {
	base := path.Base(dir)
	return p.wild && strings.HasPrefix(base, ".") &&
		!slices.ContainsFunc(p.dotNames, func(name string) bool { return doublestar.MatchUnvalidated(name, base) })
}

// mayHold reports whether the pattern could match something beneath dir. In doubt it says yes.
func (p *pattern) mayHold(dir string) bool {
	glob := p.glob
	for part := range strings.SplitSeq(dir, "/") {
		head, rest, deeper := strings.Cut(glob, "/")
		if strings.Contains(head, "**") || !doublestar.ValidatePattern(head) { // as when braces hold a slash
			return true
		}
		if !deeper || !doublestar.MatchUnvalidated(head, part) {
			return false
		}
		glob = rest
	}
	return true
}

// namesLiterally reports whether the pattern leads to name, and has its last part as it is.
func (p *pattern) namesLiterally(name string) bool {
	parts, last := strings.Split(p.glob, "/"), strings.Count(name, "/")
	if last >= len(parts) {
		return false
	}
	text, special := unescape(parts[last])
	return special == "" && text == path.Base(name) && doublestar.MatchUnvalidated(path.Join(parts[:last+1]...), name)
}
