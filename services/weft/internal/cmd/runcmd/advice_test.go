package runcmd

import (
	"slices"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

func TestAdviceGoesByTheHungriestTask(t *testing.T) {
	task := func(exit status.Exit, mib int64, cpu time.Duration) client.Outcome {
		return client.Outcome{
			Start: &history.ContainerStartData{Resources: resource.Size{Memory: resource.GiB, VCores: resource.Core}},
			End: &history.ContainerFinishData{
				FinishedAt: time.Time{}.Add(time.Minute), ExitStatus: exit, PeakMemoryBytes: mib << 20, CPUMillis: cpu.Milliseconds(),
			},
		}
	}
	brief := task(0, 900, 0)
	brief.End.FinishedAt = time.Time{}.Add(20 * time.Millisecond)
	for name, c := range map[string]struct {
		tasks []client.Outcome
		want  []string
	}{
		"idle": {[]client.Outcome{task(0, 100, 6*time.Second), task(0, 10, 0)}, []string{
			"each task asked for 1 GiB of memory, and none used more than 100 MiB; with --memory 192M more could run at once",
			"each task asked for --vcores 1, and none used more than 0.10 on average; with --vcores 0.2 more could run at once",
		}},
		"one is hungry":     {[]client.Outcome{task(0, 10, 0), task(0, 300, 20*time.Second)}, nil},
		"all failed":        {[]client.Outcome{task(1, 10, 0)}, nil},
		"too brief to tell": {slices.Repeat([]client.Outcome{brief}, 5000), nil},
		"not measured":      {[]client.Outcome{task(0, 0, time.Minute)}, nil},
		"killed": {[]client.Outcome{task(0, 10, time.Minute), task(status.ExitMemory, 20, 0), task(status.ExitTimeout, 10, 0)}, []string{
			"1 task was killed for using more than 1 GiB of memory; give more, as in: again --memory 2048M",
			"1 task ran out of time; give a longer --timeout",
		}},
	} {
		var u usage
		for _, task := range c.tasks {
			u.add(task)
		}
		if got := u.advice("again"); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
