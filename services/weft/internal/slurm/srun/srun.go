// Package srun is Slurm's command that runs a program and waits for it: as a step of the job that it is in, or else as a job
// of its own. The step itself is run by package agent.
package srun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
	"github.com/weftrm/weft/services/weft/internal/slurm/request"
	"github.com/weftrm/weft/shared/resource"
)

const program slurm.Program = "srun"

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int {
	job, err := agent.Find(ctx)
	if err != nil {
		program.Report(err)
		return request.ExitFailed
	}
	o, err := parse(job, args)
	switch {
	case err != nil:
		program.Report(err)
		return request.StatusOf(err)
	case o.help:
		fmt.Print(help)
		return 0
	case o.version:
		fmt.Println(slurm.Version)
		return 0
	case len(o.step.Command) == 0:
		fmt.Fprintln(os.Stderr, "srun: fatal: No command given to execute.")
		return request.ExitFailed
	}
	s, asked := &o.step, &o.Job
	s.Input, s.Output, s.Error, s.Append = asked.Input, asked.Output, asked.Error, asked.Append
	s.CPUs, s.GPUsPerTask = o.CPUsPerTask, int(o.GPUsPerTask)
	if s.Terminal && (s.Input+s.Output+s.Error != "" || s.Label) {
		program.Errorf("--pty cannot go with --input, --output, --error or --label")
		return request.ExitFailed
	}
	run := o.runAlone
	if job != nil {
		run = o.runStep
	}
	status, err := run(ctx)
	if err != nil {
		program.Report(err)
		return cmp.Or(status, request.ExitFailed)
	}
	return status
}

func (o *options) warn() {
	for _, warning := range o.Warnings {
		program.Warnf("%s", warning)
	}
}

func variable(name string) int {
	n, _ := strconv.ParseUint(os.Getenv(name), 10, 20) // one that is not set counts as 0
	return int(n)
}

// runStep runs the command in the job that this process is part of.
func (o *options) runStep(ctx context.Context) (_ int, err error) {
	if o.CPUsPerGPU > 0 {
		o.Warn("--cpus-per-gpu has no effect on a step in Weft; give --cpus-per-task")
	}
	for name, amount := range o.Gres {
		if name != resource.GPU && amount > 0 {
			o.Warn("--gres=" + name + " has no effect on a step in Weft, which shares out only CPUs and GPUs")
		}
	}
	o.warn()
	s, job := &o.step, o.job.Job()
	if s.Dir = o.Job.Dir; !filepath.IsAbs(s.Dir) {
		here, err := syscall.Getwd()
		if err != nil {
			return 0, fmt.Errorf("find the current folder: %w", err)
		}
		s.Dir = filepath.Join(here, s.Dir)
	}
	s.Tasks, s.TasksPerNode, s.TimeLimit = o.Tasks, o.TasksPerNode, o.Job.TimeLimit
	s.Nodes = max(o.MinNodes, min(o.MaxNodes, job.Nodes))
	s.GPUs, s.GPUsPerNode = int(o.GPUs), int(max(o.GPUsPerNode, o.Gres[resource.GPU]))
	s.Overlap = s.Overlap || os.Getenv("SLURM_STEP_ID") != "" // or it would wait for the step that it is in
	if s.Tasks+s.TasksPerNode+s.Nodes+len(s.Only)+len(s.Exclude)+s.Relative == 0 {
		s.Tasks = variable("SLURM_NTASKS")
	}
	if s.GPUs+s.GPUsPerNode+s.GPUsPerTask == 0 {
		s.GPUsPerTask = variable("SLURM_GPUS_PER_TASK")
	}
	if o.MemoryUnit == request.PerNode && o.Memory > resource.Memory(variable("WEFT_MEMORY_MIB")) {
		return 0, errors.New("Memory specification can not be satisfied: the step asks for more than its job has") //nolint:staticcheck // Slurm's words
	}
	return o.job.Run(ctx, s, o.stepEnvironment())
}

// stepEnvironment is what --export gives a step. Its job's variables always go with it.
func (o *options) stepEnvironment() (env []string) {
	all := o.Export == "" || strings.Contains(","+strings.ToUpper(o.Export)+",", ",ALL,")
	for _, entry := range os.Environ() {
		if all || strings.HasPrefix(entry, "SLURM") || strings.HasPrefix(entry, "CUDA_VISIBLE_DEVICES=") || strings.HasPrefix(entry, "TMPDIR=") {
			env = append(env, entry)
		}
	}
	for name, value := range o.Environment() {
		env = append(env, name+"="+value)
	}
	return env
}
