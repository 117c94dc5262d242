package batch

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/weftrm/weft/shared/launch"
)

// store returns a job as a rerun gets it, and what sets its first task apart.
func store(t *testing.T, job *Job) (*Job, launch.Instance) {
	t.Helper()
	content, err := job.encode()
	if err := errors.Join(err, job.Check()); err != nil {
		t.Fatal(err)
	}
	file, err := openJobFile(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	own, err := file.instance(0)
	again, decodeErr := decodeJob(content)
	if err := errors.Join(err, decodeErr); err != nil {
		t.Fatal(err)
	}
	again.indexes = []int{0}
	return again, own
}

func oneLine(line string) *Job {
	return &Job{Launch: launch.Spec{Command: []string{"x"}}, Lines: []string{line}}
}

func TestSettingsTakePlaceholders(t *testing.T) {
	job := oneLine(`[a]*{#},\`)
	job.InheritEnv("INHERITED", "{}")
	if err := errors.Join(job.SetEnv("S", "<{}>${1}{{}}"), job.SetEnv("SAME", "{a,b}"), job.SetCwd("/d/{#}"), job.SetOutputs([]string{"{}.*", "log"})); err != nil {
		t.Fatal(err)
	}
	want := launch.Instance{
		Env: map[string]string{"S": `<[a]*{#},\>${1}{}`, "WEFT_TASK_INDEX": "0"}, Cwd: "/d/0", Outputs: []string{`\[a\]\*\{#\}\,\\.*`, "log"},
	}
	again, first := store(t, job)
	if _, second := store(t, again); !reflect.DeepEqual(first, want) || !reflect.DeepEqual(second, want) {
		t.Errorf("got %q, and then %q", first, second)
	}
}

func TestTheLineIsAddedUnlessTheTaskHasIt(t *testing.T) {
	for name, c := range map[string]struct {
		set   func(*Job) error
		added bool
	}{
		"a variable":          {func(j *Job) error { return j.SetEnv("S", "{}") }, false},
		"the folder":          {func(j *Job) error { return j.SetCwd("{}") }, false},
		"an output":           {func(j *Job) error { return j.SetOutputs([]string{"{}.gz"}) }, true},
		"only the index":      {func(j *Job) error { return j.SetEnv("S", "{#}") }, true},
		"a replaced variable": {func(j *Job) error { return errors.Join(j.SetEnv("S", "{}"), j.SetEnv("S", "")) }, true},
	} {
		job := oneLine("a")
		if err := c.set(job); err != nil {
			t.Fatal(err)
		}
		again, first := store(t, job)
		if slices.Contains(first.Command, "a") != c.added {
			t.Errorf("with the line in %s, the command is %q", name, first.Command)
		}
		if err := errors.Join(again.SetEnv("S", "fixed"), again.SetEnv("T", "{}")); err != nil {
			t.Fatal(err)
		}
		if _, second := store(t, again); !slices.Equal(second.Command, first.Command) || second.Env["T"] != "a" {
			t.Errorf("with the line in %s, a rerun has %q", name, second)
		}
	}
}

func TestBracesInTheSettingsOfAnOlderJobStay(t *testing.T) {
	job := oneLine("a")
	job.Launch.Env, job.Launch.Cwd, job.Launch.Outputs = map[string]string{"S": "{}"}, "/{}", []string{"{#}"}
	again, _ := store(t, job)
	if err := again.SetEnv("NEW", "{}"); err != nil {
		t.Fatal(err)
	}
	want := launch.Instance{Command: []string{"x", "a"}, Env: map[string]string{"NEW": "a", "WEFT_TASK_INDEX": "0"}}
	if _, got := store(t, again); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
