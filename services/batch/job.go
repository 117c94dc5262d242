// Package batch owns the application behind `weft run`: one command, run as many tasks.
//
// It has both ends. [Job.Upload] stores the job as a file, [RunMaster] works through that file in the
// cluster, and [Job.Watch] reads the results from history. The two never talk: an ask's id says which tasks
// it is for, and which try. It may import only shared/, like any other master.
package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/client"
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
	// fileOverhead is more than its hash and size add to a file in a launch.
	fileOverhead = 100

	masterAttempts = 10
)

var masterSize = resource.Size{Memory: 256 * resource.MiB, VCores: 100 * resource.Millicore}

// Job is a command, and the tasks to run it as.
type Job struct {
	Name      string
	Launch    launch.Spec   // its command is a template if there are Lines
	Resources resource.Size // memory or vcores of 0 are the queue's default
	Retries   int           // how often a task that fails is run again

	Queue      string
	Priority   int32
	Partition  string            // of the tasks
	Attributes map[string]string // that their nodes must have
	MaxRunning int               // how many tasks may have a container at once; 0 is any number
	Wait       bool              // wait for a cluster that could not hold a task to change, and do not fail

	Lines []string // there is a task for each line,
	Count int      // or with no lines, this many

	origins map[string]string // of the files that were added, by name
}

// Tasks returns how many tasks the job has.
func (j *Job) Tasks() int {
	if len(j.Lines) > 0 {
		return len(j.Lines)
	}
	return j.Count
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
	}
	size := proto.Size(j.Launch.Proto()) + len(j.origins)*fileOverhead
	if size > maxLaunch {
		return fmt.Errorf("the command and its environment take %d bytes, and the limit is %d; pass fewer variables, or send data with --file", size, maxLaunch)
	}
	return j.checkLines()
}

func (j *Job) checkLines() error {
	if len(j.Lines) == 0 {
		return nil
	}
	// The size is worked out first, since many {} and a long line could make a command that fills memory.
	line := slices.MaxFunc(j.Lines, func(a, b string) int { return len(a) - len(b) })
	size := len(line) * placeholders(j.Launch.Command)
	if size <= maxLaunch {
		size = proto.Size(instance(maxTasks, expand(j.Launch.Command, line)).Proto())
	}
	if size > maxLaunch {
		return fmt.Errorf("the line that starts %.40q makes a command of %d bytes, and the limit is %d; send data with --file", line, size, maxLaunch)
	}
	return nil
}

// Upload stores a job that has passed Check, and returns the submission that starts it.
func (j *Job) Upload(ctx context.Context, c *client.Client) (client.Submission, error) {
	partition, err := j.masterPartition(ctx, c)
	if err != nil {
		return client.Submission{}, err
	}
	if err := j.uploadFiles(ctx, c); err != nil {
		return client.Submission{}, err
	}
	content, err := encodeJobFile(j.plan(), j.Lines)
	if err != nil {
		return client.Submission{}, err
	}
	file, err := c.Upload(ctx, jobFileName, bytes.NewReader(content))
	if err != nil {
		return client.Submission{}, err
	}
	return client.Submission{
		Name: j.Name, Type: "batch", MaxAttempts: masterAttempts, Queue: j.Queue, Priority: j.Priority,
		Master: &client.Master{
			Resources: masterSize, Partition: partition,
			Launch: launch.Spec{NodeBinary: true, Command: []string{MasterCommand}, Files: []launch.File{file}},
		},
	}, nil
}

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
		Format: jobFormat, Tasks: j.Tasks(), HasLines: len(j.Lines) > 0,
		Retries: j.Retries, Resources: j.Resources, Launch: j.Launch,
		Partition: j.Partition, Attributes: j.Attributes, MaxRunning: j.MaxRunning, Wait: j.Wait,
	}
}

// LocalCapacity returns the size of a node that runs the master and, of tasks of the default size, one to a core.
func LocalCapacity(cores int, memory resource.Memory) resource.Size {
	return resource.Size{
		Memory: max(memory, resource.Memory(cores)*resource.GiB) + masterSize.Memory,
		VCores: resource.Cores(cores)*resource.Core + masterSize.VCores,
	}
}
