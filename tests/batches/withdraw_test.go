package batches

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestAnInterruptedSubmissionNeverStarts(t *testing.T) {
	t.Parallel()
	for paused, cause := range map[string]string{
		cluster.Scheduler: "the scheduler has not taken the request",
		cluster.ClientAPI: "the cluster did not answer",
	} {
		t.Run(paused, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, cluster.Options{})
			dir := t.TempDir()
			submit := func(name string) cluster.Started {
				file := testfile.Put(t, t.TempDir(), "app.yaml", "name: "+name+"\nmax_attempts: 1\nmaster: {command: [touch, '"+filepath.Join(dir, name)+"']}\n")
				return cluster.Background(t, c.Command("submit", file))
			}
			c.Signal(paused, syscall.SIGSTOP)
			runs := map[syscall.Signal]cluster.Started{}
			for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
				runs[signal] = submit(signal.String())
			}
			patient := submit("patient")
			patient.AwaitStderr(t, "waiting for the cluster to take the submission: "+cause)
			for signal, run := range runs {
				run.AwaitStderr(t, "waiting for the cluster to take the submission: "+cause)
				_ = run.Process.Signal(signal)
			}
			runs[syscall.SIGKILL].Result()
			delete(runs, syscall.SIGKILL)
			for _, run := range runs {
				if paused == cluster.Scheduler { // it need not be back for the command to end
					expect.Result(t, run.Result(), 1, "the submission is withdrawn")
				} else {
					run.AwaitStderr(t, "withdrawing")
				}
			}
			c.Signal(paused, syscall.SIGCONT)

			// This one is ordered after all the others, so they would have started by its end.
			c.MustRun("run", "--name", "last", "--", "true")
			// A client that has never been answered gives up in the end, and has then withdrawn too.
			got := patient.Result()
			if strings.Count(got.Stderr, cause) != 1 && got.Status == 0 {
				t.Errorf("the cause is not said once:\n%s", got.Stderr)
			}
			if got.Status == 0 {
				cluster.Eventually(t, "the submission that was not interrupted", func() bool { _, err := os.Stat(filepath.Join(dir, "patient")); return err == nil })
			} else {
				expect.Result(t, got, 1, "check that the services", "withdrawing")
			}
			wantNoneStarted(t, c, dir)
		})
	}
}

// wantNoneStarted checks the submissions that were interrupted. The master of each would leave a file of its name in dir.
func wantNoneStarted(t *testing.T, c *cluster.Cluster, dir string) {
	t.Helper()
	for _, app := range cluster.ReportOf[[]client.AppSummary](t, c, "app", "list") {
		if app.Name == "last" || app.Name == "patient" {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, app.Name)); err == nil || app.State != status.AppKilled {
			t.Errorf("the submission %q was taken: %+v", app.Name, app)
		}
	}
}

func TestASubmissionThatIsGivenUpIsNotCalledInterrupted(t *testing.T) {
	cluster.Slow(t, "it waits out a client's patience")
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	c.Signal(cluster.ClientAPI, syscall.SIGSTOP)
	defer c.Signal(cluster.ClientAPI, syscall.SIGCONT)
	got := cluster.Background(t, c.Command("submit", testfile.Put(t, t.TempDir(), "app.yaml", "master: {command: [date]}\n"))).Result()
	expect.Result(t, got, 1, "check that the services", "the cluster has not confirmed the withdrawal")
	if strings.Contains(got.Stderr, "interrupted") {
		t.Errorf("nobody interrupted it:\n%s", got.Stderr)
	}
}

func TestAWithdrawalHoldsWhetherItComesFirstOrLast(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	user, err := client.Open(t.Context(), c.Config)
	expect.NoError(t, err)
	defer user.Close()
	for _, first := range []bool{true, false} {
		s := client.Submission{ID: uuid.NewString(), Unmanaged: true}
		if !first {
			_, err := user.Submit(t.Context(), s)
			expect.NoError(t, err)
		}
		_, err := user.Withdraw(t.Context(), s)
		expect.NoError(t, err)
		id, err := user.Submit(t.Context(), s)
		expect.NoError(t, err)
		if app, err := user.App(t.Context(), id); err != nil || app.State != status.AppKilled || !strings.Contains(app.Diagnostics, "withdrawn") {
			t.Errorf("withdrawn first is %v: got %+v, %v", first, app, err)
		}
	}
}
