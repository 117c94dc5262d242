package jobs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

type container = history.ContainerOutline

func running(ask ids.Ask, index int) container {
	return container{Ask: ask, Index: index, StartedAt: time.Unix(1, 0)}
}

func ended(ask ids.Ask, index int, exit status.Exit, why string) container {
	c := running(ask, index)
	c.FinishedAt, c.ExitStatus, c.Diagnostics = time.Unix(2, 0), exit, why
	return c
}

func replaced(index int, exit status.Exit) container {
	c := ended(1, index, exit, "")
	c.Replaced = true
	return c
}

func TestHistoryGivesEachJobItsState(t *testing.T) {
	const (
		one, gang = "size=nodes:1", "size=nodes:2,requeue:1"
		stopped   = "released by its master"
		live      = status.Undefined
	)
	for _, c := range []struct {
		tag        string
		final      status.Final
		why        string
		containers []container
		skips      []history.SkipOutline
		want       string // with every start
	}{
		{one, live, "", nil, nil, "7 PENDING 0:0"},
		{one, live, "", []container{running(1, 0)}, nil, "7 RUNNING 0:0"},
		{one, status.Succeeded, "", []container{ended(1, 0, 0, "")}, nil, "7 COMPLETED 0:0"},
		{one, status.Failed, "", []container{ended(1, 0, 3, "")}, nil, "7 FAILED 3:0"},
		{one, status.Failed, "", []container{ended(1, 0, 137, "")}, nil, "7 FAILED 0:9"},
		{one, status.Failed, "", []container{ended(1, 0, 255, "")}, nil, "7 FAILED 255:0"},
		{one, status.Failed, "", []container{ended(1, 0, status.ExitTimeout, "")}, nil, "7 TIMEOUT 0:0"},
		{one, status.Failed, "", []container{ended(1, 0, status.ExitMemory, "")}, nil, "7 OUT_OF_MEMORY 0:125"},
		{one, status.Failed, "", []container{ended(1, 0, status.ExitAborted, "node n is LOST")}, nil, "7 NODE_FAIL 0:0"},
		{one, status.Failed, "", []container{ended(1, 0, status.ExitPreempted, "")}, nil, "7 PREEMPTED 0:0"},
		{one, status.Killed, "killed by ann", []container{ended(1, 0, status.ExitKilled, "")}, nil, "7 CANCELLED ann 0:0"},
		{one, status.Killed, "killed by ann", []container{replaced(0, status.ExitPreempted)}, nil, "7 PREEMPTED 0:0, 7 CANCELLED ann 0:0"},
		{one, status.Failed, neverRuns + "6 failed", nil, nil, "7 CANCELLED 0:0"},
		{one, status.Failed, "no node could hold it", nil, nil, "7 FAILED 1:0"},
		{one, live, "", []container{replaced(0, status.ExitRequeued)}, nil, "7 REQUEUED 0:0, 7 PENDING 0:0"},
		{one, live, "", []container{replaced(0, status.ExitAborted), running(1, 0)}, nil, "7 NODE_FAIL 0:0, 7 RUNNING 0:0"},

		{gang, live, "", []container{ended(1, 0, 0, ""), running(1, 1)}, nil, "7 RUNNING 0:0"},
		{gang, status.Failed, "", []container{ended(1, 0, status.ExitAborted, stopped), ended(1, 1, 3, "")}, nil, "7 FAILED 3:0"},
		{gang, status.Failed, "", []container{ended(1, 0, 1, ""), ended(1, 1, status.ExitMemory, "")}, nil, "7 OUT_OF_MEMORY 0:125"},
		{gang, live, "", []container{ended(1, 0, 1, ""), ended(1, 1, status.ExitAborted, "lost")}, nil, "7 NODE_FAIL 0:0, 7 PENDING 0:0"},
		{
			gang, status.Succeeded, "",
			[]container{ended(1, 0, status.ExitRequeued, ""), ended(1, 1, status.ExitAborted, stopped), ended(2, 0, 0, ""), ended(2, 1, 0, "")},
			nil, "7 REQUEUED 0:0, 7 COMPLETED 0:0",
		},

		{"array=0-8:2", live, "", nil, nil, "7_[0,2,4,6,8] PENDING 0:0"},
		{"array=0-20:2", live, "", nil, nil, "7_[0-20:2] PENDING 0:0"},
		{
			"array=1-7%2", live, "",
			[]container{running(3, 0), replaced(1, status.ExitRequeued), ended(1, 0, status.ExitKilled, "killed by bob")},
			[]history.SkipOutline{{Place: 5, Cause: "killed by ann"}},
			"7_1 CANCELLED bob 0:0, 7_2 REQUEUED 0:0, 7_2 PENDING 0:0, 7_3 RUNNING 0:0, 7_6 CANCELLED ann 0:0, 7_[4-5,7%2] PENDING 0:0",
		},
	} {
		var job Job
		job.read(&history.Outline{
			ID: ids.App{Number: 7}, Type: slurm.AppType, Tags: []string{c.tag}, FinalStatus: c.final, Diagnostics: c.why, Containers: c.containers, Skips: c.skips,
		})
		var got []string
		for _, r := range job.appendRecords(nil, &Query{EveryRun: true}, nil) {
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.ID(), r.State, r.CancelledBy, r.ExitCode())), " "))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s, %s, with %+v:\n got %s\nwant %s", c.tag, c.final, c.containers, strings.Join(got, ", "), c.want)
		}
	}
}
