package sacct

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/shared/resource"
)

// field is something that sacct can print.
type field struct {
	name  string
	width int // below 0, it is set to the left
	job   text
	step  text // of the step "batch", which is the job's script
}

type (
	row  = *jobs.Record
	text = func(row) string
)

func both(name string, width int, value text) field { return field{name, width, value, value} }

func jobOnly(name string, width int, value text) field { return field{name, width, value, fixed("")} }

func fixed(value string) text { return func(row) string { return value } }

func number(value func(row) int) text { return func(r row) string { return strconv.Itoa(value(r)) } }

// fieldsAt has the fields in the order in which a name that is cut short is looked up.
func fieldsAt(now time.Time) []field {
	uids := jobs.UIDs{}
	cpuTime := func(r row) time.Duration { return r.Elapsed(now) * time.Duration(r.CPUs()) }
	return []field{
		both("Account", 10, func(r row) string { return r.Account }),
		both("AllocCPUS", 10, number(row.CPUs)),
		both("AllocNodes", 10, number(row.NodeCount)),
		{"AllocTRES", 10, allocated, row.TRES},
		both("Cluster", 10, fixed(jobs.ClusterName)),
		jobOnly("Comment", 14, func(r row) string { return r.Comment }),
		both("CPUTime", 10, func(r row) string { return layout.Clock(cpuTime(r)) }),
		both("CPUTimeRAW", 10, number(func(r row) int { return int(cpuTime(r).Seconds()) })),
		both("Elapsed", 10, func(r row) string { return layout.Clock(r.Elapsed(now)) }),
		both("ElapsedRaw", 10, number(func(r row) int { return int(r.Elapsed(now).Seconds()) })),
		both("End", 19, func(r row) string { return layout.Time(r.End, "Unknown") }),
		{"ExitCode", 8, row.ExitCode, stepExitCode},
		{"JobID", -12, row.ID, func(r row) string { return r.ID() + ".batch" }},
		{"JobIDRaw", -12, row.RawID, func(r row) string { return r.RawID() + ".batch" }},
		{"JobName", 10, func(r row) string { return r.Name }, fixed("batch")},
		{"MaxRSS", 10, fixed(""), peakMemory},
		both("NCPUS", 10, number(row.CPUs)),
		both("NNodes", 8, number(row.NodeCount)),
		both("NodeList", 15, func(r row) string { return cmp.Or(r.NodeList(), "None assigned") }),
		{"NTasks", 8, fixed(""), fixed("1")},
		jobOnly("Partition", 10, func(r row) string { return r.Partition }),
		jobOnly("Priority", 10, number(func(r row) int { return int(r.App.Priority) })),
		jobOnly("QOS", 10, fixed("normal")),
		jobOnly("Reason", 22, func(r row) string { return cmp.Or(r.Reason, "None") }),
		both("ReqCPUS", 8, number(row.CPUs)),
		jobOnly("ReqMem", 10, func(r row) string { return layout.Memory(r.NodeMemory() * resource.Memory(r.NodeCount())) }),
		both("ReqNodes", 8, number(row.NodeCount)),
		jobOnly("ReqTRES", 10, billed),
		both("Start", 19, start),
		{"State", 10, func(r row) string { return state(r, uids) }, stepState},
		{"Submit", 19, func(r row) string { return layout.Time(r.App.SubmittedAt, "") }, start},
		jobOnly("Timelimit", 10, func(r row) string { return layout.Limit(r.TimeLimit, layout.Clock, "UNLIMITED") }),
		jobOnly("TimelimitRaw", 10, func(r row) string { return layout.Limit(r.TimeLimit, minutes, "UNLIMITED") }),
		both("TotalCPU", 10, totalCPU),
		jobOnly("UID", 6, func(r row) string { return uids.Of(string(r.App.User)) }),
		jobOnly("User", 9, func(r row) string { return string(r.App.User) }),
		jobOnly("WorkDir", 20, func(r row) string { return r.Dir }),
	}
}

func minutes(d time.Duration) string { return strconv.Itoa(int((d + time.Minute - 1) / time.Minute)) }

func billed(r row) string { return fmt.Sprintf("billing=%d,%s", r.CPUs(), r.TRES()) }

func allocated(r row) string {
	if r.Start.IsZero() {
		return ""
	}
	return billed(r)
}

func start(r row) string {
	if r.State == jobs.Pending {
		return "Unknown"
	}
	return layout.Time(r.Start, "None")
}

func state(r row, uids jobs.UIDs) string {
	if r.CancelledBy != "" {
		return string(r.State) + " by " + uids.Of(r.CancelledBy)
	}
	return string(r.State)
}

// stepState is CANCELLED for a script that a signal ended, whoever sent that.
func stepState(r row) string {
	_, signal := r.Exit()
	if r.State == jobs.Running || r.State == jobs.Completed || r.State == jobs.OutOfMemory || r.State == jobs.Failed && signal == 0 {
		return string(r.State)
	}
	return string(jobs.Cancelled)
}

func stepExitCode(r row) string {
	if r.State != jobs.Failed && stepState(r) == string(jobs.Cancelled) {
		return "0:15"
	}
	return r.ExitCode()
}

func peakMemory(r row) string {
	if _, peak := r.Used(); peak > 0 {
		return strconv.FormatInt(peak>>10, 10) + "K"
	}
	return ""
}

// totalCPU has milliseconds below an hour.
func totalCPU(r row) string {
	cpu, _ := r.Used()
	if cpu == 0 || cpu >= time.Hour {
		return layout.Clock(cpu)
	}
	return fmt.Sprintf("%s.%03d", strings.TrimPrefix(layout.Clock(cpu), "00:"), cpu.Milliseconds()%1000)
}
