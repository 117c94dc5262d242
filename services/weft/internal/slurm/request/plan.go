package request

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// Plan is a request that has been worked out against a cluster.
type Plan struct {
	Job slurm.Job
	Env map[string]string

	queue, partition string
	attributes       map[string]string
	localNodes       []ids.Node
	wait             bool
	after            []client.Dependency
}

// Plan works out the job's size, its place and what it waits for. It may add to the warnings.
func (r *Request) Plan(ctx context.Context, c *client.Client) (_ *Plan, err error) {
	p := &Plan{Job: r.Job, Env: r.Environment()}
	j := &p.Job
	if j.SubmitDir, err = syscall.Getwd(); err != nil { // as in Slurm, with no links in it
		return nil, fmt.Errorf("find the current folder: %w", err)
	}
	if !filepath.IsAbs(j.Dir) {
		j.Dir = filepath.Join(j.SubmitDir, j.Dir)
	}
	j.SubmitHost, _ = os.Hostname() // it is only shown
	j.Umask = syscall.Umask(0)
	syscall.Umask(j.Umask)
	if time.Until(r.Begin) > 0 {
		j.Begin = r.Begin
	}
	if err := r.place(ctx, c, p); err != nil {
		return nil, err
	}
	if j.IsArray() && j.Nodes > 1 {
		return nil, refusal("--array for a job of several nodes", "submit a job for each index")
	}
	if j.Gres[resource.GPU] == 0 && r.MemoryUnit == PerGPU {
		r.Warn("--mem-per-gpu has no effect in a job with no GPUs")
	}
	if j.Gres[resource.GPU] == 0 && r.CPUsPerGPU > 0 {
		r.Warn("--cpus-per-gpu has no effect in a job with no GPUs")
	}
	j.Asked = r.asked(j.Tasks)
	p.after, err = r.dependencies(ctx, c)
	return p, err
}

// Submission is [slurm.Job.Submission], with what the scheduler needs.
func (p *Plan) Submission(script launch.File) (client.Submission, error) {
	s, err := p.Job.Submission(script, p.Env)
	if err != nil {
		return s, err
	}
	s.Queue, s.After, s.Begin = p.queue, p.after, p.Job.Begin
	s.Batch.Partition, s.Batch.Attributes, s.Batch.Wait = p.partition, p.attributes, p.wait
	if s.Batch.Gang {
		s.Batch.LocalNodes = p.localNodes
	}
	return s, nil
}

// Refusal puts Slurm's words in front of the cluster's reason to refuse a submission, where it has some.
func Refusal(err error) error {
	refused, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		return err
	}
	for _, known := range [][2]string{
		{"begin.after", errDependency.Error()},
		{"batch.resources", errNoFit.Error()},
		{"batch.launch.timeout", "Requested time limit is invalid (missing or exceeds some limit)"},
		{"queue", "Invalid qos specification"},
	} {
		if strings.HasPrefix(refused.Field, known[0]) {
			return fmt.Errorf("%s: %s", known[1], refused.Message)
		}
	}
	return err
}
