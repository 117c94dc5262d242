//go:build lab

package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// runClient runs a program that submits to Slurm, in a copy of testdata/clients, which it returns.
// Each meets a time limit, of which the shortest is a minute, so only `make test-all` installs them.
func runClient(t *testing.T, program string, args ...string) (_ cluster.Result, folder string) {
	t.Helper()
	bin := filepath.Join(installed(t, "slurm-clients"), "bin")
	t.Parallel()
	c, commands, folder := cluster.Shared(t), t.TempDir(), t.TempDir()
	c.MustRun("slurm", "install", commands)
	expect.NoError(t, os.CopyFS(folder, os.DirFS("testdata/clients")))
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(bin, program), args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = folder, cluster.DiesWithParent(), time.Second
	cmd.Env = c.Command().Env
	cmd.Env = append(cmd.Env, "PATH="+commands+":"+bin+":"+os.Getenv("PATH"))
	return cluster.Run(t, cmd), folder
}

func TestSnakemakeFansOutAndInAndSeesHowJobsEnd(t *testing.T) {
	got, folder := runClient(t, "snakemake", "--executor", "slurm", "--jobs", "8", "--keep-going", "--default-resources", "mem_mb=1000",
		"--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1")
	if sum, _ := os.ReadFile(filepath.Join(folder, "sum")); string(sum) != "14 2\n" || got.Status != 1 {
		t.Errorf("the sum is %q, and the status %d", sum, got.Status)
	}
	for rule, state := range map[string]string{"fail": "FAILED", "overrun": "TIMEOUT", "overeat": "OUT_OF_MEMORY", "cancel": "CANCELLED"} {
		if !regexp.MustCompile(`Error in rule ` + rule + `:\s+message: SLURM-job '\d+' failed, SLURM status is: '` + state + `'`).MatchString(got.Stderr) {
			t.Errorf("the rule %s is not reported as %s", rule, state)
		}
	}
	if t.Failed() {
		t.Log(got.Stderr)
	}
}

func wantClientOutput(t *testing.T, got cluster.Result, lines ...string) {
	t.Helper()
	if want := strings.Join(lines, "\n") + "\n"; got.Status != 0 || got.Stdout != want {
		t.Errorf("status %d, and it printed\n%s\nwant\n%s\n%s", got.Status, got.Stdout, want, got.Stderr)
	}
}

func TestSubmititRunsArraysRequeuesAndSeesHowJobsEnd(t *testing.T) {
	got, _ := runClient(t, "python", "with_submitit.py")
	wantClientOutput(t, got,
		"array: [1, 4, 9]",
		"requeue: COMPLETED resumed in start 1",
		"failure: FAILED FailedJobError",
		"timeout: TIMEOUT UncompletedJobError",
		"memory: OUT_OF_MEMORY UncompletedJobError",
		"cancel running: CANCELLED UncompletedJobError",
		"cancel waiting: CANCELLED UncompletedJobError",
		"spared: COMPLETED None",
	)
}

func TestDaskScalesUpAndDownAndLosesWorkersWithTheirJobs(t *testing.T) {
	got, _ := runClient(t, "python", "with_dask.py")
	wantClientOutput(t, got,
		"up: True 285",
		"down: 32",
		"failure: FAILED KilledWorker",
		"memory: OUT_OF_MEMORY KilledWorker",
		"cancel: CANCELLED KilledWorker",
		"timeout: TIMEOUT KilledWorker",
	)
}
