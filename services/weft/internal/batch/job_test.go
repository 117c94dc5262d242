package batch

import (
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
)

func TestReadLines(t *testing.T) {
	for text, want := range map[string][]string{
		"":                nil,
		"\r\n\n":          nil,
		"a\nb":            {"a", "b"},
		"a\r\n\r\nb\r\n":  {"a", "b"},
		"# b\n a \n\t\n":  {"# b", " a ", "\t"},
		"caf\xe9\na\rb\n": {"caf\xe9", "a\rb"},
	} {
		if got, err := ReadLines(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"a\n\nb\x00c\n": "line 3 has a NUL",
		"a\rb\rc\r":     "carriage returns",
		"a\n" + strings.Repeat("b", check.MaxLaunch+1): "line 2 is longer",
	} {
		if _, err := ReadLines(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}

func TestCheckRefusesWhatWouldNotFitALaunch(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	withInput := func(name string) client.Task {
		return client.Task{Args: []string{name}, Files: []launch.File{{Name: name}}}
	}
	for want, batch := range map[string]client.Batch{
		"makes a command of":  {Launch: launch.Spec{Command: []string{"echo", "{}{}", "{}"}}, Tasks: []client.Task{{Args: []string{"a"}}, {Args: []string{long}}}},
		"and its environment": {Launch: launch.Spec{Command: []string{"echo"}, Env: map[string]string{"A": long, "B": long, "C": long}}},
		"pass fewer variables": {
			Launch: launch.Spec{Command: []string{"echo"}, Env: map[string]string{"A": strings.Repeat("x", check.MaxLaunch-200)}},
			Tasks:  []client.Task{withInput("a"), withInput(long[:200])},
		},
	} {
		job := Job{Batch: batch}
		if err := job.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
