// Package request owns the options with which sbatch and srun ask for a job, and turns them into a submission.
//
// A command puts its own options in front of [Request.Options], parses, and then calls [Request.Plan].
package request

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/shared/resource"
)

// Request is a job's options as they were given. A number that is 0 was not.
type Request struct {
	// Job has what needs no working out. [Request.Plan] fills in its size and its folders.
	Job slurm.Job

	MinNodes, MaxNodes               int
	Tasks, TasksPerNode, TasksPerGPU int
	CPUsPerTask, CPUsPerGPU          int
	GPUs, GPUsPerNode, GPUsPerTask   int64
	Gres                             map[string]int64 // of each node
	Exclusive                        bool

	Memory     resource.Memory // with a MemoryUnit, 0 is all of a node's
	MemoryUnit MemoryUnit

	Export     string
	Queue      string
	Constraint string
	Dependency string
	Begin      time.Time

	// Warnings name the options that were given, and have no effect.
	Warnings []string

	gpuType string
}

// MemoryUnit says what an amount of memory is for. Its values are the ends of the names of a job's variables.
type MemoryUnit string

// The units.
const (
	PerNode MemoryUnit = "NODE"
	PerCPU  MemoryUnit = "CPU"
	PerGPU  MemoryUnit = "GPU"
)

// New returns a request with Slurm's defaults.
func New() *Request { return &Request{Job: slurm.Job{Summary: slurm.Summary{Requeue: true}}} }

// Exit statuses of Slurm's commands.
const (
	ExitFailed = 1
	ExitUsage  = 255
)

// failure is a bad option for which Slurm exits with [ExitFailed].
type failure struct{ error }

// StatusOf returns the exit status for an error of an option.
func StatusOf(err error) int {
	if _, ok := errors.AsType[failure](err); ok {
		return ExitFailed
	}
	return ExitUsage
}

// Options returns the options that set the request, and those that are refused or have no effect.
func (r *Request) Options() getopt.Table {
	j := &r.Job
	return slices.Concat(getopt.Table{
		getopt.Text("job-name", 'J', &j.Name),
		getopt.Text("partition", 'p', &j.Partition),
		getopt.Text("account", 'A', &j.Account),
		getopt.Text("comment", 0, &j.Comment),
		getopt.Text("chdir", 'D', &j.Dir),
		getopt.Text("output", 'o', &j.Output),
		getopt.Text("error", 'e', &j.Error),
		getopt.Text("input", 'i', &j.Input),
		getopt.Text("export", 0, &r.Export),
		getopt.Text("qos", 'q', &r.Queue),
		getopt.Text("constraint", 'C', &r.Constraint),
		getopt.Text("dependency", 'd', &r.Dependency),
		specified("time", 't', &j.TimeLimit, parseTimeLimit),
		specified("begin", 'b', &r.Begin, func(text string) (time.Time, bool) { return parseBegin(text, time.Now()) }),
		specified("signal", 0, &j.Signal, parseWarning),
		specified("open-mode", 0, &j.Append, parseOpenMode),
		{Long: "nodes", Short: 'N', Takes: getopt.Value, Set: r.setNodes},
		count("ntasks", 'n', &r.Tasks),
		count("ntasks-per-node", 0, &r.TasksPerNode),
		count("tasks-per-node", 0, &r.TasksPerNode),
		count("ntasks-per-gpu", 0, &r.TasksPerGPU),
		count("cpus-per-task", 'c', &r.CPUsPerTask),
		count("cpus-per-gpu", 0, &r.CPUsPerGPU),
		r.memory("mem", PerNode),
		r.memory("mem-per-cpu", PerCPU),
		r.memory("mem-per-gpu", PerGPU),
		{Long: "gres", Takes: getopt.Value, Set: r.setGres},
		r.gpus("gpus", 'G', &r.GPUs),
		r.gpus("gpus-per-node", 0, &r.GPUsPerNode),
		r.gpus("gpus-per-task", 0, &r.GPUsPerTask),
		{Long: "exclusive", Takes: getopt.Optional, Set: r.setExclusive},
	}, r.unsupported())
}

// variables has the option that each variable stands for, without the SBATCH_ or SLURM_ in front.
var variables = [][2]string{
	{"ACCOUNT", "account"},
	{"ARRAY_INX", "array"},
	{"BATCH", "batch"},
	{"BURST_BUFFER", "bb"},
	{"CLUSTERS", "clusters"},
	{"CONSTRAINT", "constraint"},
	{"CONTAINER", "container"},
	{"CORE_SPEC", "core-spec"},
	{"CPUS_PER_GPU", "cpus-per-gpu"},
	{"DISTRIBUTION", "distribution"},
	{"ERROR", "error"},
	{"EXCLUSIVE", "exclusive"},
	{"EXPORT", "export"},
	{"GET_USER_ENV", "get-user-env"},
	{"GPUS", "gpus"},
	{"GPUS_PER_NODE", "gpus-per-node"},
	{"GPUS_PER_TASK", "gpus-per-task"},
	{"GPU_BIND", "gpu-bind"},
	{"GPU_FREQ", "gpu-freq"},
	{"GRES", "gres"},
	{"GRES_FLAGS", "gres-flags"},
	{"HINT", "hint"},
	{"IGNORE_PBS", "ignore-pbs"},
	{"INPUT", "input"},
	{"JOB_NAME", "job-name"},
	{"MEM_BIND", "mem-bind"},
	{"MEM_PER_CPU", "mem-per-cpu"},
	{"MEM_PER_GPU", "mem-per-gpu"},
	{"MEM_PER_NODE", "mem"},
	{"NETWORK", "network"},
	{"NO_KILL", "no-kill"},
	{"NO_REQUEUE", "no-requeue"},
	{"OPEN_MODE", "open-mode"},
	{"OUTPUT", "output"},
	{"OVERCOMMIT", "overcommit"},
	{"PARTITION", "partition"},
	{"PROFILE", "profile"},
	{"QOS", "qos"},
	{"REQUEUE", "requeue"},
	{"RESERVATION", "reservation"},
	{"SIGNAL", "signal"},
	{"SPREAD_JOB", "spread-job"},
	{"THREADS_PER_CORE", "threads-per-core"},
	{"THREAD_SPEC", "thread-spec"},
	{"TIMELIMIT", "time"},
	{"USE_MIN_NODES", "use-min-nodes"},
	{"WAIT", "wait"},
	{"WAIT_ALL_NODES", "wait-all-nodes"},
	{"WCKEY", "wckey"},
}

// FromEnvironment sets the options of a table that have a variable with a prefix, such as SBATCH_.
func FromEnvironment(prefix string, table getopt.Table) error {
	for _, v := range variables {
		value, set := os.LookupEnv(prefix + v[0])
		option, known := table.Named(v[1])
		if !set || !known || option.Takes == getopt.Nothing && (value == "0" || strings.EqualFold(value, "no")) {
			continue
		}
		if err := option.Set(value); err != nil {
			return fmt.Errorf("%w, in %s", err, prefix+v[0])
		}
	}
	return nil
}
