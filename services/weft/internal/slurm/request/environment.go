package request

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm"
)

const configVariable = "WEFT_CONFIG"

var (
	// always are passed on whatever --export says. They stand for the login that Slurm would run on the node, and let the
	// job find Slurm's commands and the cluster.
	always = []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", configVariable}
	// ofThisProcess would mislead a job. Its node sets most of them.
	ofThisProcess = []string{"PWD", "OLDPWD", "TMPDIR", "SHLVL", "_", "HOSTNAME", "CUDA_VISIBLE_DEVICES"}
	// settings are a user's own, where the other SLURM_ variables in a job describe that job.
	settings = []string{"SLURM_MPI_TYPE", "SLURM_KILL_BAD_EXIT", "SLURM_LABELIO", "SLURM_OVERLAP", "SLURM_TIME_FORMAT"}
)

// Environment returns the variables of this process that --export gives to a job, and those that it sets.
func (r *Request) Environment() map[string]string {
	items := splitExport(r.Export)
	all := len(items) == 0 || slices.ContainsFunc(items, func(item string) bool { return strings.EqualFold(item, "ALL") })
	inJob := os.Getenv("SLURM_JOB_ID") != ""
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		ofSlurm := strings.HasPrefix(name, "SLURM_")
		switch {
		case slices.Contains(always, name):
		case name == "", slices.Contains(ofThisProcess, name), strings.HasPrefix(name, "WEFT_"):
			continue
		case name == "OMP_NUM_THREADS" && value == cmp.Or(os.Getenv(slurm.ThreadsVariable), os.Getenv("WEFT_VCORES")):
			continue // it is the default of the job that this process is in
		case inJob && ofSlurm && !slices.Contains(settings, name), !all && !ofSlurm:
			continue
		}
		env[name] = value
	}
	if path := env[configVariable]; path != "" {
		if full, err := filepath.Abs(path); err == nil { // the job may run in another folder
			env[configVariable] = full
		}
	}
	for _, item := range items {
		name, value, given := strings.Cut(item, "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if given && name != "" {
			env[name] = value
		}
	}
	return env
}

// splitExport splits at commas that are not in quotes. As in Slurm, it drops only the quotes around a whole item, so a value
// such as {"a":1} keeps its own.
func splitExport(list string) (items []string) {
	var quote byte
	start := 0
	for i := range len(list) {
		switch c := list[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == ',':
			items, start = append(items, unquoted(list[start:i])), i+1
		}
	}
	if start < len(list) {
		items = append(items, unquoted(list[start:]))
	}
	return items
}

func unquoted(item string) string {
	if last := len(item) - 1; last > 0 && item[0] == item[last] && (item[0] == '"' || item[0] == '\'') {
		return item[1:last]
	}
	return item
}

// asked returns the variables that a job has only if their option was given.
func (r *Request) asked(tasks int) map[string]string {
	env := map[string]string{}
	for name, n := range map[string]int{
		"NTASKS_PER_NODE": r.TasksPerNode, "NTASKS_PER_GPU": r.TasksPerGPU, "CPUS_PER_TASK": r.CPUsPerTask, "CPUS_PER_GPU": r.CPUsPerGPU,
		"GPUS": int(r.GPUs), "GPUS_PER_NODE": int(r.GPUsPerNode), "GPUS_PER_TASK": int(r.GPUsPerTask),
	} {
		if n > 0 {
			env["SLURM_"+name] = strconv.Itoa(n)
		}
	}
	if r.Tasks+r.TasksPerNode+r.TasksPerGPU > 0 {
		env["SLURM_NTASKS"], env["SLURM_NPROCS"] = strconv.Itoa(tasks), strconv.Itoa(tasks)
	}
	if r.MemoryUnit != "" {
		env["SLURM_MEM_PER_"+string(r.MemoryUnit)] = strconv.FormatInt(int64(r.Memory), 10)
	}
	for name, text := range map[string]string{"EXPORT_ENV": r.Export, "JOB_DEPENDENCY": r.Dependency, "JOB_QOS": r.Queue} {
		if text != "" {
			env["SLURM_"+name] = text
		}
	}
	if r.Job.Append {
		env["SLURM_OPEN_MODE"] = "a"
	}
	return env
}
