package yarn

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/jobhistory"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

const (
	historyProtocol = "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB"
	mapReduceType   = "MAPREDUCE"

	// jobMemory is how long a job is remembered. Then the cluster is asked again whether its file is there, and who may read it.
	jobMemory = time.Minute

	// readTime is for reading a history file. That of 100,000 tasks has some 600 MB, which may take longer than a call is given.
	readTime = 5 * time.Minute
)

// endedJob is a MapReduce job as one user may see it.
type endedJob struct {
	*jobhistory.Job
	report *hadooppb.JobReply_Report
	at     time.Time
}

// routeHistory serves what clients ask a JobHistoryServer once a job's master is gone.
func (s *Service) routeHistory(server *ipc.Server) {
	route(server, historyProtocol, "getJobReport", s.users.claimed, func(ctx context.Context, u user, r *hadooppb.JobRequest) (proto.Message, error) {
		job, err := s.endedJob(ctx, u, r.GetJob())
		if errors.Is(err, apierr.NotFound) {
			return &hadooppb.JobReply{}, nil
		}
		return &hadooppb.JobReply{Report: job.report}, err
	})
	routeJob(s, server, "getCounters", (*hadooppb.JobRequest).GetJob, func(job endedJob, _ *hadooppb.JobRequest) proto.Message {
		return job.Counters()
	})
	routeJob(s, server, "getTaskAttemptCompletionEvents", (*hadooppb.CompletionsRequest).GetJob, func(job endedJob, r *hadooppb.CompletionsRequest) proto.Message {
		return job.Completions(r.GetFrom(), r.GetLimit())
	})
	routeJob(s, server, "getTaskReports", (*hadooppb.TasksRequest).GetJob, func(job endedJob, r *hadooppb.TasksRequest) proto.Message {
		return job.Tasks(r.GetType())
	})
	ofAttempt := func(r *hadooppb.TaskAttemptRequest) *hadooppb.JobID { return r.GetAttempt().GetTask().GetJob() }
	routeJob(s, server, "getDiagnostics", ofAttempt, func(job endedJob, r *hadooppb.TaskAttemptRequest) proto.Message {
		return job.Diagnostics(r.GetAttempt())
	})
	routeJob(s, server, "getTaskAttemptReport", ofAttempt, func(job endedJob, r *hadooppb.TaskAttemptRequest) proto.Message {
		return job.Attempt(r.GetAttempt())
	})
	for _, method := range []string{"killJob", "killTask", "killTaskAttempt", "failTaskAttempt"} {
		ipc.Route(server, historyProtocol, method, func(context.Context, ipc.Caller, *hadooppb.Empty) (proto.Message, error) {
			return nil, ipc.Throw(ipc.Failed, "the job has already ended")
		})
	}
	ipc.Route(server, historyProtocol, "getDelegationToken", refuseKerberos)
}

func routeJob[M any, Q interface {
	*M
	proto.Message
}](s *Service, server *ipc.Server, method string, named func(Q) *hadooppb.JobID, answer func(endedJob, Q) proto.Message,
) {
	route(server, historyProtocol, method, s.users.claimed, func(ctx context.Context, u user, r Q) (proto.Message, error) {
		job, err := s.endedJob(ctx, u, named(r))
		if err != nil {
			return nil, err
		}
		return answer(job, r), nil
	})
}

func (s *Service) endedJob(ctx context.Context, u user, named *hadooppb.JobID) (endedJob, error) {
	id := wire.App(named.GetApp())
	return s.jobs.Get(ctx, u.name, id, func(job endedJob) bool { return time.Since(job.at) > jobMemory }, func() (endedJob, error) {
		app, err := u.recall(ctx, id)
		if err != nil {
			return endedJob{}, err
		}
		if app.GetFinishedAt() == nil || app.GetType() != "" && !strings.EqualFold(app.GetType(), mapReduceType) {
			return endedJob{}, apierr.New(apierr.NotFound, "", "%s is not a MapReduce job that has ended", id)
		}
		job, err := s.readJob(ctx, u, id, lastMaster(app))
		if err != nil {
			return endedJob{}, err
		}
		report := job.Report(jobState(app))
		report.User, report.Name, report.TrackingUrl, report.Diagnostics = &app.User, &app.Name, new(s.proxyURL(id)), new(s.diagnostics(ctx, u, app))
		report.SubmittedAt, report.FinishedAt = wire.Millis(app.GetSubmittedAt()), wire.Millis(app.GetFinishedAt())
		if report.GetStartedAt() == 0 {
			report.StartedAt = report.SubmittedAt
		}
		return endedJob{job, report, time.Now()}, nil
	})
}

// jobState takes nothing for a success but a master's own word.
func jobState(app *weftv1.Application) hadooppb.JobReply_State {
	switch {
	case app.GetState() == weftv1.AppState_FINISHED && app.GetFinalStatus() == weftv1.FinalStatus_SUCCEEDED:
		return hadooppb.JobReply_SUCCEEDED
	case app.GetState() == weftv1.AppState_KILLED || app.GetFinalStatus() == weftv1.FinalStatus_KILLED:
		return hadooppb.JobReply_KILLED
	}
	return hadooppb.JobReply_FAILED
}

// readJob reads the history file that a master has left. If there is none that the user can read, the job is an empty one.
func (s *Service) readJob(call context.Context, u user, id ids.App, master string) (*jobhistory.Job, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(call), readTime)
	defer cancel()
	defer context.AfterFunc(call, func() {
		if errors.Is(call.Err(), context.Canceled) { // the gateway stops
			cancel()
		}
	})()
	var kept weftv1.ListKeptReply
	var err error
	if master != "" {
		err = u.Call(call, "kept-list", &weftv1.ListKeptRequest{Id: master}, &kept)
	}
	job := jobhistory.New(id)
	if err == nil && len(kept.GetFiles()) > 0 {
		job, err = s.downloadJob(ctx, u, id, master, launch.FileFromProto(kept.GetFiles()[0]))
	}
	switch {
	case err == nil:
		return job, nil
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.Is(err, apierr.Unavailable):
		return nil, errors.Join(err, ctx.Err())
	case !errors.Is(err, apierr.NotFound) && !errors.Is(err, apierr.Forbidden):
		s.log.Warn("cannot read a job's history, so it has no counters", zap.Stringer("application", id), zap.Error(err))
	}
	return jobhistory.New(id), nil
}

func (s *Service) downloadJob(ctx context.Context, u user, id ids.App, master string, file launch.File) (*jobhistory.Job, error) {
	from, to := io.Pipe()
	var download errgroup.Group
	download.Go(func() error {
		return to.CloseWithError(s.transfers.Download(ctx, file, to, func(ctx context.Context, offset int64, direct bool) ([]byte, *weftv1.SignedRange, error) {
			var reply weftv1.ReadKeptReply
			err := u.Call(ctx, "kept-read", &weftv1.ReadKeptRequest{Id: master, Sha256: file.SHA256, Offset: offset, Direct: direct}, &reply)
			return reply.GetData(), reply.GetSigned(), err
		}))
	})
	job, err := jobhistory.ReadResults(id, from)
	if err == nil {
		_, err = io.Copy(io.Discard, from) // damage is known only at the end
	}
	return job, errors.Join(err, from.Close(), download.Wait())
}
