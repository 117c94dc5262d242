package srun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/agent"
	"github.com/weftrm/weft/services/weft/internal/slurm/request"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
)

const (
	// quietTime is how long a job may wait before srun says so.
	quietTime = time.Second
	// killTime is how long the cluster has to end a job that srun has cancelled.
	killTime = 20 * time.Second

	exitInterrupted = cli.ExitSignalled + int(syscall.SIGINT)
	exitTerminated  = cli.ExitSignalled + int(syscall.SIGTERM)
)

// ownJob is a job that srun has submitted. Its first container is attached, and its agent runs the step.
type ownJob struct {
	*options
	client *client.Client
	app    ids.App
	batch  *client.Batch
}

func (o *options) runAlone(ctx context.Context) (exit int, err error) {
	err = slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) (err error) {
		ctx, stop := cli.UntilHangUp(ctx)
		defer stop()
		j := &ownJob{options: o, client: c}
		if err := j.submit(ctx); err != nil {
			if unknown, ok := errors.AsType[*request.PartitionError](err); ok {
				program.Errorf("invalid partition specified: %s", unknown.Name)
			}
			return fmt.Errorf("Unable to allocate resources: %w", err) //nolint:staticcheck // Slurm's words
		}
		exit, err = j.attend(ctx)
		return err
	})
	return exit, err
}

func (j *ownJob) submit(ctx context.Context) error {
	s := &j.step
	j.Job.Name, j.Job.Command, j.Job.Requeue = cmp.Or(j.Job.Name, filepath.Base(s.Command[0])), s.Command[0], false
	plan, err := j.Plan(ctx, j.client)
	j.warn()
	if err != nil {
		return err
	}
	s.Dir, s.Tasks, s.Nodes = plan.Job.Dir, plan.Job.Tasks, plan.Job.Nodes
	if err := s.AddTo(plan.Env); err != nil {
		return err
	}
	submission, err := plan.Submission(launch.File{})
	if err != nil {
		return err
	}
	j.batch = submission.Batch
	j.batch.Launch.Files, j.batch.Launch.Attached = nil, true
	j.app, err = cli.SubmitUnlessInterrupted(ctx, j.client, submission)
	return request.Refusal(err)
}

func (j *ownJob) notef(format string, args ...any) {
	if !j.step.Quiet {
		fmt.Fprintf(os.Stderr, "srun: "+format+"\n", args...)
	}
}

// attend joins this process's input and output to the job. The end of ctx cancels the job, whose last output is still shown.
func (j *ownJob) attend(ctx context.Context) (int, error) {
	if !hasInput() {
		os.Stdin, _ = os.Open(os.DevNull)
	}
	console := cli.NewConsole(!j.step.Terminal)
	container, err := j.awaitContainer(ctx)
	var stream *client.Stream
	if err == nil {
		stream, err = j.client.AttachProcess(ctx, container, console.Process())
	}
	switch {
	case ctx.Err() != nil && err != nil:
		return exitInterrupted, j.cancel(ctx)
	case errors.Is(err, apierr.NotFound): // it is over, and history says why
		return j.end(ctx, 0, err)
	case err != nil:
		return 0, errors.Join(err, j.cancel(ctx))
	}
	defer stream.Close() // not sooner: the node may yet ask whether the last of the output has come

	joined, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	go j.passSignals(joined, signals, container)
	cancelled := make(chan error, 1)
	spare := context.AfterFunc(ctx, func() {
		cancelled <- j.cancel(ctx)
		time.AfterFunc(cli.EndTime, leave)
	})
	exit, _, err := console.Join(joined, stream)
	switch {
	case !spare():
		return exitInterrupted, <-cancelled
	case errors.Is(err, syscall.EPIPE): // as for any command in a pipeline
		_ = stream.Close()
		_ = j.cancel(ctx)
		return cli.ExitSignalled + int(syscall.SIGPIPE), nil
	case err != nil:
		_ = stream.Close()
		return 0, errors.Join(err, j.cancel(ctx))
	}
	return j.end(ctx, exit, nil)
}

// hasInput is false under nohup, and in the background of a terminal, where to read would suspend this process.
func hasInput() bool {
	if foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err == nil && foreground != syscall.Getpgrp() {
		return false
	}
	flags, err := unix.FcntlInt(uintptr(syscall.Stdin), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE != unix.O_WRONLY
}

func (j *ownJob) passSignals(ctx context.Context, signals <-chan os.Signal, container ids.Container) {
	for {
		select {
		case <-ctx.Done():
			return
		case got := <-signals:
			number, _ := got.(syscall.Signal)
			if err := agent.SignalIn(ctx, j.client, container, agent.Signal{Number: number, Steps: true}); err != nil && ctx.Err() == nil {
				program.Errorf("pass on signal %d: %v", number, err)
			}
		}
	}
}

// cancel kills the job, even if ctx has ended, and waits for its containers to go.
func (j *ownJob) cancel(ctx context.Context) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), killTime)
	defer stop()
	if err := j.client.Kill(ctx, j.app); err != nil {
		return fmt.Errorf("could not cancel job %d: %w; try scancel %[1]d", j.app.Number, err)
	}
	_, _ = j.client.Wait(ctx, j.app) // it is cancelled, however long that takes
	return nil
}

func (j *ownJob) attached() cli.Attached {
	return cli.Attached{Client: j.client, App: j.app, Batch: j.batch}
}

// awaitContainer says so if the job has to wait.
func (j *ownJob) awaitContainer(ctx context.Context) (ids.Container, error) {
	said := make(chan struct{})
	slow := time.AfterFunc(quietTime, func() {
		defer close(said)
		j.notef("job %d queued and waiting for resources", j.app.Number)
	})
	defer slow.Stop()
	container, err := j.attached().AwaitContainer(ctx)
	if err != nil {
		return container, err
	}
	if !slow.Stop() {
		<-said
		j.notef("job %d has been allocated resources", j.app.Number)
	}
	return container, nil
}

// end waits for the job's room to be free. broken is set if none was attached.
func (j *ownJob) end(ctx context.Context, exit status.Exit, broken error) (int, error) {
	why := ""
	app, err := j.attached().AwaitEnd(ctx, exit, broken, func(t client.Outcome) {
		// The rest of a gang is released when one member fails.
		if end := t.End; why == "" && (end.ExitStatus < 0 || broken != nil || t.Index > 0) && end.ExitStatus != 0 &&
			(end.ExitStatus != status.ExitAborted || j.batch.Count == 1) {
			exit, why = end.ExitStatus, fmt.Sprintf("%s: %s", t.Start.Node, cli.Plain(end.Diagnostics))
		}
	})
	switch {
	case exit == status.ExitMemory:
		return request.ExitFailed, fmt.Errorf("Out Of Memory on %s", why) //nolint:staticcheck // Slurm's words
	case exit == status.ExitTimeout || exit == status.ExitKilled:
		j.notef("Force Terminated job %d", j.app.Number)
		return exitTerminated, nil
	case why != "" || exit < 0:
		return max(int(exit), 0), fmt.Errorf("job %d ended with status %d on %s", j.app.Number, exit, cmp.Or(why, "its node"))
	case broken != nil && err == nil:
		return 0, fmt.Errorf("Job allocation %d has been revoked%s", j.app.Number, cli.Because(app.Finish.Diagnostics)) //nolint:staticcheck // Slurm's words
	}
	return int(exit), broken
}
