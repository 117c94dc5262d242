package scontrol

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/client"
)

func (s shower) jobs(ctx context.Context, c *client.Client, id string) error {
	named, err := slurm.ParseJobIDs(id)
	if err != nil {
		return jobs.ErrUnknown
	}
	now, uids, out := time.Now(), jobs.UIDs{}, layout.NewWriter()
	records, err := jobs.Find(ctx, c, jobs.Query{IDs: named, LiveSince: now.Add(-jobs.MinAge), Texts: true, WithCause: true})
	switch {
	case err != nil:
		return err
	case len(records) == 0 && id != "":
		return jobs.ErrUnknown
	case len(records) == 0:
		out.Text("No jobs in the system\n")
	}
	for i := range records {
		s.print(out, jobLines(&records[i], now, uids))
	}
	return out.Flush()
}

func jobLines(r *jobs.Record, now time.Time, uids jobs.UIDs) []string {
	id, mayRequeue := r.NumericID(), 0
	if r.Indexes() != "" {
		id += fmt.Sprintf(" ArrayJobId=%s ArrayTaskId=%s", r.Number(), r.Indexes())
	}
	if r.Array.MaxRunning > 0 {
		id += fmt.Sprint(" ArrayTaskThrottle=", r.Array.MaxRunning)
	}
	if r.Requeue {
		mayRequeue = 1
	}
	lines := []string{
		fmt.Sprintf("JobId=%s JobName=%s", id, r.Name),
		fmt.Sprintf("UserId=%s(%s)", r.App.User, uids.Of(string(r.App.User))),
		fmt.Sprintf("Priority=%d Account=%s QOS=normal", r.App.Priority, r.Account),
		fmt.Sprintf("JobState=%s Reason=%s Dependency=%s", r.State, strings.ReplaceAll(r.Why(), " ", "_"), r.Dependency()),
		fmt.Sprintf("Requeue=%d Restarts=%d ExitCode=%s", mayRequeue, r.Restarts, r.ExitCode()),
		fmt.Sprintf("RunTime=%s TimeLimit=%s", layout.Clock(r.Elapsed(now)), layout.Limit(r.TimeLimit, layout.Clock, "UNLIMITED")),
		"SubmitTime=" + layout.Time(r.App.SubmittedAt, ""),
		fmt.Sprintf("StartTime=%s EndTime=%s", layout.Time(r.Begins(), "Unknown"), layout.Time(r.Ends(), "Unknown")),
		"Partition=" + r.Partition,
		"NodeList=" + r.NodeList(),
	}
	add := func(key, value string) {
		if value != "" {
			lines = append(lines, key+"="+value)
		}
	}
	add("BatchHost", r.FirstNode())
	lines = append(lines,
		fmt.Sprintf("NumNodes=%d NumCPUs=%d NumTasks=%d CPUs/Task=%d", r.NodeCount(), r.CPUs(), r.Tasks, r.CPUsPerTask),
		fmt.Sprintf("TRES=%s,billing=%d", r.TRES(), r.CPUs()),
		fmt.Sprintf("MinCPUsNode=%d MinMemoryNode=%s", r.CPUsPerTask, layout.Memory(r.NodeMemory())),
		"Command="+cmp.Or(r.Command, layout.Null),
	)
	add("WorkDir", r.Dir)
	add("Comment", r.Comment)
	add("StdErr", r.Path(cmp.Or(r.Error, r.Output)))
	add("StdOut", r.Path(r.Output))
	add("WeftApplication", r.App.ID.String())
	return lines
}
