package check

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// The limits of a batch.
const (
	MaxTasks   = 10_000_000
	MaxRetries = 1000

	// MaxThrottled bounds a batch with max_running, which may have an ask for each task. Their ids have gaps, and a
	// cluster remembers only so many separate runs of ids.
	MaxThrottled = 500_000

	// MaxBatchGang keeps the list of hosts, of which every member has a copy, within what a variable can hold.
	MaxBatchGang = 1024

	maxInlineBytes = 256 << 10
	maxArgNames    = 256 << 10
)

// Batch checks the form of a batch. What its template makes of each task is checked as that is asked for.
func Batch(b *weftv1.Batch) error {
	return cmp.Or(
		Under("launch", launchParts(b.GetLaunch())),
		atMost("template", proto.Size(b.GetTemplate()), MaxLaunch, "bytes"),
		Under("resources", Resources(b.GetResources())),
		between("count", b.GetCount(), 0, MaxTasks), between("retries", b.GetRetries(), 0, MaxRetries), atLeast("max_running", b.GetMaxRunning(), 0),
		Labels(b.GetPartition(), b.GetAttributes()),
		atMost("arg_names", proto.Size(&weftv1.Batch{ArgNames: b.GetArgNames()}), maxArgNames, "bytes"),
		atMost("local_nodes", len(b.GetLocalNodes()), maxItems, "items"), Each("local_nodes", b.GetLocalNodes(), word),
		taskList(b), batchSize(b), mpi(b), attachedBatch(b),
	)
}

func taskList(b *weftv1.Batch) error {
	tasks, file := b.GetTasks(), b.GetTaskFile()
	switch size := proto.Size(&weftv1.Batch{Tasks: tasks}); {
	case file != nil && len(tasks) > 0:
		return apierr.New(apierr.Invalid, "task_file", "is in place of tasks, so give only one of them")
	case file != nil && b.GetCount() == 0:
		return apierr.New(apierr.Invalid, "count", "is required with a task_file")
	case file != nil:
		return Under("task_file", upload(file))
	case len(tasks) == 0:
		return required("count", b.Count != nil)
	case b.Count != nil && int(b.GetCount()) != len(tasks):
		return apierr.New(apierr.Invalid, "count", "is %d, and there are %d tasks; leave it out", b.GetCount(), len(tasks))
	case len(tasks) > maxItems || size > maxInlineBytes:
		return apierr.New(apierr.Limit, "tasks", "has %d items of %d bytes, and the limits are %d and %d; upload them as a task_file", len(tasks), size, maxItems, maxInlineBytes)
	}
	return Tasks(0, tasks)
}

func batchSize(b *weftv1.Batch) error {
	switch count := max(int(b.GetCount()), len(b.GetTasks())); {
	case b.GetGang() && b.GetMaxRunning() > 0:
		return apierr.New(apierr.Invalid, "max_running", "cannot go with gang, whose tasks all run at once")
	case b.GetGang() && count > MaxBatchGang:
		return apierr.New(apierr.Limit, "count", "is %d, and the limit for a gang is %d", count, MaxBatchGang)
	case b.GetMaxRunning() > 0 && count > MaxThrottled:
		return apierr.New(apierr.Limit, "count", "is %d, and the limit with max_running is %d; split the batch", count, MaxThrottled)
	}
	return nil
}

func mpi(b *weftv1.Batch) error {
	switch {
	case !b.GetMpi():
	case !b.GetGang():
		return apierr.New(apierr.Invalid, "mpi", "needs gang, since all ranks must run at once")
	case b.GetLaunch().GetImage() != "":
		return apierr.New(apierr.Invalid, "mpi", "cannot go with an image; use an MPI that is installed on the nodes")
	case b.GetLaunch().GetNodeBinary():
		return apierr.New(apierr.Invalid, "mpi", "cannot go with node_binary")
	}
	return nil
}

// Tasks checks a piece of a batch's list, which starts at a place in it.
func Tasks(first int, tasks []*weftv1.Task) error {
	least := int32(first)
	for i, task := range tasks {
		index := int32(first + i)
		if task.Index != nil {
			index = task.GetIndex()
		}
		names := map[string]bool{}
		err := cmp.Or(
			between("index", index, least, 1<<30), Each("args", task.GetArgs(), noNUL), Under("line", noNUL(task.GetLine())),
			Each("files", task.GetFiles(), func(f *weftv1.File) error { return file(f, names) }),
		)
		if err != nil {
			return UnderTask(first+i, err)
		}
		least = index + 1
	}
	return nil
}

// UnderTask puts a task of a batch in front of the path in err.
func UnderTask(place int, err error) error { return Under("tasks["+strconv.Itoa(place)+"]", err) }

// KilledTasks checks how many tasks one request kills.
func KilledTasks(field string, count int) error { return atMost(field, count, maxItems, "items") }
