package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

const (
	taskEnd   = "\n" + `echo "end $WEFT_CONTAINER_ID 0" >> "$0"`
	batchTask = taskStart + check.BatchWork + taskEnd
	sweepTask = taskStart + check.SweepWork + taskEnd

	// A batch prints 5 MB, and has 1.3 MB of other files. So the uploads and results of the batches that are kept
	// always fit in their user's share, and their output does not fit in the store.
	storeSize   = "24M"
	batchesKept = 4

	// While faults keep runs from taking their output, it may fill that share. A submission is then refused, and is made again.
	shareFull = "is their share of the cluster's storage.files"

	withdrawing = "withdrawing the submission"
)

var batchSize = resource.Size{Memory: 33, VCores: 700}

var (
	appID     = regexp.MustCompile(`application_\d+_\d+`)
	firstLine = regexp.MustCompile(`task (\d+) container_`)
	taskNamed = regexp.MustCompile(`(?m)^(?:weft: )?task (\d+)(?::| failed)`)
)

// batch runs one in the foreground.
func (r *run) batch(ctx context.Context, name string) error {
	job := check.Job{Name: name, User: owner, Tasks: 40, Trickle: 30, Size: batchSize}
	got, err := r.submit(ctx, &job, "--output-dir", "results")
	if err != nil {
		return err
	}
	if err := r.receive(job, got); err != nil {
		return err
	}
	return r.tidy(ctx, job.App, len(got.Stdout))
}

// sweep is a batch of more short tasks than there is room for, so that nodes have successors when faults strike.
func (r *run) sweep(ctx context.Context, name string) error {
	job := check.Job{Name: name, User: owner, Tasks: 150, Sweep: true, Size: batchSize}
	got, err := r.submit(ctx, &job)
	if err != nil {
		return err
	}
	if err := r.receive(job, got); err != nil {
		return err
	}
	_, err = r.owner.RemoveFiles(ctx, client.Removal{ID: job.App.String()}) // or those of a soak would fill their user's share
	return err
}

// detached leaves a batch's output and results in the cluster until the faults are over. Nobody has taken them, so none may go.
func (r *run) detached(ctx context.Context, name string) error {
	job := check.Job{Name: name, User: owner, Tasks: 13, Trickle: 300, Size: batchSize} // which is long enough for the store to merge pieces
	if _, err := r.submit(ctx, &job, "--detach"); err != nil {
		return err
	}
	select {
	case <-r.enough:
	case <-ctx.Done():
		return ctx.Err()
	}
	got, err := r.weftIn(ctx, name, nil, "app", "attach", job.App.String())
	if err != nil {
		return err
	}
	fetched, err := r.weftIn(ctx, name, nil, "app", "fetch", job.App.String(), "results")
	if err != nil {
		return err
	}
	got.Status, got.Stderr = max(got.Status, fetched.Status), got.Stderr+fetched.Stderr
	return r.receive(job, got)
}

// submit gives the job its id.
func (r *run) submit(ctx context.Context, job *check.Job, flags ...string) (got cluster.Result, err error) {
	dir := filepath.Join(r.folders, job.Name)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "in"), check.Upload(job.Name), 0o600)); err != nil {
		return got, err
	}
	work := []string{"--file", "in", "--output", "out", "--", "sh", "-c", batchTask, r.notes, strconv.Itoa(job.Trickle)}
	if job.Sweep {
		work = []string{"--", "sh", "-c", sweepTask, r.notes}
	}
	size := []string{"--memory", fmt.Sprint(int64(job.Size.Memory), "M"), "--vcores", fmt.Sprint(job.Size.VCores.Float())}
	args := slices.Concat([]string{"run", "--name", job.Name, "-n", strconv.Itoa(job.Tasks)}, size, flags, work)
	for {
		if got, err = r.weftIn(ctx, job.Name, nil, args...); err != nil {
			return got, err
		}
		id := appID.FindString(got.Stderr + got.Stdout[:min(len(got.Stdout), 100)])
		if !notSubmitted(got, id != "") {
			job.App, err = ids.ParseApp(id)
			return got, err
		}
		if strings.Contains(got.Stderr, "has not confirmed the withdrawal") || strings.Contains(got.Stderr, "could not kill") {
			job.Unconfirmed++
		} else if strings.Contains(got.Stderr, withdrawing) {
			job.Withdrawn++
		}
		<-time.After(time.Second) // its user tries again
	}
}

