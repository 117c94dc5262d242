package recovery

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

// One task ends before the fault, two during it, and one after it. Then a second wave runs.
func TestTasksSurvive(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		master    bool
		processes []string
	}{
		"their master":             {master: true},
		"the scheduler":            {processes: []string{cluster.Scheduler}},
		"NATS":                     {processes: []string{cluster.NATS}},
		"NATS and the services":    {processes: cluster.AllButNodes},
		"all but the node manager": {master: true, processes: cluster.AllButNodes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stage.New(t, cluster.Options{Nodes: 2, Lease: cluster.ShortLease})
			app := s.StartWaves(client.Submission{})
			s.Finish("1-0", 10)
			s.AwaitLine("attempt-1", "heard 1-0=10")
			ceilingBefore, _ := s.Ceiling(app)

			s.Kill(fault.processes...)
			if fault.master {
				s.Must(syscall.Kill(s.AwaitPid("master", 1), syscall.SIGKILL))
			}
			s.Finish("1-1", 11)
			s.Finish("1-2", 12)
			s.Restart(fault.processes...)

			diary, masters := "attempt-1", []status.Exit{0}
			want := []string{"heard 1-0=10", "heard 1-1=11", "heard 1-2=12"}
			if fault.master {
				diary, masters, want[0] = "attempt-2", []status.Exit{137, 0}, "handed 1-3"
				awaitTasks(s, app, 1)
				s.Cue("master", 0)
			}
			for _, line := range want {
				s.AwaitLine(diary, line)
			}
			if got := slices.Sorted(slices.Values(s.Lines(diary))); !slices.Equal(got, want) {
				t.Errorf("%s says %q, want %q", diary, got, want)
			}
			s.Finish("1-3", 13)

			awaitTasks(s, app, stage.WaveTasks)
			for _, task := range stage.Wave(2) {
				s.AwaitPid(task, 1)
			}
			checkNumbers(s, app, ceilingBefore, slices.Contains(fault.processes, cluster.Scheduler))
			for i, task := range stage.Wave(2) {
				s.Finish(task, 20+i)
			}
			report := s.Curtain(app, status.AppFinished, status.Succeeded)
			if got, want := report.Application.Finish.Diagnostics, "1-0=10 1-1=11 1-2=12 1-3=13 2-0=20 2-1=21 2-2=22 2-3=23"; got != want {
				t.Errorf("the masters counted %q, want %q", got, want)
			}
			s.WantRuns(1, append(stage.Wave(1), stage.Wave(2)...)...)
			s.WantExits(report, 0, masters...)
		})
	}
}

func awaitTasks(s *stage.Stage, app ids.App, tasks int) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprint(tasks, " tasks to be running"), func() bool {
		report, err := s.Client.App(s.Ctx, app)
		s.Must(err)
		return report.Running == tasks
	})
}

// checkNumbers compares the numbers so far with the key, now and as it was before the second wave.
func checkNumbers(s *stage.Stage, app ids.App, before ids.ContainerNumber, newLeader bool) {
	s.T.Helper()
	now, _ := s.Ceiling(app)
	for _, c := range s.History(app).Containers {
		switch n := c.ID.Number; {
		case n > now || c.Start.Ask == 1 && n > before:
			s.T.Errorf("%s is above the key, which was %d and is %d", c.ID, before, now)
		case newLeader && c.Start.Ask == 2 && n <= before:
			s.T.Errorf("a new scheduler issued %s, though the key was %d", c.ID, before)
		}
	}
}

func TestStartRecordsSurviveACrash(t *testing.T) {
	t.Parallel()
	s := stage.New(t, cluster.Options{Lease: cluster.ShortLease})
	s.Kill(cluster.HistoryWriter) // so that it has something to catch up on, too
	app := s.StartWaves(client.Submission{})
	s.Restart(cluster.HistoryWriter)
	before := s.History(app)
	s.Restart(cluster.AllButNodes...)

	after := s.History(app)
	if after.Application.Start == nil || after.Application.Finish != nil || len(after.Attempts) != 1 || len(after.Containers) != 1+stage.WaveTasks {
		t.Fatalf("the history is %+v, want the starts of an application, an attempt and %d containers", after, 1+stage.WaveTasks)
	}
	for i, c := range after.Containers {
		if c.Start == nil || c.Finish != nil || c.String() != before.Containers[i].String() {
			t.Errorf("the history has %v, want only the start %v", c, before.Containers[i])
		}
	}
	s.Must(s.Client.Kill(s.Ctx, app))
	report := s.Curtain(app, status.AppKilled, status.Killed)

	records := uint64(2 * (1 + len(report.Attempts) + len(report.Containers)))
	auditor := s.Auditor()
	cluster.Eventually(t, "the auditors' mirror to have every record once", func() bool {
		mirror, err := auditor.Stream(s.Ctx, "WEFT_HISTORY")
		return err == nil && mirror.CachedInfo().State.Msgs == records
	})
}

