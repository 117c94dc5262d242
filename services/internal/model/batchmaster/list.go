package batchmaster

import (
	"bytes"

	"github.com/weftrm/weft/internal/tasklist"
	journalpb "github.com/weftrm/weft/schemas/journal"
)

// InlineTasks returns the source of a batch that has no task_file.
func InlineTasks(b *journalpb.BatchAdded) Source {
	list := b.GetTaskList()
	if len(list) == 0 {
		return nil
	}
	return tasklist.List{Content: bytes.NewReader(list), Size: int64(len(list)), Count: int(b.GetBatch().GetCount())}.Read
}