// notSubmitted reports whether a run had no answer from the cluster, or no room, and said so.
func notSubmitted(got cluster.Result, hasID bool) bool {
	return strings.Contains(got.Stderr, withdrawing) || !hasID && (strings.Contains(got.Stderr, "check that the") || strings.Contains(got.Stderr, shareFull))
}

// weftIn runs a command in a job's folder.
func (r *run) weftIn(ctx context.Context, job string, stdin io.Reader, args ...string) (cluster.Result, error) {
	cmd := exec.CommandContext(ctx, r.weft, append([]string{"--config", r.UserConfig(owner)}, args...)...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Env = filepath.Join(r.folders, job), []string{"TMPDIR=" + r.folders}
	cmd.SysProcAttr, cmd.Stdin, cmd.Stdout, cmd.Stderr = cluster.DiesWithParent(), stdin, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return cluster.Result{}, err
	} else if err != nil {
		r.t.Logf("weft %s of %s: %s", args[0], job, stderr.String())
	}
	return cluster.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}, nil
}

// receive notes what a run has printed and fetched, and removes its folder.
func (r *run) receive(job check.Job, got cluster.Result) error {
	job.Status, job.Printed, job.Results = got.Status, splitByTask([]byte(got.Stdout)), map[string]check.Digest{}
	for _, match := range taskNamed.FindAllStringSubmatch(got.Stderr, -1) {
		task, _ := strconv.Atoi(match[1]) // they are digits
		job.Named = append(job.Named, task)
	}
	dir := filepath.Join(r.folders, job.Name)
	results := os.DirFS(filepath.Join(dir, "results"))
	err := fs.WalkDir(results, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(results, path)
		job.Results[path] = check.DigestOf(data)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.note(func(e *check.Evidence) { e.Jobs = append(e.Jobs, job) })
	return os.RemoveAll(dir)
}

// splitByTask leaves no byte out.
func splitByTask(stdout []byte) (pieces []check.Printed) {
	for _, at := range slices.Backward(firstLine.FindAllSubmatchIndex(stdout, -1)) {
		task, _ := strconv.Atoi(string(stdout[at[2]:at[3]])) // they are digits
		pieces, stdout = append(pieces, check.Printed{Task: task, Digest: check.DigestOf(stdout[at[0]:])}), stdout[:at[0]]
	}
	if len(stdout) > 0 {
		pieces = append(pieces, check.Printed{Task: -1, Digest: check.DigestOf(stdout)})
	}
	return pieces
}

// endedBatch is one whose files have not been removed.
type endedBatch struct {
	app     ids.App
	printed int // bytes
}

// tidy removes the files of the oldest batch once another has ended, and notes whether the store had dropped any output.
func (r *run) tidy(ctx context.Context, app ids.App, printed int) error {
	r.tidying.Lock()
	defer r.tidying.Unlock()
	r.ended = append(r.ended, endedBatch{app, printed})
	storage, err := r.owner.Storage(ctx, "")
	if err != nil {
		return err
	}
	for _, h := range storage.Holdings {
		r.dropped = r.dropped || slices.ContainsFunc(r.ended, func(b endedBatch) bool { return b.app.String() == h.ID && h.Output < int64(b.printed) })
	}
	if len(r.ended) > batchesKept {
		_, err = r.owner.RemoveFiles(ctx, client.Removal{ID: r.ended[0].app.String()})
		r.ended = r.ended[1:]
	}
	return err
}
