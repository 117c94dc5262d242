// Package lazyregexp compiles a pattern at its first use. One with a counted repeat or a Unicode class takes up to half a
// millisecond to compile, which a package's variable would add to every start of the binary.
package lazyregexp

import (
	"regexp"
	"sync"
)

// Regexp is a pattern that is known to be valid.
type Regexp func() *regexp.Regexp

// New compiles nothing.
func New(pattern string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// MatchString is [regexp.Regexp.MatchString].
func (r Regexp) MatchString(text string) bool { return r().MatchString(text) }
