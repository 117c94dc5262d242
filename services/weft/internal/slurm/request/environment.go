package request

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const configVariable = "WEFT_CONFIG"

var (
	// always are passed on whatever --export says. They stand for the login that Slurm would run on the node, and let the
	// job find Slurm's commands and the cluster.
	always = []string{"HOME", "USER", "LOGNAME", "SHELL", "PATH", configVariable}
	// ofThisProcess would mislead a job. Its node sets most of them.
	ofThisProcess = []string{"PWD", "OLDPWD", "TMPDIR", "SHLVL", "_", "HOSTNAME", "CUDA_VISIBLE_DEVICES"}
	// ofThisJob are set by the node, if this process is itself in a job.
	ofThisJob = []string{"OMP_NUM_THREADS", "RANK", "WORLD_SIZE", "LOCAL_RANK", "MASTER_ADDR", "MASTER_PORT"}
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
		case inJob && (ofSlurm || slices.Contains(ofThisJob, name)), !all && !ofSlurm:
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

// splitExport splits at commas that are not in quotes, and drops the quotes.
func splitExport(list string) (items []string) {
	var item []byte
	var quote byte
	for _, c := range []byte(list) {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == ',':
			items, item = append(items, string(item)), nil
		default:
			item = append(item, c)
		}
	}
	if len(item) > 0 {
		items = append(items, string(item))
	}
	return items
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
