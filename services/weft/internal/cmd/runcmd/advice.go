package runcmd

import (
	"fmt"
	"math"
	"time"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

const (
	// farMore is how many times the most that any task used must have been asked for.
	farMore = 4

	// Until tasks have run for this long in all, to leave a task of the default size unused is not worth a word.
	longRun = time.Minute

	// The time of a shorter task goes mostly to starting it and to hearing of its end, so it seems idle.
	longTask = time.Second
)

// usage is what a run's tasks asked for, and the most that any of them used.
type usage struct {
	asked                 resource.Size
	memory                resource.Memory // 0 if no node said
	cores                 float64         // over a task's whole time
	ran, longest          time.Duration
	succeeded             bool // or what was used says little of what is needed
	outOfMemory, timedOut int
}

func (u *usage) add(t client.Outcome) {
	u.asked = t.Start.Resources
	switch t.End.ExitStatus {
	case status.ExitMemory:
		u.outOfMemory++
	case status.ExitTimeout:
		u.timedOut++
	case status.ExitSuccess:
		u.succeeded = true
	default:
	}
	took := t.End.FinishedAt.Sub(t.Start.StartedAt)
	if took <= 0 {
		return
	}
	u.ran, u.longest = u.ran+took, max(u.longest, took)
	u.memory = max(u.memory, resource.Memory((t.End.PeakMemoryBytes+1<<20-1)>>20))
	u.cores = max(u.cores, float64(t.End.CPUMillis)/1000/took.Seconds())
}

// advice returns what to ask for next time. Again is the start of a command that runs the failed tasks again.
func (u *usage) advice(again string) (lines []string) {
	if u.outOfMemory > 0 {
		lines = append(lines, fmt.Sprintf("%s killed for using more than %s of memory; give more, as in: %s --memory %dM",
			cli.Counted(u.outOfMemory, "task was", "tasks were"), u.asked.Memory, again, 2*int64(u.asked.Memory)))
	}
	if u.timedOut > 0 {
		lines = append(lines, cli.Counted(u.timedOut, "task", "tasks")+" ran out of time; give a longer --timeout")
	}
	if !u.succeeded || u.ran == 0 {
		return lines
	}
	leastMemory, leastCores := resource.GiB, 1.0
	if u.ran >= longRun {
		leastMemory, leastCores = 256*resource.MiB, 0.25
	}
	if u.outOfMemory == 0 && u.memory > 0 && u.asked.Memory >= farMore*u.memory && u.asked.Memory-u.memory > leastMemory {
		lines = append(lines, fmt.Sprintf("each task asked for %s of memory, and none used more than %s; with --memory %dM more could run at once",
			u.asked.Memory, u.memory, (int64(u.memory)*3/2/64+1)*64))
	}
	if asked := u.asked.VCores.Float(); u.longest >= longTask && asked >= farMore*u.cores && asked-u.cores > leastCores {
		lines = append(lines, fmt.Sprintf("each task asked for --vcores %s, and none used more than %.2f on average; with --vcores %g more could run at once",
			u.asked.VCores, max(u.cores, 0.01), math.Floor(u.cores*15+1)/10))
	}
	return lines
}
