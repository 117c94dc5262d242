// Package expect has the checks that tests of several packages make. Each fails the test, and says what it found.
package expect

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Result checks a command's exit status, and that its standard error has each of the phrases.
func Result(t *testing.T, got cluster.Result, exit int, phrases ...string) {
	t.Helper()
	if got.Status != exit || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got.Stderr, p) }) {
		t.Errorf("want status %d and %q; got status %d and:\n%.2000s%.2000s", exit, phrases, got.Status, got.Stdout, got.Stderr)
	}
}

// Exit runs weft with no cluster, and checks its status, a phrase on standard error, and that it prints nothing else.
func Exit(t *testing.T, status int, message string, args ...string) {
	t.Helper()
	if got := cluster.Run(t, cluster.Command(t, args...)); got.Status != status || !strings.Contains(got.Stderr, message) || got.Stdout != "" {
		t.Errorf("weft %q: got %+v, want status %d and %q", args, got, status, message)
	}
}

// Printed checks the lines of standard output, in any order. The wanted ones must be sorted.
func Printed(t *testing.T, got cluster.Result, want ...string) {
	t.Helper()
	if !slices.Equal(SortedLines(got.Stdout), want) {
		t.Errorf("got %q, want %q\n%s", got.Stdout, want, got.Stderr)
	}
}

// SortedLines splits text whose lines may have come in any order.
func SortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n"))
}

// JSON checks values by their paths, such as attempts.0.state, so that it knows nothing of Go's structs.
func JSON(t *testing.T, report any, want map[string]any) {
	t.Helper()
	got := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, inner := range v {
				walk(path+"."+key, inner)
			}
		case []any:
			got[path+".#"] = float64(len(v))
			for i, inner := range v {
				walk(fmt.Sprint(path, ".", i), inner)
			}
		default:
			got[path] = v
		}
	}
	walk("", report)
	for path, value := range want {
		if got["."+path] != value {
			t.Errorf("%s is %#v, want %#v", path, got["."+path], value)
		}
	}
}

// PartOf compares two JSON values, of which the second may have further keys.
func PartOf(t *testing.T, path string, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			PartOf(t, path+"."+key, value, object[key])
		}
	case []any:
		list, _ := got.([]any)
		if len(list) != len(want) {
			t.Errorf("%s has %d items, want %d", path, len(list), len(want))
		}
		for i := range min(len(list), len(want)) {
			PartOf(t, path+"."+strconv.Itoa(i), want[i], list[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
}

// Tree checks every file beneath a folder, each given as PATH=CONTENT, with spaces between.
func Tree(t *testing.T, dir, want string) {
	t.Helper()
	var got []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, strings.TrimPrefix(path, dir+"/")+"="+strings.TrimSpace(testfile.Text(t, path)))
		}
		return err
	})
	if strings.Join(got, " ") != want {
		t.Errorf("got %.500q (%v), want %q", got, err, want)
	}
}

// Working checks that the cluster runs a task.
func Working(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	if got := c.MustRun("run", "--", "echo", "still working"); got != "still working\n" {
		t.Errorf("a task printed %q", got)
	}
}
