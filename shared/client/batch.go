package client

import (
	"bytes"
	"context"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tasklist"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// A list of more than this is uploaded, and does not go in its submission. Every service holds what does, while the batch lives.
const inlineBytes = 32 << 10

// Batch is an application that needs no master of its own: the cluster runs each of its tasks until that succeeds or has
// no retry left. A task's standard output is data, as with KeepStdout, and it has its index in WEFT_TASK_INDEX.
type Batch struct {
	// Launch is what every task starts with. Nothing in it is a placeholder. Its command may be empty if each task has one.
	Launch launch.Spec

	// Template is what sets each task apart. In its strings {#} is the task's index, {1}, {2} and so on are its Args, {} is
	// its Line, and {{ and }} are the braces themselves. A Cwd that turns out relative starts from that of Launch.
	Template launch.Instance

	Tasks    []Task
	Count    int      // with no Tasks, how many there are that differ only by their index
	ArgNames []string // only kept, for whoever reads the batch back

	Resources  resource.Size     // of each task; memory or vcores of 0 are the queue's default
	Partition  string            // by default, that of nodes with none, or else a shared one
	Attributes map[string]string // that a node must have
	Retries    int               // how often a task that fails is run again
	MaxRunning int               // how many tasks may have a container at once; 0 is any number
	FailFast   bool              // the first task to fail with no retry left ends the batch
	Wait       bool              // if no node could hold a task, wait for one that can, and do not fail
	Gang       bool              // all tasks start together, and are retried together
	NoRestart  bool              // a task that is lost, preempted or drained is not replaced, and has failed
	MPI        bool              // the tasks are the ranks of one MPI job; it needs Gang, and no Image

	// ShareMemory gives the members of a gang that are on one machine the same /dev/shm, as MPI does.
	ShareMemory bool

	// LocalNodes are one machine. If all members of a gang are on them, each entry of WEFT_GANG_HOSTS is localhost.
	LocalNodes []ids.Node

	// InputsFrom are batches whose results each task finds in its folder. If the submission waits for one with
	// [status.AfterEach], the results of the task with the same index are in in/. Otherwise those of every task that
	// succeeded are in in/INDEX/. One that the submission's After does not name is added to it: with AfterEach if After has
	// any such, and otherwise with [status.AfterSucceeded].
	InputsFrom []ids.App

	// RerunOf is a batch, live or ended, of which this one runs some tasks again, or to which it adds some. To whatever depends
	// on this batch, task N is its own task N if it has one, and otherwise task N of that batch, which may be a rerun in turn.
	RerunOf ids.App

	// Outline is set by [Client.Batch] for an admin of the batch's queue, who is shown no command, variable, argument or file.
	Outline bool
}

// Task is one task of a batch.
type Task struct {
	Args  []string      // added to the command of the batch's Launch, unless its Template has a command
	Files []launch.File // of its own, besides those of the Launch
	Line  string        // what reports call it; by default its Args, with spaces between
	Index *int          // its number, which rises along the list; by default its place in the list, from 0
}

// Len returns how many tasks the batch has.
func (b *Batch) Len() int {
	if len(b.Tasks) > 0 {
		return len(b.Tasks)
	}
	return b.Count
}

// Index returns the index of the task at a place in the batch.
func (b *Batch) Index(place int) int {
	if len(b.Tasks) > 0 && b.Tasks[place].Index != nil {
		return *b.Tasks[place].Index
	}
	return place
}

// clamp keeps a number that is far too large from wrapping round to one that the cluster would take.
func clamp(n int) *int32 { return new(int32(min(max(n, math.MinInt32), math.MaxInt32))) }

// Proto returns the batch as it is sent, with its count and without its tasks.
func (b *Batch) Proto() *weftv1.Batch {
	sent := &weftv1.Batch{
		Launch: b.Launch.Proto(), Template: b.Template.Proto(), Resources: b.Resources.Proto(), Count: clamp(b.Len()), ArgNames: b.ArgNames,
		Retries: clamp(b.Retries), MaxRunning: clamp(b.MaxRunning), Partition: new(b.Partition), Attributes: b.Attributes,
		FailFast: new(b.FailFast), Wait: new(b.Wait), Gang: new(b.Gang),
	}
	if b.NoRestart {
		sent.NoRestart = new(true)
	}
	if b.ShareMemory {
		sent.ShareMemory = new(true)
	}
	if b.MPI {
		sent.Mpi = new(true)
	}
	for _, node := range b.LocalNodes {
		sent.LocalNodes = append(sent.LocalNodes, string(node))
	}
	for _, from := range b.InputsFrom {
		sent.InputsFrom = append(sent.InputsFrom, from.String())
	}
	if b.RerunOf != (ids.App{}) {
		sent.RerunOf = new(b.RerunOf.String())
	}
	return sent
}

// Proto returns the task as it is sent.
func (t Task) Proto() *weftv1.Task {
	sent := &weftv1.Task{Args: t.Args}
	if t.Index != nil {
		sent.Index = clamp(*t.Index)
	}
	if t.Line != "" {
		sent.Line = new(t.Line)
	}
	for _, file := range t.Files {
		sent.Files = append(sent.Files, file.Proto())
	}
	return sent
}

// addTasks puts a short list in a submission, and uploads a long one.
func (c *Client) addTasks(ctx context.Context, request *weftv1.SubmitRequest, b *Batch) error {
	sent, size := request.GetBatch(), 0
	for _, task := range b.Tasks {
		sent.Tasks = append(sent.Tasks, task.Proto())
		size += proto.Size(sent.GetTasks()[len(sent.GetTasks())-1]) + 8 // its offset, when it is stored
		if size > inlineBytes {
			sent.Tasks = nil
			return c.uploadTasks(ctx, request, b.Tasks)
		}
	}
	return nil
}

func (c *Client) uploadTasks(ctx context.Context, request *weftv1.SubmitRequest, tasks []Task) error {
	list, err := tasklist.Encode(len(tasks), func(yield func(*weftv1.Task) bool) {
		for _, task := range tasks {
			if !yield(task.Proto()) {
				return
			}
		}
	})
	if err != nil {
		return apierr.New(apierr.Invalid, "batch.tasks", "cannot be sent: %v", err)
	}
	file, err := c.Upload(ctx, "tasks", bytes.NewReader(list))
	request.Batch.TaskFile = file.Proto()
	kept := map[string]bool{"": true} // a file with a source has no hash
	for _, task := range tasks {
		for _, own := range task.Files {
			if !kept[own.SHA256] { // with no name or time, so that the most of them fit a request
				kept[own.SHA256], request.Keep = true, append(request.Keep, &weftv1.File{Sha256: new(own.SHA256), Size: new(own.Size)})
			}
		}
	}
	return err
}

// Batch returns the batch that an application is, for as long as the cluster keeps its files. The error is
// [apierr.NotFound] if it is none, or if those have expired.
func (c *Client) Batch(ctx context.Context, app ids.App) (*Batch, error) {
	var b *Batch
	for request := (&weftv1.ListKeptRequest{Id: app.String()}); ; request.FirstTask = int32(len(b.Tasks)) {
		var reply weftv1.ListKeptReply
		if err := c.conn.Call(ctx, "kept-list", request, &reply); err != nil {
			return nil, err
		} else if reply.GetBatch() == nil {
			return nil, apierr.New(apierr.NotFound, "", "%s is not a batch", app)
		}
		if b == nil {
			var err error
			if b, err = batchFromProto(reply.GetBatch()); err != nil {
				return nil, err
			}
			b.Outline = reply.GetOutline()
		}
		for _, sent := range reply.GetBatch().GetTasks() {
			b.Tasks = append(b.Tasks, taskFromProto(sent, len(b.Tasks)))
		}
		if len(reply.GetBatch().GetTasks()) == 0 || len(b.Tasks) >= b.Count {
			return b, nil
		}
	}
}

func batchFromProto(p *weftv1.Batch) (b *Batch, err error) {
	b = &Batch{
		Launch: launch.FromProto(p.GetLaunch()), Template: launch.InstanceFromProto(p.GetTemplate()), Resources: resource.FromProto(p.GetResources()),
		Count: int(p.GetCount()), ArgNames: p.GetArgNames(), Retries: int(p.GetRetries()), MaxRunning: int(p.GetMaxRunning()),
		Partition: p.GetPartition(), Attributes: p.GetAttributes(), FailFast: p.GetFailFast(), Wait: p.GetWait(), Gang: p.GetGang(),
		MPI: p.GetMpi(), NoRestart: p.GetNoRestart(), ShareMemory: p.GetShareMemory(),
	}
	for _, node := range p.GetLocalNodes() {
		b.LocalNodes = append(b.LocalNodes, ids.Node(node))
	}
	if p.GetRerunOf() != "" {
		if b.RerunOf, err = ids.ParseApp(p.GetRerunOf()); err != nil {
			return nil, badReply(err)
		}
	}
	b.InputsFrom, err = parseApps(p.GetInputsFrom())
	return b, err
}

func taskFromProto(p *weftv1.Task, place int) Task {
	t := Task{Args: p.GetArgs(), Line: p.GetLine()}
	if index := int(p.GetIndex()); index != place {
		t.Index = &index
	}
	for _, file := range p.GetFiles() {
		t.Files = append(t.Files, launch.FileFromProto(file))
	}
	return t
}
