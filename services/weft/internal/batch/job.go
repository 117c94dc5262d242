// Package batch owns the application behind `weft run`: one command, run as many tasks.
//
// It has both ends. [Job.Upload] stores the job as a file, [RunMaster] works through that file in the
// cluster, and [Job.Watch] reads the results from history. The two never talk: an ask's id says which tasks
// it is for, and which try. It may import only shared/, like any other master.
package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// MasterCommand is the argument with which the weft binary calls [RunMaster].
const MasterCommand = "batch-master"

const (
	maxTasks   = 10_000_000
	maxRetries = 1000

	// maxThrottled bounds a job with MaxRunning, which may have an ask for each task. Their ids have gaps, and a
	// cluster remembers only so many separate runs of ids.
	maxThrottled = 500_000

	// maxLaunch is what the protocol allows a launch, and an instance.
	maxLaunch = 256 << 10
	// fileOverhead is more than its hash, size and time add to a file in a launch.
	fileOverhead = 128

	masterAttempts = 10
)

var masterSize = resource.Size{Memory: 256 * resource.MiB, VCores: 100 * resource.Millicore}

// Job is a command, and the tasks to run it as.
type Job struct {
	Name      string
	Launch    launch.Spec   // its command is a template
	Resources resource.Size // memory or vcores of 0 are the queue's default
	Retries   int           // how often a task that fails is run again

	Queue      string
	Priority   int32
	Partition  string            // of the tasks
	Attributes map[string]string // that their nodes must have
	MaxRunning int               // how many tasks may have a container at once; 0 is any number
	Wait       bool              // wait for a cluster that could not hold a task to change, and do not fail
	Gang       bool              // all tasks start together, and are retried together
	FailFast   bool              // the first task to fail for good ends the job

	Columns Columns  // of the lines
	Lines   []string // there is a task for each line,
	Count   int      // or with no lines, this many

	perTask perTask
	origins map[string]string             // of the files that were added, by name
	indexes []int                         // of the tasks, if they are not 0, 1, 2 and so on
	from    *history.ApplicationStartData // the application that this job runs some of again

	inputs    []launch.File // none, or one for each task
	newInputs bool          // they are yet to be read from this machine

	together []ids.Node // for a gang
}

// Tasks returns how many tasks the job has.
func (j *Job) Tasks() int {
	if len(j.Lines) > 0 {
		return len(j.Lines)
	}
	return j.Count
}

// Has reports whether one of the job's tasks has this index.
func (j *Job) Has(index int) bool {
	if j.indexes == nil {
		return index >= 0 && index < j.Tasks()
	}
	_, found := slices.BinarySearch(j.indexes, index)
	return found
}

// Check finds what a cluster would refuse only once the job had begun.
func (j *Job) Check() error {
	switch {
	case len(j.Launch.Command) == 0 || j.Launch.Command[0] == "":
		return errors.New("there is no command to run; put it after --")
	case j.Tasks() < 0 || j.Tasks() > maxTasks:
		return fmt.Errorf("a run has from 0 to %d tasks, not %d", maxTasks, j.Tasks())
	case j.Retries < 0 || j.Retries > maxRetries:
		return fmt.Errorf("a task has from 0 to %d retries, not %d", maxRetries, j.Retries)
	case j.MaxRunning > 0 && j.Tasks() > maxThrottled:
		return fmt.Errorf("a run with --max-running has up to %d tasks, not %d; split it", maxThrottled, j.Tasks())
	case j.Gang && j.Tasks() > maxGang:
		return fmt.Errorf("a gang has up to %d tasks, not %d", maxGang, j.Tasks())
	case j.Gang && j.MaxRunning > 0:
		return errors.New("--max-running cannot go with --gang, whose tasks all run at once")
	}
	size := proto.Size(j.Launch.Proto()) + len(j.origins)*fileOverhead + j.largestInput()
	if size > maxLaunch {
		return fmt.Errorf("the command and its environment take %d bytes, and the limit is %d; pass fewer variables, or send data with --file", size, maxLaunch)
	}
	return cmp.Or(j.checkInputs(), j.checkLines())
}

