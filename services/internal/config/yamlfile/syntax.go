package yamlfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The parser gives its line only as text, and not at all if it is the first.
var syntaxPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// slips are the usual causes of an error, which the parser's own words do not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^ *```"), "remove the ``` of Markdown"},
	{regexp.MustCompile(`(^ *-?|:)\x{a0}`), "type a plain space in place of the no-break space"},
	{regexp.MustCompile(`(: |- |[\[,] ?)([@%]|\*($|[ ,\]]))`), "put text that starts with @, % or * in quotes"},
}

func syntaxError(name string, text []byte, err error) error {
	lines := strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }); i >= 0 {
		return Errorf(name, i+1, "%.80q is not UTF-8; save the file as that", lines[i])
	}
	match := syntaxPattern.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	// The parser may name the line after the slip, or the one before.
	for _, at := range []int{max(line, 1), line - 1, line + 1} {
		for _, slip := range slips {
			if at > 0 && at <= len(lines) && slip.pattern.MatchString(lines[at-1]) {
				return Errorf(name, at, "not valid YAML: %s, near %.80q; %s", match[2], lines[at-1], slip.advice)
			}
		}
	}
	if line > 0 && line <= len(lines) {
		return Errorf(name, line, "not valid YAML: %s, near %.80q", match[2], lines[line-1])
	}
	return Errorf(name, line, "not valid YAML: %s", match[2])
}
