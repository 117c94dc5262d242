package client

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// Submission describes an application. It needs one of Batch, Master and Unmanaged.
type Submission struct {
	Name        string
	Type        string // a word for the kind of application
	Queue       string // by default, the placement rules choose
	Priority    int32  // among applications the highest goes first
	Tags        []string
	MaxAttempts int32 // it fails when this many attempts have; by default 2, and for a batch 10

	// DropContainers stops the containers of a failed attempt. By default the next one is handed them.
	DropContainers bool

	// Pack puts its containers on as few nodes as can be. By default they are spread.
	Pack bool

	// Each of these is no limit if it is 0.
	FailureWindow time.Duration // older failures do not count against MaxAttempts
	MaxLifetime   time.Duration // it is killed this long after its submission
	StartDeadline time.Duration // it fails if it has had no container this long after its submission

	// Begin, unless it is zero, is the time before which it gets no container. MaxLifetime and StartDeadline count from then.
	Begin time.Time

	// After names up to 100 applications, each once, that it waits for with no container and no place under max_apps.
	// MaxLifetime and StartDeadline count from the end of that wait.
	After []Dependency

	// Keep names uploads that stay while the application lives, and for the cluster's storage.files_age after.
	// [Client.Kept] lists them.
	Keep []launch.File

	Batch     *Batch  // tasks that the cluster runs by itself
	Master    *Master // the master that the cluster runs
	Unmanaged bool    // the caller runs the master, with [Client.MasterEnv], and it gets one attempt

	// ID is a UUID. Submissions of one user with the same ID, within an hour, are one. By default each has a new one.
	ID string
}

// Master describes the container of an application's master.
type Master struct {
	Resources resource.Size
	Launch    launch.Spec
	Partition string // by default, that of nodes with none
}

// Submit creates an application. However often the request has to be sent, it creates one.
//
// If it ends with no answer, the application may exist: [Client.Withdraw] settles that.
// A request that a stalled cluster has not taken by then is never taken.
func (c *Client) Submit(ctx context.Context, s Submission) (ids.App, error) {
	request := s.request()
	request.Attended = true
	if s.Batch != nil {
		if err := c.addTasks(ctx, request, s.Batch); err != nil {
			return ids.App{}, err
		}
	}
	return c.submit(ctx, request)
}

// Withdraw takes back a submission that was given an ID, whether or not [Client.Submit] was answered. Its application is
// killed, and never starts if the scheduler had not taken it. The result is zero if the scheduler has yet to hear of this.
func (c *Client) Withdraw(ctx context.Context, s Submission) (ids.App, error) {
	if s.ID == "" {
		return ids.App{}, apierr.New(apierr.Invalid, "submission_id", "is required to withdraw a submission")
	}
	request := s.request()
	request.Withdraw = true
	return c.submit(ctx, request)
}

func (s Submission) request() *weftv1.SubmitRequest {
	request := &weftv1.SubmitRequest{
		SubmissionId: cmp.Or(s.ID, uuid.NewString()), Name: s.Name, Type: s.Type, Queue: s.Queue, Priority: s.Priority, Tags: s.Tags,
		MaxAttempts: s.MaxAttempts, KeepContainers: new(!s.DropContainers), Unmanaged: s.Unmanaged, Pack: s.Pack,
		FailureWindowMs: limitMillis(s.FailureWindow), MaxLifetimeMs: limitMillis(s.MaxLifetime), StartDeadlineMs: limitMillis(s.StartDeadline),
	}
	if after := s.dependencies(); !s.Begin.IsZero() || len(after) > 0 {
		request.Begin, request.SubmissionId = &weftv1.Begin{After: after, SubmissionId: request.GetSubmissionId()}, ""
	}
	if !s.Begin.IsZero() {
		request.Begin.At = timestamppb.New(s.Begin)
	}
	if s.Master != nil {
		request.Master = &weftv1.Master{Resources: s.Master.Resources.Proto(), Launch: s.Master.Launch.Proto(), Partition: s.Master.Partition}
	}
	if s.Batch != nil {
		request.Batch = s.Batch.Proto()
	}
	for _, file := range s.Keep {
		request.Keep = append(request.Keep, file.Proto())
	}
	return request
}

func (c *Client) submit(ctx context.Context, request *weftv1.SubmitRequest) (ids.App, error) {
	var reply weftv1.SubmitReply
	err := c.conn.Call(ctx, "submit", request, &reply)
	if request.GetBatch() != nil && request.GetMaster() == nil && reply.GetError().GetField() == "master" { // it has passed over the batch
		err = apierr.New(apierr.Conflict, "batch", "the cluster is too old to run it; upgrade the cluster, or use its own release of Weft here")
	}
	if request.GetBegin() != nil && reply.GetError().GetField() == "submission_id" { // it has passed over the Begin
		err = apierr.New(apierr.Conflict, "begin", "the cluster is too old to wait for a time or for an application; upgrade it")
	}
	if err != nil || request.GetWithdraw() && reply.GetApplicationId() == "" {
		return ids.App{}, err
	}
	id, err := ids.ParseApp(reply.GetApplicationId())
	if err != nil {
		return ids.App{}, badReply(err)
	}
	return id, nil
}

// limitMillis keeps a very short limit from becoming 0, which is none.
func limitMillis(limit time.Duration) int64 {
	if limit > 0 {
		return max(limit.Milliseconds(), 1)
	}
	return limit.Milliseconds()
}
