package batch

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
)

func jobOf(command ...string) *Job {
	return &Job{Batch: client.Batch{Launch: launch.Spec{Command: command}}}
}

// expandAll checks a job, and returns what the cluster makes of each of its tasks.
func expandAll(job *Job) (all []launch.Instance, _ error) {
	if err := job.Check(); err != nil {
		return nil, err
	}
	expand, err := batchmaster.Expander(job.Proto())
	if err != nil {
		return nil, err
	}
	for place, task := range job.Tasks {
		task.Index = new(job.Index(place))
		own, err := expand(task.Proto())
		if err != nil {
			return nil, err
		}
		all = append(all, launch.InstanceFromProto(own))
	}
	return all, nil
}

// store returns a job as a rerun gets it, and what sets its first task apart.
func store(t *testing.T, job *Job) (*Job, launch.Instance) {
	t.Helper()
	tasks, err := expandAll(job)
	if err != nil {
		t.Fatal(err)
	}
	stored := job.Batch
	stored.Launch.Env, stored.Template.Env = maps.Clone(job.Launch.Env), maps.Clone(job.Template.Env)
	return storedJob(&stored), tasks[0]
}

func oneLine(line string) *Job {
	job := jobOf("x")
	job.SetLines([]string{line})
	return job
}

func TestSettingsTakePlaceholders(t *testing.T) {
	job := oneLine(`[a]*{#},\`)
	job.InheritEnv("INHERITED", "{}")
	if err := errors.Join(job.SetEnv("S", "<{}>${1}{{}}"), job.SetEnv("SAME", "{a,b}"), job.SetCwd("/d/{#}"), job.SetOutputs([]string{"{}.*", "log"})); err != nil {
		t.Fatal(err)
	}
	want := launch.Instance{
		Command: []string{"x"},
		Env:     map[string]string{"S": `<[a]*{#},\>${1}{}`, "WEFT_TASK_INDEX": "0"}, Cwd: "/d/0", Outputs: []string{`\[a\]\*\{#\}\,\\.*`, "log"},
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