func (j *Job) checkLines() error {
	t, err := new(j.plan()).template()
	if err != nil {
		return err
	}
	for _, line := range j.Lines {
		own, err := t.expand(maxTasks, line)
		switch {
		case err != nil:
			return err
		case own.Command != nil && own.Command[0] == "":
			return fmt.Errorf("the line %.40q makes a command that names no program", line)
		case proto.Size(own.Proto()) > maxLaunch:
			return tooLong(line)
		case slices.ContainsFunc(own.Outputs, func(pattern string) bool { return !filepath.IsLocal(pattern) }):
			return fmt.Errorf("the line %.200q makes an --output that is empty, or lies outside a task's folder: %.200q", line, own.Outputs)
		}
	}
	return nil
}

// Upload stores a job that has passed Check, and returns the submission that starts it.
func (j *Job) Upload(ctx context.Context, c *client.Client) (client.Submission, error) {
	partition, err := j.masterPartition(ctx, c)
	if err != nil {
		return client.Submission{}, err
	}
	if j.Gang {
		if j.together, err = nodesOnThisMachine(ctx, c); err != nil {
			return client.Submission{}, err
		}
	}
	if err := j.uploadFiles(ctx, c); err != nil {
		return client.Submission{}, err
	}
	var file, outline launch.File
	var uploads errgroup.Group // side by side, so that the outline adds no round trip
	uploads.Go(func() (err error) {
		file, err = j.store(ctx, c, jobFileName)
		return err
	})
	uploads.Go(func() (err error) {
		outline, err = j.outline().store(ctx, c, client.KeptOutline)
		return err
	})
	if err := uploads.Wait(); err != nil {
		return client.Submission{}, err
	}
	return client.Submission{
		Name: j.Name, Type: "batch", MaxAttempts: masterAttempts, Queue: j.Queue, Priority: j.Priority,
		Keep: j.keep(file, outline),
		Master: &client.Master{
			Resources: masterSize, Partition: partition,
			Launch: launch.Spec{NodeBinary: true, Command: []string{MasterCommand}, Files: []launch.File{file}},
		},
	}, nil
}

func (j *Job) store(ctx context.Context, c *client.Client, name string) (launch.File, error) {
	content, err := j.encode()
	if err != nil {
		return launch.File{}, err
	}
	return c.Upload(ctx, name, bytes.NewReader(content))
}

// outline returns what it takes to follow the job's tasks and fetch their results. The admins of its queue may read
// it, so it has no command, variable, line or file.
func (j *Job) outline() *Job {
	return &Job{Count: j.Tasks(), Retries: j.Retries, Gang: j.Gang, indexes: j.indexes, Launch: launch.Spec{Outputs: j.Launch.Outputs}}
}

// IsOutline reports whether [Load] could read only the outline of the job.
func (j *Job) IsOutline() bool { return len(j.Launch.Command) == 0 }

// masterPartition keeps the master off the tasks' special nodes, unless there are no others.
func (j *Job) masterPartition(ctx context.Context, c *client.Client) (string, error) {
	if j.Partition == "" {
		return "", nil
	}
	nodes, err := c.Nodes(ctx)
	if err != nil || slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Partition == "" && n.State == status.NodeRunning }) {
		return "", err
	}
	return j.Partition, nil
}

func (j *Job) plan() plan {
	return plan{
		Format: currentFormat, Tasks: j.Tasks(), HasLines: len(j.Lines) > 0,
		Retries: j.Retries, Resources: j.Resources, Launch: j.Launch,
		Partition: j.Partition, Attributes: j.Attributes, MaxRunning: j.MaxRunning, Wait: j.Wait,
		Columns: j.Columns, HasIndexes: j.indexes != nil, HasInputs: j.inputs != nil, Gang: j.Gang, FailFast: j.FailFast, Together: j.together,
		PerTask: j.perTask,
	}
}

// LocalCapacity returns the size of a node that runs the master and, of tasks of the default size, one to a core.
func LocalCapacity(cores int, memory resource.Memory) resource.Size {
	return resource.Size{
		Memory: max(memory, resource.Memory(cores)*resource.GiB) + masterSize.Memory,
		VCores: resource.Cores(cores)*resource.Core + masterSize.VCores,
	}
}
