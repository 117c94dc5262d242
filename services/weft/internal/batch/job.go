// Package batch owns how the command line of `weft run` becomes a [client.Batch]: lists and columns, the placeholders
// that people write, and the files that are uploaded.
//
// The first release stored a batch as a job file, and ran its master in a container. What reads those is in jobfile.go and master.go.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tasklist"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// fileOverhead is more than its hash, size and time add to a file in a launch.
const fileOverhead = 128

// Job is a batch on its way from the command line to the cluster. Its launch has the command and the settings as they were written.
type Job struct {
	client.Batch
	Name     string
	Queue    string
	Priority int32
	Columns  Columns // of the lines

	// Unlinked is set if a rerun cannot name this job in RerunOf: it is in a job file, or a batch that it reruns has expired.
	Unlinked bool

	withLine  map[string]bool               // the settings that give a task its line
	origins   map[string]string             // of the files that were added, by name
	inherited bool                          // its list is another stage's, so the command gets a line only where it has a placeholder
	stored    bool                          // it is from the cluster, and keeps its command whatever settings are replaced
	from      *history.ApplicationStartData // the application that this job runs some of again
}

// SetLines gives the job a task for each line.
func (j *Job) SetLines(lines []string) {
	j.Tasks = make([]client.Task, len(lines))
	for i := range lines {
		j.Tasks[i].Args = lines[i : i+1 : i+1]
	}
}

// SetTable gives the job a task for each row.
func (j *Job) SetTable(t *Table) { j.Tasks, j.Columns, j.ArgNames = t.Rows, t.Columns, t.Names }

// HasLines reports whether the job has a list.
func (j *Job) HasLines() bool { return len(j.Tasks) > 0 && len(j.Tasks[0].Args) > 0 }

// Inherit gives the job the tasks of the stage before it, with their lines and columns, but not their files.
func (j *Job) Inherit(upstream *Job) {
	j.Count, j.Columns, j.ArgNames, j.inherited = upstream.Len(), upstream.Columns, upstream.ArgNames, true
	j.Tasks = slices.Clone(upstream.Tasks)
	for i := range j.Tasks {
		j.Tasks[i].Files = nil
	}
}

// Has reports whether one of the job's tasks has this index.
func (j *Job) Has(index int) bool {
	_, found := j.Place(index)
	return found
}

// Place returns where in the job the task with an index is.
func (j *Job) Place(index int) (_ int, found bool) {
	return sort.Find(j.Len(), func(place int) int { return cmp.Compare(index, j.Index(place)) })
}

// Task returns the task at a place, which is the zero one if there is no list.
func (j *Job) Task(place int) client.Task {
	if len(j.Tasks) == 0 {
		return client.Task{}
	}
	return j.Tasks[place]
}

// TaskName returns what messages call a task.
func TaskName(index int, line string) string {
	if line == "" {
		return fmt.Sprintf("task %d", index)
	}
	return fmt.Sprintf("task %d (%.200s)", index, cli.Plain(line))
}

// Check settles the job's command, once it has all its settings. It finds what a cluster would refuse, and says so in the words of the flags.
func (j *Job) Check() (err error) {
	switch {
	case !j.stored && (len(j.Launch.Command) == 0 || j.Launch.Command[0] == ""):
		return errors.New("there is no command to run; put it after --")
	case j.Len() < 0 || j.Len() > check.MaxTasks:
		return fmt.Errorf("a run has from 0 to %d tasks, not %d", check.MaxTasks, j.Len())
	case j.Retries < 0 || j.Retries > check.MaxRetries:
		return fmt.Errorf("a task has from 0 to %d retries, not %d", check.MaxRetries, j.Retries)
	case j.MaxRunning > 0 && j.Len() > check.MaxThrottled:
		return fmt.Errorf("a run with --max-running has up to %d tasks, not %d; split it", check.MaxThrottled, j.Len())
	case j.Gang && j.Len() > check.MaxBatchGang:
		return fmt.Errorf("a gang has up to %d tasks, not %d", check.MaxBatchGang, j.Len())
	case j.MPI && j.Launch.Image != "":
		return errors.New("--mpi cannot go with --image; use an MPI that is installed on the nodes")
	case j.Gang && j.MaxRunning > 0:
		return errors.New("--max-running cannot go with --gang, whose tasks all run at once")
	}
	if !j.stored {
		if j.Template.Command, err = j.syntax().command(j.Launch.Command, len(j.withLine) > 0 || j.inherited); err != nil {
			return err
		}
	}
	size := max(proto.Size(j.Launch.Proto())+len(j.origins)*fileOverhead+j.largestInput(), proto.Size(j.Template.Proto()))
	if size > check.MaxLaunch {
		return fmt.Errorf("the command and its environment take %d bytes, and the limit is %d; pass fewer variables, or send data with --file", size, check.MaxLaunch)
	}
	return cmp.Or(j.checkInputs(), j.checkLaunch(), j.checkTasks())
}

func (j *Job) checkLaunch() error {
	spec := j.Launch
	spec.Files = nil // they have no hashes yet
	if len(spec.Command) == 0 {
		spec.Command = []string{"that of each task"}
	}
	return cli.FlagError(check.Launch(spec.Proto()))
}

// checkTasks looks at them all, which the cluster does only for the first.
func (j *Job) checkTasks() error {
	expand, err := batchmaster.Expander(j.Proto())
	for place := 0; place < len(j.Tasks) && err == nil; place++ {
		task := j.Tasks[place]
		_, err = expand(&weftv1.Task{Index: new(int32(j.Index(place))), Args: task.Args, Line: &task.Line})
		if refusal, ok := errors.AsType[*apierr.Error](err); ok {
			return badLine(tasklist.Line(task.Line, task.Args), refusal)
		}
	}
	return err
}

func badLine(line string, refusal *apierr.Error) error {
	switch field, _, _ := strings.Cut(refusal.Field, "["); {
	case refusal.Code == apierr.Limit:
		return fmt.Errorf("the line that starts %.40q makes a command of more than the limit, %d bytes; send data with --file", line, check.MaxLaunch)
	case refusal.Field == "command[0]":
		return fmt.Errorf("the line %.40q makes a command that names no program", line)
	case field == "cwd":
		return fmt.Errorf("the line %.40q makes a --cwd that names no folder", line)
	case field == "outputs":
		return fmt.Errorf("the line %.200q makes an --output that is empty, or lies outside a task's folder: it %s", line, refusal.Message)
	}
	return fmt.Errorf("the line %.40q makes no task: %w", line, refusal)
}

// Upload stores the files of a job that has passed Check, and returns the submission that starts it.
func (j *Job) Upload(ctx context.Context, c *client.Client) (_ client.Submission, err error) {
	if j.Gang {
		nodes, err := c.Nodes(ctx)
		if err != nil {
			return client.Submission{}, err
		}
		j.LocalNodes = NodesOnThisMachine(nodes)
	}
	return client.Submission{Name: j.Name, Queue: j.Queue, Priority: j.Priority, Batch: &j.Batch}, j.uploadFiles(ctx, c)
}

// NodesOnThisMachine returns the names of a cluster's nodes if they are all here, as those of `weft dev` are.
// They are then not the names of hosts.
func NodesOnThisMachine(nodes []client.Node) (names []ids.Node) {
	here, _ := os.Hostname() // with none, the nodes' names will have to do
	if here == "" || slices.ContainsFunc(nodes, func(node client.Node) bool { return node.Host != here }) {
		return nil
	}
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}
