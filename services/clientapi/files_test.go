package clientapi_test

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/shared/apierr"
)

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// upload stores a text, and returns it as a file of a launch.
func upload(t *testing.T, user servicetest.User, name, text string) (file string) {
	t.Helper()
	if err := user.Call("file-put", &weftv1.PutFileRequest{Sha256: hashOf(text), Data: []byte(text)}, new(weftv1.Reply)); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`{"name": %q, "sha256": %q, "size": %d}`, name, hashOf(text), len(text))
}

func has(user servicetest.User, text string) bool {
	return servicetest.Get[weftv1.HasFileReply](user.Caller, "file-has", `{"sha256": %q, "size": %d}`, hashOf(text), len(text)).GetStored()
}

func TestAnUploadGoesOnlyToTheNodeThatNeedsIt(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob, a, b := c.User("ann"), c.User("bob"), c.RegisteredNode("a"), c.RegisteredNode("b")
	file := upload(t, ann, "in", "input")
	upload(t, ann, "other", "private")
	if !has(ann, "input") || has(bob, "input") || has(ann, "never sent") {
		t.Error("an upload must be stored for its user, and for no other")
	}
	onA := `"hosts": ["a"], "strict": "NODE", "launch": {"command": ["task"], "files": [` + file + `]}`
	anns, bobs := c.RegisteredMaster(ann).Grant(1, onA), c.RegisteredMaster(bob).Grant(1, onA)
	get := func(container, text string) string {
		return fmt.Sprintf(`{"container_id": %q, "sha256": %q}`, container, hashOf(text))
	}
	if got := servicetest.Get[weftv1.GetFileReply](a.Caller, "file-get", "%s", get(anns, "input")).GetData(); string(got) != "input" {
		t.Errorf("its node got %q", got)
	}
	a.WantRefusals(t,
		refusal("file-get", get(anns, "private"), apierr.Forbidden, "container_id", "needs this file"),
		refusal("file-get", get(bobs, "input"), apierr.NotFound, "sha256", "bob has uploaded no file"),
	)
	b.WantRefusals(t, refusal("file-get", get(anns, "input"), apierr.Forbidden, "container_id", "node b has no container"))

	ann.WantRefusals(t, refusal("files-remove", field("id", hashOf("input")), apierr.Conflict, "id", "live application"))
	carl := c.User("carl")
	upload(t, carl, "in", "input")
	carl.Must("files-remove", `{"id": %q}`, hashOf("input"))
	if has(carl, "input") || !has(ann, "input") {
		t.Error("of two uploads of the same bytes, only that of the user who removed it should have gone")
	}
}

func TestOutputIsTakenFromItsNodeAndReadOnFromACursor(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, a, b := c.User("ann"), c.RegisteredNode("a"), c.RegisteredNode("b")
	master := c.RegisteredMaster(ann)
	task := master.Grant(1, `"hosts": ["a"], "strict": "NODE", "launch": {"command": ["task"]}`)
	master.Grant(2, `"hosts": ["b"], "strict": "NODE", "launch": {"command": ["task"]}`)
	put := func(node *servicetest.Node, offset int64, text string) error {
		var reply weftv1.PutLogReply
		err := node.Call("log-put", &weftv1.PutLogRequest{Chunks: []*weftv1.LogChunk{{ContainerId: task, Offset: offset, Data: []byte(text)}}}, &reply)
		return cmp.Or(err, apierr.FromProto(reply.GetRefused()[0]))
	}
	wantText := func(reply *weftv1.ReadLogReply, want string) {
		t.Helper()
		if chunks := reply.GetChunks(); len(chunks) != 1 || string(chunks[0].GetData()) != want || chunks[0].GetContainerId() != task {
			t.Errorf("read %v, want %q", reply, want)
		}
	}

	apitest.WantRefusal(t, put(b, 0, "forged"), apierr.Forbidden, "container_id", "not known to have run on node b")
	if err := put(a, 0, "one"); err != nil {
		t.Fatal(err)
	}
	first := servicetest.Get[weftv1.ReadLogReply](ann.Caller, "log-read", `{"id": %q}`, task)
	wantText(first, "one")

	next := servicetest.Poll[weftv1.ReadLogReply](ann.Caller, "log-read", `{"id": "%s", "cursor": %q, "wait_ms": 60000}`, master.App, first.GetCursor())
	a.Exit(task, 0)
	apitest.WantRefusal(t, put(c.RegisteredNode("c"), 3, "forged"), apierr.Forbidden, "container_id", "not known to have run on node c")
	if err := put(a, 3, "two"); err != nil { // output may come after the end
		t.Fatal(err)
	}
	second, _ := next() // the chunks show whether it failed
	wantText(second, "two")
}