// runBatch starts `weft run` on tasks that each wait for a cue, and print their index.
func runBatch(s *stage.Stage, tasks int) (wait func() *history.Report) {
	s.T.Helper()
	const part = `echo "$WEFT_TASK_INDEX" >> "$0/batch.runs"; read -r cue < "$0/batch.cue"; echo "$WEFT_TASK_INDEX"`
	cmd := s.Command(append([]string{"run", "-n", strconv.Itoa(tasks), "--memory", "64M", "--"}, s.Script(part)...)...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	s.Must(cmd.Start())
	s.AwaitPid("batch", 1)
	return func() *history.Report {
		s.T.Helper()
		if err := cmd.Wait(); err != nil {
			s.T.Fatalf("weft run: %v\n%s", err, stderr.String())
		}
		want := make([]string, tasks)
		for i := range want {
			want[i] = strconv.Itoa(i)
		}
		slices.Sort(want)
		if got := slices.Sorted(strings.FieldsSeq(stdout.String())); !slices.Equal(got, want) {
			s.T.Errorf("weft run printed %v, want each index below %d once", got, tasks)
		}
		apps, err := s.Client.Apps(s.Ctx)
		s.Must(err)
		return s.Curtain(apps[0].ID, status.AppFinished, status.Succeeded)
	}
}

func TestABatchSurvivesARestartOfEachService(t *testing.T) {
	t.Parallel()
	const perVictim = 40
	victims := []string{
		cluster.HistoryWriter, cluster.ResourceTracker, cluster.AppMaster, cluster.HistoryWriter,
		cluster.ClientAPI, cluster.Scheduler, cluster.HistoryWriter, cluster.NATS,
	}
	s := stage.New(t, cluster.Options{Nodes: 2, VCores: "4", Lease: cluster.ShortLease})
	tasks := perVictim * len(victims)
	wait := runBatch(s, tasks)
	for i, victim := range victims {
		s.WaitReady()
		s.CueBatch(perVictim)
		s.AwaitPid("batch", i*perVictim+perVictim/3) // tasks are now starting and ending as fast as they can
		s.Restart(victim)
	}
	report := wait()
	if runs := len(s.Lines("batch.runs")); runs != tasks || len(report.Containers) != tasks || len(report.Attempts) != 1 {
		t.Errorf("%d tasks took %d runs, %d containers and %d attempts", tasks, runs, len(report.Containers), len(report.Attempts))
	}
}

func TestABatchLosesNothingInARestartOfItsNodeManager(t *testing.T) {
	t.Parallel()
	const tasks, slots, early = 20, 3, 5
	s := stage.New(t, cluster.Options{VCores: "3"})
	wait := runBatch(s, tasks)
	s.CueBatch(early)
	s.AwaitPid("batch", early+slots)
	s.Kill("node0")
	s.CueBatch(tasks - early) // three end with no manager
	s.Restart("node0")
	report := wait()
	if runs := len(s.Lines("batch.runs")); runs != tasks || len(report.Containers) != tasks || len(report.Attempts) != 1 {
		t.Errorf("%d tasks took %d runs, %d containers and %d attempts", tasks, runs, len(report.Containers), len(report.Attempts))
	}
}

// Its tasks are lost with it, and only they run again.
func TestABatchSurvivesANodeThatStopsItsContainers(t *testing.T) {
	t.Parallel()
	const tasks, slots, early = 20, 3, 5
	s := stage.New(t, cluster.Options{VCores: "3"})
	wait := runBatch(s, tasks)
	s.CueBatch(early)
	s.AwaitPid("batch", early+slots)
	s.Stop("node0")
	s.Restart("node0")
	s.AwaitPid("batch", early+slots+1) // so the old tasks are gone, and take no cue
	s.CueBatch(tasks - early)
	report := wait()
	if runs := len(s.Lines("batch.runs")); runs != tasks+slots {
		t.Errorf("%d tasks, of which %d were lost, took %d runs", tasks, slots, runs)
	}
	lost := 0
	for _, c := range report.Containers {
		if c.Finish.ExitStatus == status.ExitAborted && strings.Contains(c.Finish.Diagnostics, "its node manager") {
			lost++
		}
	}
	if lost < slots {
		t.Errorf("%d containers are said to be lost with their node manager, want %d tasks", lost, slots)
	}
	if len(report.Containers) != tasks+slots || len(report.Attempts) != 1 {
		t.Errorf("it took %d containers and %d attempts, so the node was granted more as it left", len(report.Containers), len(report.Attempts))
	}
}
