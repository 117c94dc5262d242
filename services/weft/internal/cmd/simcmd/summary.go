package simcmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/status"
)

const (
	// maxSimRows is how many applications get a row each.
	maxSimRows = 50
	// maxSimStuck is how many a summary names of those that have a reason for not having finished.
	maxSimStuck = 5
)

// printSimSummary stands in for a row for each application.
func printSimSummary(t *cli.Table, r *report.Report) {
	row := func(name string, apps int, s report.Sum) {
		local := "-"
		if s.Locality != (report.Locality{}) {
			local = nodeLocal(s.Locality)
		}
		t.Row(name, apps, s.Finished, meanJob(s.MeanJob), local)
	}
	t.Row("TASKS", "APPS", "FINISHED", "MEAN JOB", "NODE-LOCAL")
	for _, size := range r.BySize {
		name := fmt.Sprint(size.MinTasks, " or more")
		if size.MaxTasks != nil {
			name = fmt.Sprint(size.MinTasks, " to ", *size.MaxTasks)
		}
		row(name, size.Apps, size.Sum)
	}
	sums, counts := map[string]report.Sum{}, map[string]int{}
	var stuck []*report.App
	for i := range r.Apps {
		app := &r.Apps[i]
		sum := sums[app.Queue]
		sum.Add(app)
		sums[app.Queue] = sum
		counts[app.Queue]++
		if app.State != status.AppFinished && app.Reason != "" {
			stuck = append(stuck, app)
		}
	}
	t.Row()
	t.Row("QUEUE", "APPS", "FINISHED", "MEAN JOB", "NODE-LOCAL")
	for _, queue := range slices.Sorted(maps.Keys(sums)) {
		row(cmp.Or(queue, "-"), counts[queue], sums[queue])
	}
	if len(stuck) > 0 {
		t.Row()
		t.Row("APP", "STATE", "REASON")
	}
	for _, app := range stuck[:min(len(stuck), maxSimStuck)] {
		t.Row(app.Name, app.State, app.Reason)
	}
	if len(stuck) > maxSimStuck {
		t.Row(fmt.Sprintf("and %d more, which --json lists", len(stuck)-maxSimStuck))
	}
}

func meanJob(s *report.Seconds) string {
	if s == nil {
		return "-"
	}
	return fmt.Sprintf("%.2fs", *s)
}

func nodeLocal(l report.Locality) string { return fmt.Sprintf("%.2f%%", 100*l.NodeShare()) }
