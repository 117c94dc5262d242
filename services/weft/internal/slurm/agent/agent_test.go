package agent

import (
	"reflect"
	"slices"
	"testing"

	"github.com/weftrm/weft/services/weft/internal/slurm"
)

// twoNodes has four tasks of two CPUs, and two GPUs on each node.
func twoNodes() *allocation {
	job := &slurm.Job{Summary: slurm.Summary{Name: "train", Nodes: 2, Tasks: 4, CPUsPerTask: 2}, Asked: map[string]string{"SLURM_NTASKS": "4"}}
	return &allocation{Job: job, Number: 9, ID: 9, Nodes: []node{{Name: "a", GPUs: []string{"a0", "a1"}}, {Name: "b", GPUs: []string{"b0", "b1"}}}}
}

func TestPatterns(t *testing.T) {
	a := twoNodes()
	for _, c := range []struct{ step, pattern, want string }{
		{"batch", "%J-%s-%t-%n-%a-%3j", "9-batch-1-1-4294967294-009"},
		{"0", "%J-%s-%2t-%N-%x-%A-%%-%z-%", "9.0-0-01-b-train-9-%-%z-%"},
		{"0", "%99j", "0000000009"},
		{"0", `a\%j`, "a%j"},
	} {
		if got := a.names(c.step, 1, 1).expand(c.pattern); got != c.want {
			t.Errorf("%s gives %s, want %s", c.pattern, got, c.want)
		}
	}
}

func TestWhereAStepRuns(t *testing.T) {
	for name, c := range map[string]struct {
		step Step
		want []share // none if it is refused
	}{
		"the whole job":   {Step{}, []share{{0, 0, 2, nil}, {1, 2, 2, nil}}},
		"one node":        {Step{Nodes: 1}, []share{{0, 0, 2, nil}}},
		"uneven":          {Step{Tasks: 3}, []share{{0, 0, 2, nil}, {1, 2, 1, nil}}},
		"a task per CPU":  {Step{Tasks: 8}, []share{{0, 0, 4, nil}, {1, 4, 4, nil}}},
		"one on each":     {Step{TasksPerNode: 1}, []share{{0, 0, 1, nil}, {1, 1, 1, nil}}},
		"packed":          {Step{Tasks: 2, TasksPerNode: 2}, []share{{0, 0, 2, nil}}},
		"by name":         {Step{Tasks: 1, Only: []string{"b"}, GPUs: 1}, []share{{1, 0, 1, []string{"b0"}}}},
		"a GPU each":      {Step{Exclude: []string{"a"}, GPUsPerTask: 1}, []share{{1, 0, 2, []string{"b0", "b1"}}}},
		"overcommitted":   {Step{Tasks: 9, Nodes: 1, Overcommit: true}, []share{{0, 0, 9, nil}}},
		"too many tasks":  {Step{Tasks: 9}, nil},
		"too many CPUs":   {Step{Tasks: 1, CPUs: 5}, nil},
		"too many GPUs":   {Step{Tasks: 1, GPUs: 3}, nil},
		"an unknown node": {Step{Only: []string{"c"}}, nil},
		"no node left":    {Step{Relative: 2}, nil},
	} {
		a := twoNodes()
		var got []share
		if c.step.fit(a) == nil {
			got = c.step.place(a, a.rooms())
		}
		if !slices.EqualFunc(got, c.want, func(x, y share) bool {
			return x.Node == y.Node && x.First == y.First && x.Tasks == y.Tasks && slices.Equal(x.GPUs, y.GPUs)
		}) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheTasksOfAnExclusiveJobShareAllItsCPUs(t *testing.T) {
	a := &allocation{Job: &slurm.Job{Summary: slurm.Summary{Nodes: 1, Tasks: 2, CPUsPerTask: 1, WholeCPUs: 8}}}
	for _, c := range []struct{ tasks, cpus, want int }{{1, 0, 4}, {2, 0, 4}, {4, 0, 2}, {2, 3, 3}} {
		l := launch{Step: &Step{CPUs: c.cpus}, Grant: &grant{CPUs: max(c.cpus, 1), Shares: []share{{Tasks: c.tasks}}}}
		if got := l.threads(a); got != c.want {
			t.Errorf("%d tasks with -c%d get %d threads, want %d", c.tasks, c.cpus, got, c.want)
		}
	}
}

func TestAnArraysTaskIsFoundByItsNumber(t *testing.T) {
	got, err := slurm.ParseJobID("10070000003")
	if want, _ := slurm.ParseJobID("7_3"); err != nil || !reflect.DeepEqual(got, want) || slurm.ElementID(7, 3) != 10070000003 {
		t.Errorf("got %v, %v", got, err)
	}
}
