// Package testfile writes and reads the files of a test. Any error ends the test.
package testfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// Put writes a file that may be run, and returns its path.
func Put(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil { //nolint:gosec // some are run
		t.Fatal(err)
	}
	return path
}

// Bytes reads a file.
func Bytes(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Text reads the file whose path has these parts.
func Text(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Await waits until a file exists.
func Await(t *testing.T, dir, name string) {
	t.Helper()
	cluster.Eventually(t, name, func() bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil })
}

// HandOver copies a file to a folder that has nothing else.
func HandOver(t *testing.T, path string) string {
	t.Helper()
	return Put(t, t.TempDir(), filepath.Base(path), Text(t, path))
}

// Random returns bytes that do not compress, and that no store has yet.
func Random(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.Read(data)
	return data
}

// MadeBy runs a script in a new folder, and returns the folder.
func MadeBy(t *testing.T, script string) string {
	t.Helper()
	cmd := cluster.Program(t, "sh", "-ec", script)
	cmd.Dir = t.TempDir()
	if got := cluster.Run(t, cmd); got.Status != 0 {
		t.Fatalf("%s: %+v", script, got)
	}
	return cmd.Dir
}

// Example returns the path of something in docs/examples.
func Example(name string) string { return filepath.Join(cluster.Root(), "docs", "examples", name) }
