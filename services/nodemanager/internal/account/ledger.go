package account

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/system/durable"
)

// What a line of the ledger can say. The rest of the line is of whom.
const (
	hadAccount = "account"   // a user was found to have an account here
	hasID      = "id"        // a user was given this id
	answered   = "directory" // a directory service has been up
)

// ledger is what a node remembers of accounts, a fact to a line. It is read for each use, since an admin may remove a line.
type ledger struct {
	path  string
	lines []string
}

func readLedger(path string) (*ledger, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read what the node knows of accounts: %w", err)
	}
	l := &ledger{path: path}
	for line := range strings.Lines(string(text)) {
		l.lines = append(l.lines, strings.TrimSpace(line))
	}
	return l, nil
}

func (l *ledger) has(words ...string) bool { return slices.Contains(l.lines, strings.Join(words, " ")) }

// hasAny reports whether a line starts with these words.
func (l *ledger) hasAny(words ...string) bool {
	prefix := strings.Join(words, " ") + " "
	return slices.ContainsFunc(l.lines, func(line string) bool { return strings.HasPrefix(line, prefix) })
}

func (l *ledger) add(words ...string) error {
	if l.has(words...) {
		return nil
	}
	l.lines = append(l.lines, strings.Join(words, " "))
	return durable.WriteFile(l.path, []byte(strings.Join(l.lines, "\n")+"\n"))
}
