package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/apierr"
)

var (
	// subjectFields are the fields of a request that hold what the command was given as its argument, or as the flag of that name.
	subjectFields = []string{"id", "application_id", "attempt_id", "container_id", "node", "nodes", "window", "queue", "partition"}
	// predicates start the messages that go on from the name of their field, as in "node: is required".
	predicates = []string{"is", "has", "must", "needs", "cannot", "belongs"}
)

// Message returns an error as a user is to read it. Where a refusal names its subject itself, the request's field is left out.
func Message(err error) string {
	text := strings.TrimSpace(err.Error())
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		return text
	}
	field, _, _ := strings.Cut(refusal.Field, "[")
	if first, _, _ := strings.Cut(refusal.Message, " "); !slices.Contains(subjectFields, field) || slices.Contains(predicates, first) {
		return text
	}
	var lines []string // of errors that were joined
	for line := range strings.Lines(text) {
		if before, after, found := strings.Cut(" "+line, " "+refusal.Field+": "); found && (before == "" || strings.HasSuffix(before, ":")) {
			line = (before + " " + after)[1:]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "")
}
