// Package apitest has what tests of requests share: how to judge a refusal, and the limits that the manual states.
package apitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/apierr"
)

// WantRefusal wants an error with this code and exactly this field, whose message holds text.
func WantRefusal(t testing.TB, err error, code apierr.Code, field, text string) {
	t.Helper()
	e, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		t.Errorf("got %v, want %s at %q saying %q", err, code, field, text)
	} else if e.Code != code || e.Field != field || !strings.Contains(e.Message, text) {
		t.Errorf("got %s at %q saying %.300q, want %s at %q saying %q", e.Code, e.Field, e.Message, code, field, text)
	}
}

// WantLimit tries one past a limit, which must be refused with the figure, and then the limit itself, which must pass.
func WantLimit(t testing.TB, limit int, code apierr.Code, field string, try func(n int) error) {
	t.Helper()
	WantRefusal(t, try(limit+1), code, field, strconv.Itoa(limit))
	if err := try(limit); err != nil {
		t.Errorf("the limit of %d itself got %v", limit, err)
	}
}

// Stated returns a figure of the table of limits in docs/reference/protocol.md: the one at an index, in the row that starts so.
// Tests take their figures from here, so neither the table nor the code can change alone.
func Stated(t testing.TB, row string, index int) int {
	t.Helper()
	_, table, _ := strings.Cut(manual(t), "## Limits")
	_, rest, found := strings.Cut(table, "\n| "+row)
	if !found {
		t.Fatalf("the manual has no limit on %q", row)
	}
	var figures []int
	for word := range strings.FieldsSeq(strings.NewReplacer(",", "", ";", "").Replace(strings.Split(rest, "|")[1])) {
		if n, err := strconv.Atoi(word); err == nil {
			figures = append(figures, n)
		} else if shift, ok := map[string]int{"KiB": 10, "MiB": 20}[word]; ok {
			figures[len(figures)-1] <<= shift
		} else if power, ok := strings.CutPrefix(word, "2^"); ok {
			n, _ := strconv.Atoi(power)
			figures = append(figures, 1<<n)
		}
	}
	return figures[index]
}

// manual looks upwards, since each test runs in the folder of its own package.
func manual(t testing.TB) string {
	t.Helper()
	dir, _ := os.Getwd() // without it the search fails, and says so
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "docs", "reference/protocol.md")); err == nil {
			return string(text)
		}
	}
	t.Fatal("no folder above this one has docs/reference/protocol.md")
	return ""
}

// Numbered joins n copies of a format with commas, each with its number from 1 up.
func Numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(items, ",")
}

// Text returns one of n bytes.
func Text(n int) string { return strings.Repeat("x", n) }

// Padded returns a message of exactly this size, given a way to make one that holds a long text.
func Padded[M proto.Message](size int, with func(text string) M) M {
	return with(Text(2*size - proto.Size(with(Text(size)))))
}
