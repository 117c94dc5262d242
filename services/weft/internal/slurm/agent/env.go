package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Variables that the node sets.
const (
	containerDir = "WEFT_CONTAINER_DIR"
	requeueFile  = "WEFT_REQUEUE_FILE"
	gpuVariable  = "CUDA_VISIBLE_DEVICES"
)

// allocation is a running job, as one of its nodes sees it.
type allocation struct {
	Job      *slurm.Job
	Number   int32 // of its application
	Index    int   // in its array
	ID       int64 // SLURM_JOB_ID
	Restarts int
	Start    time.Time
	End      time.Time // zero with no time limit
	Nodes    []node
	Here     int
	Key      string   // of its gang
	Env      []string // of this node's agent
}

type node struct {
	Name    string
	Address string // of its agent, if the job has other nodes
	GPUs    []string
}

func ownFolder() string { return filepath.Join(os.Getenv(containerDir), ".slurm") }

func number(variable string) int {
	n, _ := strconv.Atoi(os.Getenv(variable)) // one that is not set counts as 0
	return n
}

// fromEnvironment reads the job, and takes out of the environment what is not meant for its processes.
func fromEnvironment() (*agent, *Step, error) {
	app, err := ids.ParseApp(os.Getenv("WEFT_APP_ID"))
	if err != nil {
		return nil, nil, errors.New("this is no container of a job; nodes start this command, and people use sbatch or srun")
	}
	job, err := slurm.DecodeJob(os.Getenv(slurm.JobVariable))
	if err != nil {
		return nil, nil, err
	}
	step, err := decodeStep(os.Getenv(stepVariable))
	if err != nil {
		return nil, nil, err
	}
	a := &agent{requeued: make(chan struct{}, 1), signals: make(chan Signal, waitingSignals), allocation: allocation{
		Job: job, Number: app.Number, ID: int64(app.Number), Restarts: number("WEFT_RESTART_COUNT"), Start: time.Now(),
		Nodes: make([]node, job.Nodes), Here: number("WEFT_GANG_RANK"), Key: os.Getenv("WEFT_GANG_KEY"),
	}}
	if job.IsArray() {
		a.Index = number("WEFT_TASK_INDEX")
		a.ID = slurm.ElementID(a.Number, a.Index)
	}
	if job.Nodes == 1 {
		a.Here = 0
	}
	if ms := number("WEFT_DEADLINE"); ms > 0 {
		a.End = time.UnixMilli(int64(ms))
		a.deadline = a.Start.Add(a.End.Sub(a.Start)) // by a clock that is never set
	}
	a.Nodes[a.Here] = node{Name: os.Getenv("WEFT_NODE"), GPUs: strings.FieldsFunc(os.Getenv(gpuVariable), func(c rune) bool { return c == ',' })}
	forgetVariables(job.Nodes > 1)
	return a, step, nil
}

func forgetVariables(gang bool) {
	unwanted := []string{slurm.JobVariable, stepVariable}
	if gang { // PyTorch's would tell every task that it is rank 0 of as many as there are nodes
		first, _, _ := strings.Cut(os.Getenv("WEFT_GANG_HOSTS"), ",")
		for name, given := range map[string]string{
			"RANK": os.Getenv("WEFT_GANG_RANK"), "WORLD_SIZE": os.Getenv("WEFT_GANG_SIZE"), "LOCAL_RANK": "0",
			"MASTER_ADDR": first, "MASTER_PORT": os.Getenv("WEFT_GANG_PORT"),
		} {
			if os.Getenv(name) == given {
				unwanted = append(unwanted, name)
			}
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains(unwanted, name) || slices.ContainsFunc(ofAnotherJob, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			_ = os.Unsetenv(name) // the name is valid
		}
	}
}

// ofAnotherJob start the names of variables that a job may have inherited from the one that submitted it, and may not set itself.
var ofAnotherJob = []string{"SLURM_ARRAY_", "SLURM_STEP", "SLURM_RESTART_COUNT", "SLURM_JOB_", "SLURM_GPUS_ON_NODE", markVariable}

// provideCommands links Slurm's commands to this program. They go in front of PATH unless its srun is Weft's already, as it
// is not under --export=NONE, or where the submitter's folder is not shared.
func provideCommands() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range []string{"weft", "srun", "scontrol"} {
		if err := os.Symlink(self, filepath.Join(ownFolder(), name)); err != nil {
			return err
		}
	}
	found, _ := exec.LookPath("srun")
	if target, err := filepath.EvalSymlinks(found); err == nil && (target == self || filepath.Base(target) == "weft") && filepath.Base(filepath.Dir(found)) != ".slurm" {
		return nil
	}
	return os.Setenv("PATH", ownFolder()+":"+os.Getenv("PATH"))
}

