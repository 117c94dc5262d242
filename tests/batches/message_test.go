package batches

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// inManual returns the first block of a language on the page about batches.
func inManual(t *testing.T, language string) string {
	return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(testfile.Text(t, cluster.Root(), "docs", "reference/batches.md"))[1]
}

// sendJSON uses nothing of Weft's but a user's credentials, and returns the reply.
func sendJSON(t *testing.T, user *cluster.Caller, op, body string) (reply map[string]any) {
	t.Helper()
	msg, err := user.Request(user.Prefix+op, []byte(body), cluster.Patience)
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err != nil || reply["error"] != nil {
		t.Fatalf("%s: %v, %v", op, reply, err)
	}
	return reply
}

func TestTheManualsBatchRunsAsPlainJSON(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	id := fmt.Sprint(sendJSON(t, c.Admin(), "submit", inManual(t, "json"))["application_id"])
	expect.Printed(t, c.Run("app", "attach", id), "hello from task 0, Ann", "hello from task 1, Bob")
	wantStates(t, c, "0 SUCCEEDED 1, 1 SUCCEEDED 1", id)
}

func TestPythonWritesATaskFileAsTheManualSays(t *testing.T) {
	t.Parallel()
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip("there is no python3")
	}
	c := cluster.Start(t, cluster.Options{Dev: true})
	const tasks = 100 // more than a submission asks for
	written := cluster.Run(t, cluster.Program(t, python, "-c", inManual(t, "python")+fmt.Sprintf(`
import sys
sys.stdout.buffer.write(task_file({"index": 2 * i, "args": ["é", str(i)]} for i in range(%d)))`, tasks)))
	expect.Result(t, written, 0)
	file, admin := []byte(written.Stdout), c.Admin()
	hash := fmt.Sprintf("%x", sha256.Sum256(file))
	put, _ := json.Marshal(map[string]any{"sha256": hash, "data": file}) // these cannot fail
	sendJSON(t, admin, "file-put", string(put))
	id := fmt.Sprint(sendJSON(t, admin, "submit", fmt.Sprintf(`{"submission_id": %q, "batch": {"template": {"command": ["echo", "{#}={2}{1}"]},
		"count": %d, "task_file": {"sha256": %q, "size": %d}}}`, uuid.NewString(), tasks, hash, len(file)))["application_id"])
	var want []string
	for i := range tasks {
		want = append(want, fmt.Sprintf("%d=%dé", 2*i, i))
	}
	slices.Sort(want)
	expect.Printed(t, c.Run("app", "attach", id), want...)
}

func TestExampleBatch(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	cmd := cluster.Program(t, cluster.Build(t, "docs/examples/batch"), "/", "/no/such")
	cmd.Env = append(cmd.Env, "WEFT_CONFIG="+c.Config)
	expect.Printed(t, cluster.Run(t, cmd), "/ SUCCEEDED 1", "/no/such FAILED 2")
}

func TestABatchIsReadBackAsItWasSubmitted(t *testing.T) {
	t.Parallel()
	user := cluster.ClientOf(t, cluster.Shared(t).Config)
	own, err := user.Upload(t.Context(), "own", strings.NewReader("content"))
	expect.NoError(t, err)
	for _, tasks := range []int{3, 50_000} { // in the submission, and in several chunks and pages
		b := &client.Batch{
			Launch: launch.Spec{Command: []string{"true"}}, Template: launch.Instance{Cwd: "/{1}"}, Count: tasks, ArgNames: []string{"n"},
			Attributes: map[string]string{"no": "such"}, Wait: true, Retries: 2, MaxRunning: 7, FailFast: true,
		}
		for i := range tasks {
			b.Tasks = append(b.Tasks, client.Task{Args: []string{"\xff" + strconv.Itoa(i)}})
		}
		b.Tasks[tasks-1] = client.Task{Args: []string{"last"}, Line: "the last", Index: new(tasks + 5), Files: []launch.File{own}}
		app, err := user.Submit(t.Context(), client.Submission{Batch: b})
		expect.NoError(t, err)
		got, err := user.Batch(t.Context(), app)
		expect.NoError(t, err)
		if wanted, shown := asJSON(t, b), asJSON(t, got); wanted != shown || got.Tasks[1].Args[0] != "\xff1" {
			t.Errorf("got %.2000s\nwant %.2000s", shown, wanted)
		}
		kept, err := user.Kept(t.Context(), app)
		if err != nil || !slices.ContainsFunc(kept, func(f launch.File) bool { return f.SHA256 == own.SHA256 }) {
			t.Errorf("with %d tasks it keeps %v, %v", tasks, kept, err)
		}
		expect.NoError(t, user.Kill(t.Context(), app))
	}
}

func asJSON(t *testing.T, b *client.Batch) string {
	text, err := json.Marshal([]any{b.Proto(), b.Tasks})
	expect.NoError(t, err)
	return string(text)
}
