package tutorial

import (
	"slices"
	"testing"
)

func TestEveryBlockHasAPart(t *testing.T) {
	steps, err := parse("Save this as `a.c`:\n\n```c\nint a;\n```\n\n```sh\nweft shell\n```\n\n```sh\npwd\nexit\n```\n\n```text\n/\n```\n")
	want := []step{{file: "a.c", text: "int a;\n"}, {text: "weft shell\n", typed: "pwd\nexit\n", shown: "/\n"}}
	if err != nil || !slices.Equal(steps, want) {
		t.Errorf("got %q, %v", steps, err)
	}
	for _, page := range []string{"```python\npass\n```", "```text\nhi\n```", "```\nls\n```"} {
		if _, err := parse(page); err == nil {
			t.Errorf("%q would go untested", page)
		}
	}
}

func TestOutputMustBeWhatIsShown(t *testing.T) {
	for _, c := range []struct {
		shown, stdout, stderr string
		same                  bool
	}{
		{"a\nb\n", "b\na\n", "waiting\n", true},
		{"application_17_0001: 3 tasks (80ms)\n", "", "application_18_0002: 3 tasks (1.2s)\n", true},
		{"token=…\n", "token=abc\n", "", true},
		{"application_17_0001: 3 tasks (80ms)\n", "", "application_18_0002: 2 tasks (1.2s)\n", false},
		{"a\n", "a\na\n", "", false},
		{"a\na\n", "a\n", "", false},
		{"0.5\n", "015\n", "", false},
		{"", "a\n", "", false},
	} {
		if err := compare(c.shown, c.stdout, c.stderr); (err == nil) != c.same {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
