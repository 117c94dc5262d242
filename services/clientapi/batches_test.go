package clientapi_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/shared/apierr"
)

// taskFile uploads a list, and returns the fields of a batch that name it.
func taskFile(t *testing.T, user servicetest.User, tasks ...string) string {
	offset := uint64(8 * (len(tasks) + 1))
	file := binary.BigEndian.AppendUint64(nil, offset)
	for _, task := range tasks {
		offset += uint64(len(task))
		file = binary.BigEndian.AppendUint64(file, offset)
	}
	return fmt.Sprintf(`"count": %d, "task_file": %s`, len(tasks), upload(t, user, "list", string(file)+strings.Join(tasks, "")))
}

func TestABadBatchIsRefusedByItsFieldAndStoresNothing(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")
	const echo = `"launch": {"command": ["echo"]}, `
	submit := func(fields string, code apierr.Code, field, text string) servicetest.Refusal {
		return refusal("submit", fmt.Sprintf(`{"submission_id": %q, "batch": {%s}}`, uuid.NewString(), fields), code, "batch."+field, text)
	}
	two := taskFile(t, ann, `{}`, `{}`)
	refusals := []servicetest.Refusal{
		refusal("submit", fmt.Sprintf(`{"submission_id": %q, "unmanaged": true, "batch": {"count": 1}}`, uuid.NewString()), apierr.Invalid, "batch", "needs no master"),
		submit(echo+`"retries": 1`, apierr.Invalid, "count", "is required"),
		submit(echo+fmt.Sprintf(`"count": %d`, apitest.Stated(t, "Tasks of a batch", 0)+1), apierr.Invalid, "count", "must be from 0"),
		submit(echo+`"count": 2, "tasks": [{}]`, apierr.Invalid, "count", "there are 1 tasks"),
		submit(echo+`"tasks": [{}`+strings.Repeat(`,{}`, apitest.Stated(t, "Tasks of a batch", 1))+`]`, apierr.Limit, "tasks", "as a task_file"),
		submit(echo+`"count": 1, "retries": -1`, apierr.Invalid, "retries", "must be from 0"),
		submit(echo+`"count": 2, "gang": true, "max_running": 1`, apierr.Invalid, "max_running", "cannot go with gang"),
		submit(echo+`"count": 1025, "gang": true`, apierr.Limit, "count", "for a gang"),
		submit(echo+`"count": 1, "resources": {"vcores": -1}`, apierr.Invalid, "resources.vcores", "must be from 0"),
		submit(`"count": 1, "launch": {"command": ["x"], "cwd": "here"}`, apierr.Invalid, "launch.cwd", "absolute"),
		submit(`"count": 1, "launch": {"command": ["x"], "timeout_ms": -1}`, apierr.Invalid, "launch.timeout_ms", "must be from 0"),
		submit(`"count": 1, "launch": {"command": ["x"], "timeout_ms": "9223372036854775807"}`, apierr.Invalid, "launch.timeout_ms", "must be from 0"),
		submit(`"count": 1`, apierr.Invalid, "tasks[0]", "has no command"),
		submit(`"count": 1, "template": {"command": ["echo", "{x}"]}`, apierr.Invalid, "template.command[1]", "double it"),
		submit(echo+`"count": 1, "template": {"env": {"A": "}"}}`, apierr.Invalid, "template.env.A", "double it"),
		submit(`"template": {"command": ["{2}"]}, "tasks": [{"args": ["a", "b"]}, {"args": ["a"]}]`, apierr.Invalid, "tasks[1].args", "the template has {2}"),
		submit(echo+`"template": {"outputs": ["{1}"]}, "tasks": [{"args": ["../a"]}]`, apierr.Invalid, "tasks[0].outputs[0]", "inside"),
		submit(echo+`"tasks": [{"index": 4}, {"index": 4}]`, apierr.Invalid, "tasks[1].index", "from 5"),
		submit(echo+taskFile(t, ann, `{"index": 4, "line": "`+strings.Repeat("x", 300<<10)+`"}`, `{"index": 4}`), apierr.Invalid, "tasks[1].index", "from 5"), // in two pieces
		submit(echo+`"tasks": [{"args": ["\u0000"]}]`, apierr.Invalid, "tasks[0].args[0]", "NUL"),
		submit(echo+`"tasks": [{"files": [{"name": "f"}]}]`, apierr.Invalid, "tasks[0].files[0].sha256", "hexadecimal"),
		submit(echo+`"tasks": [{}], `+two, apierr.Invalid, "task_file", "only one"),
		submit(echo+fmt.Sprintf(`"count": 1, "task_file": {"sha256": %q, "size": 16}`, hashOf("never sent")), apierr.NotFound, "task_file", "file-put"),
		submit(echo+strings.Replace(two, `"count": 2`, `"count": 1`, 1), apierr.Invalid, "task_file", "first offset is 24"),
		submit(echo+strings.Replace(two, `"count": 2`, `"count": 9`, 1), apierr.Invalid, "task_file", "offsets of 9 tasks"),
		submit(echo+taskFile(t, ann, `{}`, `{"arg": 1}`), apierr.Invalid, "task_file", "task 1 of the list"),
	}
	c.WantNoCommands(t, func() { ann.WantRefusals(t, refusals...) })
	ann.WantRefusals(t, submit(echo+`"count": 1, "resources": {"others": {"gpu": 1}}`, apierr.NotFound, "resources.others", "gpu"))
}

func TestABatchIsListedInPages(t *testing.T) {
	t.Parallel()
	ann := servicetest.Start(t).User("ann")
	app := ann.Submit(`"batch": {"launch": {"command": ["echo"]}, ` + taskFile(t, ann, `{"args": ["a"]}`, ``, `{"index": 9}`) + `}`).App
	page := servicetest.Get[weftv1.ListKeptReply](ann.Caller, "kept-list", `{"id": "%s", "first_task": 1}`, app)
	if tasks := page.GetBatch().GetTasks(); len(tasks) != 2 || tasks[0].GetIndex() != 1 || tasks[1].GetIndex() != 9 || page.GetBatch().GetCount() != 3 {
		t.Errorf("got %v", page)
	}
	ann.WantRefusals(t, refusal("kept-list", fmt.Sprintf(`{"id": "%s", "first_task": 3}`, app), apierr.Invalid, "first_task", "has 3 tasks"))
}
