package batch

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// FuzzTaskList wants each line that is taken to reach its task's command, byte for byte.
func FuzzTaskList(f *testing.F) {
	for _, seed := range []string{"a\n\nb c\r\n", "\ufeff{}\n\xff", "\xff\xfea\x00\n\x00", "a\rb", "a\n\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, list []byte) {
		lines, err := ReadLines(bytes.NewReader(list))
		if err != nil {
			if !strings.Contains(err.Error(), "line") {
				t.Fatalf("the error names no line: %v", err)
			}
			return
		}
		job := jobOf("echo", "{}")
		job.SetLines(lines)
		tasks, err := expandAll(job)
		if err != nil {
			t.Fatal(err)
		}
		for task, line := range lines {
			command := tasks[task].Command
			if !slices.Equal(command, []string{"echo", line}) || line == "" || strings.ContainsAny(line, "\n\x00") {
				t.Fatalf("the line %q gives %q", line, command)
			}
		}
	})
}

// FuzzJobFile wants a damaged file to be refused, or to give no more than it holds.
func FuzzJobFile(f *testing.F) {
	file := writeJobFile(f, plan{Format: 2, Tasks: 2, HasLines: true}, "a", "bc")
	f.Add(file, uint8(1))
	f.Add(file[:30], uint8(0))
	f.Fuzz(func(t *testing.T, file []byte, i uint8) {
		_, _, _ = openJobFile(bytes.NewReader(file))
		if piece, err := (&jobFile{content: bytes.NewReader(file)}).piece(int(i)); err == nil && !bytes.Contains(file, piece) {
			t.Fatalf("piece %d is %q", i, piece)
		}
	})
}
