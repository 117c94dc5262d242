package cli

import (
	"strings"
	"testing"
)

func TestColumnsStayInLineAroundARowWithEmptyLastCells(t *testing.T) {
	var got strings.Builder
	err := printTable(&got, func(t *Table) {
		t.Row("TASK", "PEAK MEMORY", "WHY")
		t.Row(0, "1 MiB", "")
		t.Row(1, "2 MiB", "killed")
	})
	if want := "TASK  PEAK MEMORY  WHY\n0     1 MiB\n1     2 MiB        killed\n"; err != nil || got.String() != want {
		t.Errorf("got %v and:\n%swant:\n%s", err, &got, want)
	}
}
