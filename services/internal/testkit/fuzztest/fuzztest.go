// Package fuzztest owns what fuzz tests share: the rule for a file's errors, and a way to damage messages.
package fuzztest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

// Files fuzzes the reader of a kind of file. A refusal must be a [*yamlfile.Error] that names the file.
func Files(f *testing.F, name string, seeds []string, load func(t *testing.T, path string) error) {
	f.Helper()
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), name)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		err := load(t, path)
		if e, ok := errors.AsType[*yamlfile.Error](err); err != nil && (!ok || e.File != path || strings.TrimSpace(e.Err.Error()) == "") {
			t.Fatalf("the error does not name the file and a cause: %#v", err)
		}
	})
}

// Read returns the text of the files that match a pattern, for seeds.
func Read(f *testing.F, pattern string) (texts []string) {
	f.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		f.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}