func TestResultsComeFromTheirNodeAndGoToTheirUser(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob, a, b := c.User("ann"), c.User("bob"), c.RegisteredNode("a"), c.RegisteredNode("b")
	master := c.RegisteredMaster(ann)
	task := master.Grant(1, `"hosts": ["a"], "strict": "NODE", "launch": {"command": ["task"], "outputs": ["out"]}`)
	plain := master.Grant(2, `"hosts": ["b"], "strict": "NODE", "launch": {"command": ["task"]}`)
	put := func(node *servicetest.Node, container string) error {
		return node.Call("result-put", &weftv1.PutResultRequest{ContainerId: container, Data: []byte("result"), Sha256: hashOf("result")}, new(weftv1.Reply))
	}
	apitest.WantRefusal(t, put(b, task), apierr.Forbidden, "container_id", "not known to have run on node b")
	apitest.WantRefusal(t, put(b, plain), apierr.Forbidden, "container_id", "no outputs")
	if err := put(a, task); err != nil {
		t.Fatal(err)
	}
	read := fmt.Sprintf(`{"id": %q, "sha256": %q}`, task, hashOf("result"))
	if got := servicetest.Get[weftv1.ReadKeptReply](ann.Caller, "kept-read", "%s", read).GetData(); string(got) != "result" {
		t.Errorf("its user read %q", got)
	}
	bob.WantRefusals(t,
		refusal("kept-list", field("id", task), apierr.Forbidden, "id", "belongs to ann"),
		refusal("kept-read", read, apierr.Forbidden, "id", "belongs to ann"),
		refusal("files-remove", field("id", master.App), apierr.Forbidden, "id", "only ann"),
	)
	if seen := servicetest.Get[weftv1.ListFilesReply](bob.Caller, "files-list", "{}").GetHoldings(); len(seen) > 0 {
		t.Errorf("another user is shown %v", seen)
	}
	ann.WantRefusals(t, refusal("files-remove", field("id", master.App), apierr.Conflict, "id", "has not ended"))

	a.Exit(task, 0)
	b.Exit(plain, 0)
	master.Must("finish", `{"final_status": "SUCCEEDED"}`)
	ann.Must("app-show", `{"application_id": "%s", "wait_ms": 60000}`, master.App)
	ann.Must("files-remove", `{"id": "%s"}`, master.App)
	ann.WantRefusals(t, refusal("kept-read", read, apierr.NotFound, "id", "have been removed"))
}

func TestAQueuesAdminReadsOnlyTheOutlineOfABatchAndNoUploads(t *testing.T) {
	t.Parallel()
	c := withQueueAdmin(t)
	ann, olga := c.User("ann"), c.User("olga")
	secret := upload(t, ann, "commands", "secret")
	batch := ann.Submit(`"batch": {"launch": {"command": ["secret"], "files": [` + secret + `], "outputs": ["out"]}, "tasks": [{"index": 7, "args": ["secret"]}]}`).App
	other := ann.Submit(`"unmanaged": true, "keep": [` + secret + `]`).App
	read := fmt.Sprintf(`{"id": "%s", "sha256": %q}`, batch, hashOf("secret"))

	ann.Must("kept-read", "%s", read)
	c.User("admin").Must("kept-read", "%s", read)
	var shown weftv1.ListKeptReply
	want := &weftv1.ListKeptReply{Outline: true, Batch: &weftv1.Batch{
		Count: new(int32(1)), Launch: &weftv1.Launch{Outputs: []string{"out"}}, Template: &weftv1.Instance{}, Tasks: []*weftv1.Task{{Index: new(int32(7))}},
	}}
	if err := olga.Call("kept-list", &weftv1.ListKeptRequest{Id: batch.String()}, &shown); err != nil || !proto.Equal(&shown, want) {
		t.Errorf("the queue's admin is shown %v, %v", &shown, err)
	}
	olga.WantRefusals(t,
		refusal("kept-read", read, apierr.Forbidden, "id", "only ann and the cluster's admins"),
		refusal("kept-list", field("id", other), apierr.Forbidden, "id", "only ann and the cluster's admins"),
	)
}

func TestFilesStayTheirUsersOnceTheApplicationIsOnlyInHistory(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob := c.User("ann"), c.User("bob")
	app := ann.Submit(`"unmanaged": true, "keep": [` + upload(t, ann, "kept", "content") + `]`).App
	ann.Must("app-kill", `{"application_id": "%s"}`, app)
	inParallel(t, apitest.Stated(t, "Ended applications", 0), func(int) error {
		var reply weftv1.SubmitReply
		err := bob.Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Unmanaged: true}, &reply)
		return cmp.Or(err, bob.Send("app-kill", `{"application_id": %q}`, reply.GetApplicationId()))
	})
	waittest.Until(t, "reports have dropped it", func() bool { return errors.Is(ann.Send("app-show", `{"application_id": "%s"}`, app), apierr.NotFound) })

	ann.Must("kept-list", `{"id": "%s"}`, app)
	c.User("admin").Must("kept-list", `{"id": "%s"}`, app)
	bob.WantRefusals(t,
		refusal("kept-list", field("id", app), apierr.Forbidden, "id", "an application of ann"),
		refusal("log-read", field("id", app), apierr.Forbidden, "id", "an application of ann"),
	)
}

func TestAQuotaStopsOnlyItsUsersUploads(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	c.User("admin").Must("files-quota", `{"user": "ann", "bytes": 1000}`)
	large := apitest.Text(2000)
	err := c.User("ann").Call("file-put", &weftv1.PutFileRequest{Sha256: hashOf(large), Data: []byte(large)}, new(weftv1.Reply))
	apitest.WantRefusal(t, err, apierr.Limit, "", "is their quota")
	upload(t, c.User("bob"), "large", large)
	c.User("ann").WantRefusals(t, // so that a client hears of it before it sends anything
		refusal("file-has", fmt.Sprintf(`{"sha256": %q, "size": %d}`, hashOf(large), len(large)), apierr.Limit, "", "ann holds 0 B"),
	)
}
