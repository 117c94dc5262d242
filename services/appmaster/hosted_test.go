package appmaster_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/internal/tasklist"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/testkit/waittest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const longBatch = `"batch": {"launch": {"command": ["true"]}, "count": 100000}`

func awaitFullWindow(t *testing.T, user servicetest.User, app ids.App) {
	t.Helper()
	waittest.Until(t, "a full window", func() bool { return user.App(app).GetPending() > batchmaster.MaxWindow*3/4 })
}

func TestAUserWithManyBatchesGetsNarrowWindowsAndOthersDoNot(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann, bob := c.User("ann"), c.User("bob")
	var apps []ids.App
	for range 40 {
		apps = append(apps, ann.Submit(longBatch).App)
	}
	awaitFullWindow(t, bob, bob.Submit(longBatch).App)
	awaitFullWindow(t, ann, apps[0])
	var wide int
	for _, app := range apps {
		if pending := ann.App(app).GetPending(); pending > batchmaster.MaxWindow+256 {
			t.Errorf("%d tasks of %s wait", pending, app)
		} else if pending > batchmaster.MinWindow {
			wide++
		}
	}
	if wide > 8 {
		t.Errorf("%d of one user's batches have a wide window", wide)
	}
}

func TestABadTaskPastThoseThatAreCheckedFailsOnlyItsBatch(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")
	c.RegisteredNode("n", func(r *weftv1.RegisterNodeRequest) { r.Capacity = &weftv1.Resources{MemoryMib: 10_000, Vcores: 10} })
	tasks := slices.Repeat([]*weftv1.Task{{Args: []string{"a"}}}, 10_001)
	tasks[10_000] = &weftv1.Task{Args: []string{"\x00"}}
	file, err := tasklist.Encode(len(tasks), slices.Values(tasks))
	hash := fmt.Sprintf("%x", sha256.Sum256(file))
	if err != nil || ann.Call("file-put", &weftv1.PutFileRequest{Sha256: hash, Data: file}, new(weftv1.Reply)) != nil {
		t.Fatal("could not upload the list", err)
	}
	good := ann.Submit(`"batch": {"launch": {"command": ["true"]}, "count": 100000, "wait": true, "attributes": {"no": "such"}}`).App
	bad := ann.Submit(fmt.Sprintf(`"batch": {"launch": {"command": ["true"]}, "resources": {"memory_mib": 1, "vcores": 0.001},
		"count": %d, "task_file": {"sha256": %q, "size": %d}}`, len(tasks), hash, len(file))).App
	waittest.Until(t, "a verdict", func() bool { return ann.App(bad).GetFinalStatus() != weftv1.FinalStatus_UNDEFINED })
	if got := ann.App(bad); got.GetFinalStatus() != weftv1.FinalStatus_FAILED || !strings.Contains(got.GetDiagnostics(), "tasks[10000].args[0]: holds a NUL") {
		t.Errorf("it is %s: %s", got.GetFinalStatus(), got.GetDiagnostics())
	}
	awaitFullWindow(t, ann, good)
}

func TestNobodyGetsCredentialsForAHostedMaster(t *testing.T) {
	t.Parallel()
	c := servicetest.Start(t)
	ann := c.User("ann")
	key, err := nkeys.CreateUser()
	if err != nil {
		t.Fatal(err)
	}
	public, _ := key.PublicKey() // a new key has one
	request := fmt.Sprintf(`{"attempt_id": "%s", "public_key": %q}`, ann.Submit(longBatch), public)
	apitest.WantRefusal(t, ann.Send("credentials", "%s", request), apierr.Forbidden, "attempt_id", "is a batch")
	apitest.WantRefusal(t, c.RegisteredNode("n").Send("credentials", "%s", request), apierr.Forbidden, "attempt_id", "is not on node")
}
