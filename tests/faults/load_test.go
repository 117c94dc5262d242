package faults

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/faults/check"
)

const (
	owner, stranger = "ann", "bo"

	// Every task notes its start and its end in one file. Most are short, and one in 13 outlasts a fault.
	taskStart = `n=${WEFT_CONTAINER_ID##*_}; n=${n#"${n%%[!0]*}"}
echo "start $WEFT_CONTAINER_ID ${WEFT_TASK_INDEX:-0} $WEFT_NODE" >> "$0"
`
	// Those of the test's own master end with various statuses.
	task = taskStart + `if [ $((n % 13)) = 0 ]; then sleep 6; else sleep 0.$((n % 7)); fi
echo "end $WEFT_CONTAINER_ID $((n % 100))" >> "$0"; exit $((n % 100))`
)

// ballast makes the journal grow, so that a run has many snapshots and purges.
var ballast = strings.Repeat("x", 8<<10)

// startLoad keeps several users busy, each with one job after another, until r.enough is closed.
func (r *run) startLoad(ctx context.Context) {
	jobs := []func(context.Context, string) error{r.batch, r.batch, r.sweep, r.waves, r.waves, r.doomed, r.detached, r.pipeline}
	if !testing.Short() { // a stream that has lost its client takes two minutes to end
		jobs = append(jobs, r.echo)
	}
	for i, job := range jobs {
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
