package dev

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A request is its caller, its operation, its message and a good body.
const (
	fuzzedSubmit   = `user submit SubmitRequest submission_id:"$UUID" unmanaged:true`
	fuzzedKey      = `user credentials CredentialsRequest attempt_id:"$ATTEMPT" public_key:"$KEY"`
	fuzzedMaster   = `master register RegisterRequest tracking_url:"http://a" page:"0.0.0"`
	fuzzedNode     = `node register RegisterNodeRequest machine_id:"$UUID" incarnation:1 capacity{memory_mib:8192 vcores:8}`
	fuzzedAsk      = `master allocate AllocateRequest asks{id:1 count:2 launch{command:"a" files{name:"f" sha256:"$HASH" size:1}}} asks{id:2 count:1}`
	fuzzedRequests = fuzzedSubmit + "\n" + fuzzedKey + "\n" + fuzzedMaster + "\n" + fuzzedNode + "\n" + fuzzedAsk + `
user submit SubmitRequest submission_id:"ffffffff-0000-0000-0000-000000000000" master{launch{command:"a"}}
user app-reserve ReserveAppRequest reservation_id:"$UUID"
user app-show ShowAppRequest application_id:"$APP"
user app-dependents ListDependentsRequest application_id:"$APP"
user app-pipeline ShowPipelineRequest application_id:"$APP"
user task-list ListTasksRequest application_id:"$APP" search:"a" limit:1
user app-list ListAppsRequest page:"1"
user app-move MoveAppRequest application_id:"$APP" queue:"b"
user app-priority SetPriorityRequest application_id:"$APP" priority:1
user app-why WhyRequest application_id:"$APP"
user queue-list ListQueuesRequest partition:""
user queue-apply ApplyQueuesRequest config{root{queues{name:"default"} queues{name:"b" limits{max{percent:50}}}}}
user node-list ListNodesRequest page:"0"
user node-show ShowNodeRequest node:"node0"
user node-set SetNodeRequest node:"node0" settings{capacity{vcores:8} attributes{key:"a" value:"b"} removed_attributes:"c"}
user node-drain DrainNodeRequest node:"node0" timeout_ms:3600000
user node-resume ResumeNodeRequest node:"node0"
user file-has HasFileRequest sha256:"$HASH" size:1
user file-put PutFileRequest sha256:"$HASH" data:"a"
user kept-list ListKeptRequest id:"$APP"
user kept-read ReadKeptRequest id:"$CONTAINER" sha256:"$HASH"
user log-read ReadLogRequest id:"$CONTAINER" cursor:"0"
user history-read ReadHistoryRequest application_id:"$APP" from_start:true
user history-read ReadHistoryRequest kinds:"attempt" since{seconds:1}
user history-list ListHistoryRequest user:"a" queue:"default" name:"a" tag:"a" statuses:FAILED since{seconds:1} order:NAME limit:1
user history-show ShowHistoryRequest id:"$APP" failed:true limit:1
user history-usage HistoryUsageRequest edges{seconds:1} edges{seconds:4000000000} by_user:true queue:"root"
master allocate AllocateRequest manual_commit:true commit{cursor:"0.0.0" checkpoint:"a"} blacklist{hosts:"a"} cancels:7
master allocate AllocateRequest launches{container_id:"$CONTAINER" launch{command:"a"}} resizes{container_id:"$CONTAINER" resources{vcores:2}}
node heartbeat Heartbeat session:1 clock_ms:1
node sync SyncRequest session:1 containers:"$CONTAINER"
node credentials CredentialsRequest attempt_id:"$ATTEMPT" public_key:"$KEY"
node file-get GetFileRequest container_id:"$CONTAINER" sha256:"$HASH"
user stream-open OpenStreamRequest container_id:"$CONTAINER" stream:1 exec{command:"a" terminal{rows:1}}
node result-put PutResultRequest container_id:"$CONTAINER" data:"a" sha256:"$HASH"
node log-put PutLogRequest chunks{container_id:"$CONTAINER" data:"a"}`

	// These come last, or little would live long enough to matter.
	fuzzedEndings = `master allocate AllocateRequest releases:"$CONTAINER"
node report ReportRequest session:1 exits{container_id:"$CONTAINER"}
node leave LeaveRequest session:1 exits{container_id:"$CONTAINER"}
master finish FinishRequest final_status:SUCCEEDED
user task-kill KillTasksRequest application_id:"$APP" indexes:0
user attempt-fail FailAttemptRequest attempt_id:"$ATTEMPT"
user app-kill KillAppRequest application_id:"$APP"`
)

