// Package tutorial follows a page of docs/tutorials as its reader would, in one shell and an empty folder.
//
// Every block of the page has a part to play, so none can go untested:
//
//   - An sh block is run. One that ends with exit is typed into the block before it, which has opened a shell.
//   - A text block shows the output of the sh block before it.
//   - Any other block is a file, and the paragraph before it ends with "as `NAME`:".
package tutorial

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// step saves a file if it has a name, and otherwise runs commands.
type step struct {
	file, text   string
	typed, shown string
}

var block = regexp.MustCompile("(?s)(?:as `([^`]+)`:\n\n)?```(\\w*)\n(.*?)```")

func parse(page string) (steps []step, _ error) {
	for _, match := range block.FindAllStringSubmatch(page, -1) {
		file, language, text := match[1], match[2], match[3]
		last := len(steps) - 1
		followsCommands := last >= 0 && steps[last].file == "" && steps[last].shown == ""
		switch {
		case followsCommands && language == "text":
			steps[last].shown = text
		case followsCommands && language == "sh" && strings.HasSuffix(text, "\nexit\n"):
			steps[last].typed = text
		case file != "" || language == "sh":
			steps = append(steps, step{file: file, text: text})
		default:
			return nil, fmt.Errorf("this block is not commands, their output, or a file with a name:\n%s", text)
		}
	}
	return steps, nil
}

// varying matches what differs from one run to the next: the numbers in ids, a run's duration, and what a page leaves out.
var varying = regexp.MustCompile(`(?:_\d+){2,}|\\\([\d\\.ms]+s\\\)$|…`)

func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		all = append(all, strings.Join(strings.Fields(line), " "))
	}
	return all
}

// compare wants each line that is shown to be printed, and each line of standard output to be shown. Their order is free,
// as that of tasks is. Standard error may have more, since a busy machine adds notes about waiting.
func compare(shown, stdout, stderr string) error {
	unshown, notes := lines(stdout), lines(stderr)
	for _, line := range lines(shown) {
		matches := regexp.MustCompile("^" + varying.ReplaceAllStringFunc(regexp.QuoteMeta(line), wildcard) + "$").MatchString
		if at := slices.IndexFunc(unshown, matches); at >= 0 {
			unshown = slices.Delete(unshown, at, at+1)
		} else if !slices.ContainsFunc(notes, matches) {
			return fmt.Errorf("the page shows %q, which was not printed", line)
		}
	}
	if len(unshown) > 0 {
		return fmt.Errorf("the page does not show %q", unshown)
	}
	return nil
}

func wildcard(text string) string {
	if text[0] == '_' {
		return `[_\d]+`
	}
	return ".+"
}
