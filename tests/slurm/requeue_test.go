package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestAJobRequeuesItself(t *testing.T) {
	t.Parallel()
	const script = `echo start ${SLURM_RESTART_COUNT-0}; test "$SLURM_RESTART_COUNT" = 2 -o "$SLURM_ARRAY_TASK_ID" = 0 && exit
		srun -n1 -r $((SLURM_NNODES - 1)) scontrol requeue $SLURM_JOB_ID 2>>errors || exit; exec sleep 1000`
	const requeued = `slurmstepd: error: \*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO JOB REQUEUE \*\*\*\n`
	for _, flag := range []string{"-N1", "-N2", "--array=0-1"} {
		s := newSite(t)
		_, r := s.runScript(script, flag, "-o", "out%a", "--open-mode=append")
		expect.Result(t, r, 0)
		name := "out4294967294"
		if flag == "--array=0-1" {
			name = "out1"
			s.wantText("out0", "start 0\n")
		}
		s.wantText(name, "start 0\n"+requeued+"start 1\n"+requeued+"start 2\n")
	}
	s := newSite(t)
	_, r := s.runScript("scontrol requeue $SLURM_JOB_ID", "--no-requeue")
	if r.Status != 1 || !strings.Contains(r.Stdout, "Requested operation is presently disabled") {
		t.Errorf("with --no-requeue: %+v", r)
	}
}

func TestAnOwnerRequeuesARunningJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("-o", "out", "--wrap", `echo start ${SLURM_RESTART_COUNT-0}; test -n "$SLURM_RESTART_COUNT" || exec sleep 1000`)
	s.awaitText("out", "start 0")
	s.must("scontrol", "requeue", id)
	s.MustRun("app", "wait", id)
	s.wantText("out", "start 1\n")
}

func TestTheRestartCountOutlivesTheServices(t *testing.T) {
	t.Parallel()
	cluster.Slow(t, "it restarts a cluster of its own")
	c := cluster.Start(t, cluster.Options{})
	s := siteOn(t, c)
	id := s.submit("-o", "out", "--wrap", `echo start ${SLURM_RESTART_COUNT-0}; exec sleep 1000`)
	for restarts := range 2 {
		s.awaitText("out", fmt.Sprint("start ", restarts))
		c.Terminate(cluster.Services...)
		c.Restart(cluster.Services...)
		c.WaitReady()
		s.must("scontrol", "requeue", id)
	}
	s.awaitText("out", "start 2")
}
