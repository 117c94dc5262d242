package security

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestAQueuesAdminReadsOutputAndResultsAndNothingThatTasksWereGiven(t *testing.T) {
	t.Parallel()
	const secret = "s3cret"
	c := cluster.Start(t, cluster.Options{Users: []string{"ann", "bo"}, Queues: "queues: [{name: default, admin: [ann]}]"})
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "in"), []byte(secret), 0o600), os.WriteFile(filepath.Join(dir, "list"), []byte(secret+"0\n"+secret+"1\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	as := func(user string, args ...string) cluster.Result {
		cmd := c.Command(append([]string{"--config", c.UserConfig(user)}, args...)...)
		cmd.Dir = dir
		r := cluster.Run(t, cmd)
		if user == "ann" && strings.Contains(r.Stdout+r.Stderr, secret) {
			t.Errorf("%q shows the queue's admin a secret: %+v", args, r)
		}
		return r
	}
	submit := func(args ...string) string {
		id := strings.TrimSpace(as("bo", append([]string{"run", "--detach"}, args...)...).Stdout)
		expect.Result(t, as("bo", "app", "wait", id), 1)
		return id
	}
	id := submit("--each", "list", "--file", "in", "--env", "KEY="+secret, "--output", "out", "--retries", "1",
		"--", "sh", "-c", "echo said {#}; echo left {#} >out; exit {#} # "+secret)

	attached := as("ann", "app", "attach", id)
	if expect.Result(t, attached, 1, "task 1 failed with exit status 1 on node0 after 2 tries"); !strings.Contains(attached.Stdout, "said 0\n") {
		t.Errorf("attach printed %q", attached.Stdout)
	}
	expect.Result(t, as("ann", "app", "fetch", id, "got"), 0, "2 files")
	if got := testfile.Bytes(t, filepath.Join(dir, "got", "0", "out")); string(got) != "left 0\n" {
		t.Errorf("fetched %q", got)
	}
	expect.Result(t, as("ann", "run", "--rerun-failed", id), 1, "only the user of "+id)
	if tasks := as("ann", "app", "tasks", submit("--rerun-failed", id), "--json"); !strings.Contains(strings.Join(strings.Fields(tasks.Stdout), ""), `[{"index":1,"line":"","state":"FAILED","tries":2`) {
		t.Errorf("the tasks of a rerun: %+v", tasks)
	}
	lacking := submit("--env", "PATH=/"+secret, "--retries", "0", "--", "true")
	expect.Result(t, as("ann", "app", "attach", lacking), 1, "not in the container's PATH")
	for _, app := range []string{id, lacking} {
		for _, args := range [][]string{{"app", "show", app, "--json"}, {"history", "show", app, "--json"}, {"logs", app}} {
			expect.Result(t, as("ann", args...), 0)
		}
	}

	// Nor does it help to know a file's hash.
	var all, shown weftv1.ListKeptReply
	list, ann, admin := &weftv1.ListKeptRequest{Id: id}, c.User("ann"), c.Admin()
	if err := errors.Join(admin.Call("kept-list", list, &all), ann.Call("kept-list", list, &shown)); err != nil || len(all.GetFiles()) != 1 || len(shown.GetFiles()) != 0 ||
		!strings.Contains(all.String(), secret) || strings.Contains(shown.String(), secret) {
		t.Fatalf("the cluster's admin is shown %v, and the queue's %v: %v", &all, &shown, err)
	}
	var content weftv1.ReadKeptReply
	read := &weftv1.ReadKeptRequest{Id: id, Sha256: all.GetFiles()[0].GetSha256()}
	if err := admin.Call("kept-read", read, &content); err != nil || !bytes.Contains(content.GetData(), []byte(secret)) {
		t.Errorf("the upload holds %q: %v", content.GetData(), err)
	}
	if err := ann.Call("kept-read", read, new(weftv1.ReadKeptReply)); !errors.Is(err, apierr.Forbidden) {
		t.Errorf("the queue's admin reads the upload: %v", err)
	}
	for _, name := range append([]string{"node0"}, cluster.Services...) {
		if strings.Contains(c.Log(name), secret) {
			t.Errorf("the log of %s has a secret", name)
		}
	}
}