// FuzzRequests sends damaged requests of every kind to the real services. Each must be served, or refused for
// a cause that is its own. There is no node manager, so nothing that the fuzzer makes up is run.
func FuzzRequests(f *testing.F) {
	fuzztest.AddScripts(f, 2, 2000)
	f.Fuzz(func(t *testing.T, choices []byte) {
		t.Parallel() // a seed mostly waits, while the tracker tells a restarted node from a copy of a live one
		r := startRequests(t)
		s := &fuzztest.Script{Choices: choices[:min(len(choices), 4000)], Words: strings.Split(
			r.fill(",b,default,node0,1,-1,0.0.1,0.2.1,1.0.0,1-0.1.0.0000000000000000,*,>,$APP,$ATTEMPT,$CONTAINER,$HASH,$UUID"), ",")}
		for len(s.Choices) > 0 {
			lines := fuzzedRequests
			if len(s.Choices) < 100 {
				lines = fuzzedEndings
			}
			var reply weftv1.Reply // every reply starts as this one does
			err := r.send(fuzztest.Pick(s, strings.Split(lines, "\n")...), s, &reply)
			if e, ok := errors.AsType[*apierr.Error](err); ok && (e.Code == apierr.Internal || e.Code == apierr.Invalid && e.Field == "" && !strings.Contains(e.Message, "empty")) {
				t.Fatalf("the refusal names no field: %+v", *e)
			}
		}
	})
}

type requests struct {
	t       *testing.T
	callers map[string]caller
	key     string
	attempt ids.Attempt
}

func (r *requests) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// startRequests starts a cluster with a node, an application and some containers.
func startRequests(t *testing.T) *requests {
	t.Helper()
	r, dir := &requests{t: t}, clusterdir.Dir(t.TempDir())
	faults, logged := observer.New(zap.ErrorLevel)
	var p *probe
	c, err := launch(t.Context(), Options{Dir: string(dir), Log: zap.New(faults)}, []config.Node{{Name: "node0"}},
		func(ctx context.Context, c *Cluster, cfg config.Config) (err error) {
			start := c.newTier(ctx)
			for _, service := range central {
				start(service, cfg, c.log)
			}
			if p, err = newProbe(cfg.URL, dir.Credentials(), host.CurrentUser(), "node0"); err != nil {
				return err
			}
			return p.services(ctx, false)
		})
	r.must(err)
	t.Cleanup(func() {
		p.close()
		ours := logged.Filter(func(e observer.LoggedEntry) bool { return e.LoggerName != "nats" })
		if entries, err := ours.All(), c.Stop(); err != nil || len(entries) > 0 {
			t.Errorf("the cluster failed: %v, %+v", err, entries)
		}
	})
	r.callers = map[string]caller{"user": p.user, "node": p.node}

	var (
		whole     fuzztest.Script // has no choices, so it damages nothing
		submitted weftv1.SubmitReply
		issued    weftv1.CredentialsReply
	)
	key, err := nkeys.CreateUser()
	r.must(err)
	r.key, err = key.PublicKey()
	r.must(cmp.Or(err, r.send(fuzzedSubmit, &whole, &submitted)))
	app, err := ids.ParseApp(submitted.GetApplicationId())
	r.attempt = ids.Attempt{App: app, Number: 1}
	r.must(cmp.Or(err, r.send(fuzzedKey, &whole, &issued)))
	master, err := nats.Connect(p.user.ConnectedUrl(), nats.CustomInboxPrefix(bus.Master.Inbox(r.attempt.String())),
		nats.UserJWT(func() (string, error) { return issued.GetJwt(), nil }, key.Sign))
	r.must(err)
	t.Cleanup(master.Close)
	r.callers["master"] = caller{master, bus.Master.Subject(r.attempt.String(), "")}
	for _, line := range []string{fuzzedNode, fuzzedMaster, fuzzedAsk} {
		r.must(r.send(line, &whole, new(weftv1.Reply)))
	}
	return r
}

func (r *requests) fill(text string) string {
	return strings.NewReplacer(
		"$APP", r.attempt.App.String(), "$ATTEMPT", r.attempt.String(), "$CONTAINER", ids.Container{Attempt: r.attempt, Number: 1}.String(),
		"$KEY", r.key, "$HASH", strings.Repeat("a", 64), "$UUID", "00000000-0000-0000-0000-000000000000",
	).Replace(text)
}

// send returns the refusal, if there is one.
func (r *requests) send(line string, s *fuzztest.Script, reply interface {
	proto.Message
	GetError() *weftv1.Error
},
) error {
	r.t.Helper()
	words := strings.SplitN(r.fill(line), " ", 4)
	from, op := r.callers[words[0]], words[1]
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("weft.v1." + words[2]))
	r.must(err)
	request := kind.New()
	r.must(prototext.Unmarshal([]byte(words[3]), request.Interface()))
	s.Damage(request)
	if wait := kind.Descriptor().Fields().ByName("wait_ms"); wait != nil && request.Get(wait).Int() > 1 {
		request.Set(wait, protoreflect.ValueOfInt32(1))
	}
	r.t.Log(words[0], op, request.Interface())
	body, err := proto.Marshal(request.Interface())
	r.must(err)
	msg, err := from.Request(from.prefix+op, body, time.Minute)
	r.must(err)
	r.must(proto.Unmarshal(msg.Data, reply))
	return apierr.FromProto(reply.GetError())
}
