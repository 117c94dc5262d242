package squeue

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm/jobs"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
)

type row = *jobs.Record

func field(letter byte, name, header string, text func(row) string) layout.Field[row] {
	return layout.Field[row]{Letter: letter, Name: name, Header: header, Text: text}
}

func number(letter byte, name, header string, value func(row) int) layout.Field[row] {
	return ordered(field(letter, name, header, func(r row) string { return strconv.Itoa(value(r)) }), func(r row) int64 { return int64(value(r)) })
}

func duration(letter byte, name, header string, value func(row) (_ time.Duration, finite bool)) layout.Field[row] {
	f := field(letter, name, header, func(r row) string {
		if d, finite := value(r); finite {
			return layout.ShortClock(d)
		}
		return "UNLIMITED"
	})
	f.Whole = true
	return ordered(f, func(r row) int64 {
		if d, finite := value(r); finite {
			return int64(d)
		}
		return math.MaxInt64
	})
}

func ordered(f layout.Field[row], order func(row) int64) layout.Field[row] {
	f.Order = order
	return f
}

func fixed(text string) func(row) string { return func(row) string { return text } }

func fieldsAt(now time.Time) layout.Fields[row] {
	uids := jobs.UIDs{}
	return layout.Fields[row]{
		field('i', "jobarrayid", "JOBID", row.ID),
		field('A', "jobid", "JOBID", row.NumericID),
		field('F', "arrayjobid", "ARRAY_JOB_ID", row.Number),
		field('K', "arraytaskid", "ARRAY_TASK_ID", func(r row) string { return cmp.Or(r.Indexes(), "N/A") }),
		field('j', "name", "NAME", func(r row) string { return r.Name }),
		field('u', "username", "USER", func(r row) string { return string(r.App.User) }),
		field('U', "userid", "UID", func(r row) string { return uids.Of(string(r.App.User)) }),
		field('a', "account", "ACCOUNT", func(r row) string { return r.Account }),
		field('P', "partition", "PARTITION", func(r row) string { return r.Partition }),
		field('q', "qos", "QOS", fixed("normal")),
		field('v', "reservation", "RESERVATION", fixed(layout.Null)),
		field('Y', "schednodes", "SCHEDNODES", fixed(layout.Null)),
		field(0, "cluster", "CLUSTER", fixed(jobs.ClusterName)),
		number('p', "priority", "PRIORITY", func(r row) int { return int(r.App.Priority) }),
		number('Q', "prioritylong", "PRIORITY", func(r row) int { return int(r.App.Priority) }),

		field('T', "state", "STATE", func(r row) string { return string(r.State) }),
		field('t', "statecompact", "ST", func(r row) string { return r.State.Code() }),
		field('r', "reason", "REASON", row.Why),
		field('R', "reasonlist", "NODELIST(REASON)", nodesOrReason),
		field('E', "dependency", "DEPENDENCY", row.Dependency),
		number(0, "exit_code", "EXIT_CODE", func(r row) int { code, signal := r.Exit(); return code<<8 | signal }),
		number(0, "restartcnt", "RESTART_COUNT", func(r row) int { return r.Restarts }),

		field('V', "submittime", "SUBMIT_TIME", func(r row) string { return layout.Time(r.App.SubmittedAt, "N/A") }),
		field('S', "starttime", "START_TIME", func(r row) string { return layout.Time(r.Begins(), "N/A") }),
		field('e', "endtime", "END_TIME", endTime),
		duration('M', "timeused", "TIME", func(r row) (time.Duration, bool) { return r.Elapsed(now), true }),
		duration('l', "timelimit", "TIME_LIMIT", func(r row) (time.Duration, bool) { return r.TimeLimit, r.TimeLimit > 0 }),
		duration('L', "timeleft", "TIME_LEFT", func(r row) (time.Duration, bool) { return max(r.TimeLimit-r.Elapsed(now), 0), r.TimeLimit > 0 }),

		field('N', "nodelist", "NODELIST", row.NodeList),
		field('B', "batchhost", "EXEC_HOST", func(r row) string { return cmp.Or(r.FirstNode(), "n/a") }),
		number('D', "numnodes", "NODES", row.NodeCount),
		number('C', "numcpus", "CPUS", row.CPUs),
		number('c', "mincpus", "MIN_CPUS", func(r row) int { return r.CPUsPerTask }),
		number(0, "cpus-per-task", "CPUS_PER_TASK", func(r row) int { return r.CPUsPerTask }),
		number(0, "numtasks", "TASKS", func(r row) int { return r.Tasks }),
		ordered(field('m', "minmemory", "MIN_MEMORY", func(r row) string { return layout.Memory(r.NodeMemory()) }),
			func(r row) int64 { return int64(r.NodeMemory()) }),
		field('b', "tres-per-node", "TRES_PER_NODE", gres),
		field(0, "tres-alloc", "TRES_ALLOC", func(r row) string { return r.TRES() + ",billing=" + strconv.Itoa(r.CPUs()) }),

		field('k', "comment", "COMMENT", func(r row) string { return cmp.Or(r.Comment, layout.Null) }),
		field('o', "command", "COMMAND", func(r row) string { return cmp.Or(r.Command, layout.Null) }),
		field('Z', "workdir", "WORK_DIR", func(r row) string { return cmp.Or(r.Dir, layout.Null) }),
		field(0, "stdout", "STDOUT", func(r row) string { return r.Path(r.Output) }),
		field(0, "stderr", "STDERR", func(r row) string { return r.Path(cmp.Or(r.Error, r.Output)) }),
	}
}

func nodesOrReason(r row) string {
	switch r.State {
	case jobs.Pending, jobs.Failed, jobs.Timeout, jobs.OutOfMemory:
		return "(" + r.Why() + ")"
	default:
		return r.NodeList()
	}
}

func endTime(r row) string {
	if r.State == jobs.Running {
		return layout.Time(r.Ends(), "NONE")
	}
	return layout.Time(r.Ends(), "N/A")
}

func gres(r row) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(r.Gres)) {
		items = append(items, fmt.Sprintf("gres:%s:%d", name, r.Gres[name]))
	}
	return cmp.Or(strings.Join(items, ","), "N/A")
}
