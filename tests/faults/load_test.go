package faults

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

const (
	owner, stranger = "ann", "bo"

	// task notes its start and its end in one file. Most are short, and one in 13 outlasts a fault.
	// Those of the test's own master end with various statuses.
	task = `n=${WEFT_CONTAINER_ID##*_}; n=$((1$n))
echo "start $WEFT_CONTAINER_ID ${WEFT_TASK_INDEX:-0}" >> "$0"
if [ $((n % 13)) = 0 ]; then sleep 6; else sleep 0.$((n % 7)); fi
if [ "$WEFT_TASK_INDEX" ]; then echo "$WEFT_TASK_INDEX"; n=0; fi
echo "end $WEFT_CONTAINER_ID $((n % 100))" >> "$0"; exit $((n % 100))`
)

// ballast makes the journal grow, so that a run has many snapshots and purges.
var ballast = strings.Repeat("x", 8<<10)

var batchSize = resource.Size{Memory: 33, VCores: 700}

// startLoad keeps several users busy, each with one job after another, until r.enough is closed.
func (r *run) startLoad(ctx context.Context) {
	for i, job := range []func(context.Context, string) error{r.batch, r.batch, r.waves, r.waves, r.doomed} {
		r.load.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				select {
				case <-r.enough:
					return
				default:
				}
				if err := job(ctx, fmt.Sprintf("job-%d-%d", i, n)); err != nil && ctx.Err() == nil {
					r.t.Errorf("job %d of user %d: %v", n, i, err)
					return
				}
			}
		})
	}
}

var appID = regexp.MustCompile(`application_\d+_\d+`)

func (r *run) batch(ctx context.Context, name string) error {
	job := check.Job{Name: name, User: owner, Tasks: 40, Size: batchSize, Began: r.followed()}
	cmd := exec.CommandContext(ctx, r.weft, "--config", r.UserConfig(owner), "run", "--name", name, "-n", strconv.Itoa(job.Tasks),
		"--memory", "33M", "--vcores", "0.7", "--", "sh", "-c", task, r.notes)
	var stdout, stderr strings.Builder
	cmd.Env, cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = []string{}, cluster.DiesWithParent(), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	job.Status, job.Ended = cmd.ProcessState.ExitCode(), r.followed()
	id := appID.FindString(stderr.String())
	if id == "" && strings.Contains(stderr.String(), "check that the") {
		<-time.After(time.Second) // it never reached the cluster, and said so. Its user tries again
		return nil
	}
	if job.Status != 0 {
		r.t.Logf("weft run of %s: %s", name, stderr.String())
	}
	var err error
	if job.App, err = ids.ParseApp(id); err != nil {
		return err
	}
	for line := range strings.Lines(stdout.String()) {
		index, err := strconv.Atoi(strings.TrimSpace(line))
		if err != nil {
			return err
		}
		job.Printed = append(job.Printed, index)
	}
	r.note(func(e *check.Evidence) { e.Jobs = append(e.Jobs, job) })
	return nil
}

func (r *run) submission(name string, waves int) client.Submission {
	return client.Submission{Name: name, MaxAttempts: 20, Master: &client.Master{
		Resources: resource.Size{Memory: 64, VCores: 100},
		Launch: launch.Spec{Command: []string{
			"env", "NATS_URL=" + r.mastersURL, r.master, r.diary, strconv.Itoa(waves), "sh", "-c", task, r.notes, ballast,
		}},
	}}
}

func (r *run) waves(ctx context.Context, name string) (err error) {
	job := check.Job{Name: name, User: owner, Waves: 8}
	if job.App, err = r.owner.Submit(ctx, r.submission(name, job.Waves)); err != nil {
		return err
	}
	r.note(func(e *check.Evidence) { e.Jobs = append(e.Jobs, job) })
	_, err = r.owner.Wait(ctx, job.App)
	return err
}

// doomed is a job that would never end. While it runs come requests that must be refused, and then its kill.
func (r *run) doomed(ctx context.Context, name string) (err error) {
	job := check.Job{Name: name, User: owner, Waves: 1 << 20, Killed: true}
	if job.App, err = r.owner.Submit(ctx, r.submission(name, job.Waves)); err != nil {
		return err
	}
	r.note(func(e *check.Evidence) { e.Jobs = append(e.Jobs, job) })
	bad := r.submission("bad-"+name, 1)
	bad.Master.Resources.Memory = -1
	_, err = r.owner.Submit(ctx, bad)
	r.refused(ctx, check.Refusal{Name: bad.Name, Want: apierr.Invalid}, err)
	r.refused(ctx, check.Refusal{Want: apierr.Forbidden}, r.stranger.Kill(ctx, job.App))

	<-time.After(3 * time.Second) // so that it has grants in flight
	if err := r.owner.Kill(ctx, job.App); err != nil {
		return err
	}
	_, err = r.owner.Wait(ctx, job.App)
	return err
}

func (r *run) refused(ctx context.Context, refusal check.Refusal, err error) {
	if ctx.Err() == nil {
		refusal.Got, _ = errors.AsType[*apierr.Error](err)
		r.note(func(e *check.Evidence) { e.Refusals = append(e.Refusals, refusal) })
	}
}
