// Package slurm says what a Slurm job is in Weft, for the commands in the packages below it. They use only the public
// client, and no service knows of them.
//
// A job is a batch of the type [AppType], and its id is the application's number. An array is one batch, whose tasks have
// the array's indexes. A job of several nodes is a gang, with a container for each node. The first process of each
// container is the node's own weft binary, which reads the [Job] from its environment and runs the script.
package slurm

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"maps"
	"syscall"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

const (
	// AppType is the type of every application that is a Slurm job.
	AppType = "slurm"
	// DefaultPartition is what Slurm's commands call the nodes that are in no partition.
	DefaultPartition = "default"
	// JobCommand is the hidden command of the weft binary that is the first process of a job's containers.
	JobCommand = "slurm-job"
	// JobVariable holds the job in the environment of that command. See [DecodeJob].
	JobVariable = "WEFT_SLURM_JOB"
	// ThreadsVariable has the OMP_NUM_THREADS that a step's task got by default, to tell that from a user's own.
	ThreadsVariable = "WEFT_SLURM_THREADS"
	// ScriptFile is the name of the job's script in each container's own folder.
	ScriptFile = "slurm_script"
)

// Job is a job as its containers need to know it. Only its owner and the cluster's admins can read it.
type Job struct {
	Summary

	Args       []string // of the script
	Input      string   // a pattern, as Output is; by default there is no input
	Append     bool     // output files are added to, and not emptied
	Signal     Warning
	SubmitDir  string
	SubmitHost string
	Umask      int

	// Asked has the variables that a job gets only if their option was given, such as SLURM_NTASKS and SLURM_MEM_PER_CPU.
	Asked map[string]string
}

// Warning is a signal that a job gets ahead of its time limit. The zero value is none.
type Warning struct {
	Signal    syscall.Signal
	Before    time.Duration
	BatchOnly bool // it goes to the script's own process, and not to the steps
}

// Submission returns the batch that runs the job. The script is an upload called [ScriptFile], and env is the job's
// environment. The caller adds what only the scheduler needs, such as a queue and dependencies.
func (j *Job) Submission(script launch.File, env map[string]string) (client.Submission, error) {
	// Unlike JSON, gob keeps paths and arguments that are not UTF-8.
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(j); err != nil {
		return client.Submission{}, fmt.Errorf("encode the job: %w", err)
	}
	all := map[string]string{}
	maps.Copy(all, env)
	all[JobVariable] = base64.StdEncoding.EncodeToString(encoded.Bytes())

	script.Name, script.Executable = ScriptFile, true
	b := &client.Batch{
		Launch: launch.Spec{
			NodeBinary: true, Command: []string{JobCommand}, Env: all, Files: []launch.File{script}, Timeout: j.TimeLimit,
			Cwd: j.Dir, Requeue: j.Requeue,
		},
		Count: j.Nodes, Gang: j.Nodes > 1, ShareMemory: j.Nodes > 1, Resources: j.NodeSize(), MaxRunning: j.Array.MaxRunning, NoRestart: !j.Requeue,
	}
	for index := range j.Array.All() {
		b.Tasks = append(b.Tasks, client.Task{Index: new(index)})
	}
	return client.Submission{Name: Shorten(j.Name), Type: AppType, Tags: j.Tags(), Batch: b}, nil
}

// DecodeJob reads the value of [JobVariable].
func DecodeJob(value string) (*Job, error) {
	var job Job
	if err := gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(value))).Decode(&job); err != nil {
		return nil, fmt.Errorf("%s holds no job: %w", JobVariable, err)
	}
	return &job, nil
}

// TasksOn returns how many of the job's tasks belong to one of its nodes, counted from 0.
func (s *Summary) TasksOn(node int) int {
	if node < s.Tasks%s.Nodes {
		return s.Tasks/s.Nodes + 1
	}
	return s.Tasks / s.Nodes
}

// NodeSize returns the size of each of the job's containers.
func (s *Summary) NodeSize() resource.Size {
	size := resource.Size{Memory: s.Memory, VCores: resource.Cores(max(s.TasksOn(0)*s.CPUsPerTask, s.WholeCPUs)) * resource.Core}
	if len(s.Gres) > 0 {
		size.Others = s.Gres
	}
	return size
}