func (a *allocation) cpusPerNode() int { return int(a.Job.NodeSize().VCores / resource.Core) }

func (a *allocation) nodeList(nodes []int) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = a.Nodes[n].Name
	}
	return strings.Join(names, ",")
}

// variables returns those that describe the job.
func (a *allocation) variables() []string {
	job := a.Job
	all, tasks := make([]int, job.Nodes), make([]int, job.Nodes)
	for n := range all {
		all[n], tasks[n] = n, job.TasksOn(n)
	}
	values := map[string]any{
		"JOB_ID": a.ID, "JOBID": a.ID, "JOB_NAME": job.Name, "CLUSTER_NAME": "weft", "JOB_PARTITION": cmp.Or(job.Partition, slurm.DefaultPartition),
		"JOB_NODELIST": a.nodeList(all), "NODELIST": a.nodeList(all), "JOB_NUM_NODES": job.Nodes, "NNODES": job.Nodes, "NODEID": a.Here,
		"CPUS_ON_NODE": a.cpusPerNode(), "JOB_CPUS_PER_NODE": counts(slices.Repeat([]int{a.cpusPerNode()}, job.Nodes)), "TASKS_PER_NODE": counts(tasks),
		"SUBMIT_DIR": job.SubmitDir, "SUBMIT_HOST": job.SubmitHost, "JOB_START_TIME": a.Start.Unix(),
		"JOB_USER": os.Getenv("USER"), "JOB_UID": os.Getuid(), "JOB_GID": os.Getgid(),
	}
	if job.Account != "" {
		values["JOB_ACCOUNT"] = job.Account
	}
	if !a.End.IsZero() {
		values["JOB_END_TIME"] = a.End.Unix()
	}
	if a.Restarts > 0 {
		values["RESTART_COUNT"] = a.Restarts
	}
	if gpus := len(a.Nodes[a.Here].GPUs); gpus > 0 {
		values["GPUS_ON_NODE"] = gpus
	}
	if ranges := job.Array.Ranges; len(ranges) > 0 {
		values["ARRAY_JOB_ID"], values["ARRAY_TASK_ID"], values["ARRAY_TASK_COUNT"] = a.Number, a.Index, job.Array.Len()
		values["ARRAY_TASK_MIN"], values["ARRAY_TASK_MAX"], values["ARRAY_TASK_STEP"] = ranges[0].First, ranges[len(ranges)-1].Last, 1
		if len(ranges) == 1 {
			values["ARRAY_TASK_STEP"] = ranges[0].Step
		}
	}
	env := append(prefixed(values), "SLURMD_NODENAME="+a.Nodes[a.Here].Name)
	for name, value := range job.Asked {
		env = append(env, name+"="+value)
	}
	return env
}

func prefixed(values map[string]any) (env []string) {
	for name, value := range values {
		env = append(env, fmt.Sprintf("SLURM_%s=%v", name, value))
	}
	slices.Sort(env)
	return env
}

// counts writes a number for each node as Slurm does, such as 2(x3),1.
func counts(each []int) string {
	var items []string
	for start, end := 0, 0; start < len(each); start = end {
		for end < len(each) && each[end] == each[start] {
			end++
		}
		item := strconv.Itoa(each[start])
		if end-start > 1 {
			item += fmt.Sprintf("(x%d)", end-start)
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}

// lookup returns the last value of a variable, which is the one that a process gets.
func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// ofTheContainer reports whether a variable is one that each container sets for itself, and that no task goes without.
func ofTheContainer(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, "WEFT_") && name != "WEFT_CONFIG" && name != markVariable
}
