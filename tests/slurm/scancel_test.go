package slurm

import (
	"strings"
	"testing"
)

func TestScancelEndsOnlyTheTasksThatItNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("--array=1-6%1", "--wrap", `echo $SLURM_ARRAY_TASK_ID >>ran; until [ -e go ]; do sleep 0.05; done`)
	s.awaitText("ran", "1")
	s.must("scancel", id+"_[2-3,9]", id+"_5")
	s.awaitReport("1 RUNNING\n4 PENDING\n6 PENDING", "squeue", "-rh", "-j", id, "-o", "%K %T")
	s.must("scancel", "--state=RUNNING", id)
	s.awaitText("ran", "4")
	s.must("scancel", "-t", "PD", "--me")
	s.write("go", "")
	s.awaitReport("1 CA\n2 CA\n3 CA\n4 CD\n5 CA\n6 CA", "squeue", "-rh", "-tall", "-j", id, "-o", "%K %t")
	s.wantText("ran", "1\n4\n")
}

func TestScancelChoosesAmongOnesOwnJobs(t *testing.T) {
	t.Parallel()
	s, other := newSite(t), newSite(t)
	later := func(s *site, name string) string { return s.submit("-J", name, "-b", "now+1hour", "--wrap", "true") }
	doomed, spared, foreign := later(s, "doomed"), later(s, "doomed too"), later(other, "doomed")
	for args, want := range map[string]string{
		"":                  "scancel: error: No job identification provided\n",
		"x":                 "scancel: error: Invalid job id x\n",
		"--name=":           "scancel: error: --name is empty\n",
		"-sFOO 1":           "Unknown job signal: FOO\n",
		"-sUSR1 " + spared:  "scancel: error: Kill job error on job id " + spared + ": Job is pending execution\n",
		"-sUSR1 999999":     "scancel: error: Kill job error on job id 999999: Invalid job id specified\n",
		foreign + " 999999": "scancel: error: Kill job error on job id " + foreign + ": Access/permission denied",
	} {
		if got := s.run("scancel", strings.Fields(args)...); got.Status != 1 || !strings.HasPrefix(got.Stderr, want) || strings.Count(got.Stderr, "\n") != 1 {
			t.Errorf("scancel %s gave %+v, want %q", args, got, want)
		}
	}
	s.must("scancel", "999999", spared+"_1")
	s.must("scancel", "--name", "doomed")
	s.awaitReport(doomed+"|CANCELLED", "sacct", "-nXP", "-j", doomed, "--format=JobIdRaw,State") // as Snakemake asks
	s.awaitReport(doomed+" CA\n"+spared+" PD\n"+foreign+" PD", "squeue", "-h", "-tall", "-j", doomed+","+spared+","+foreign, "-o", "%i %t")
}

func TestScancelSignalsAScriptFromOutsideAndFromInside(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("-o", "out", "--wrap", `trap 'echo outside; WEFT_CONFIG=/none scancel -b -s USR2 $SLURM_JOB_ID' USR1
trap 'echo inside; exit' USR2; echo up; while :; do sleep 0.05; done`)
	s.awaitText("out", "up")
	s.awaitReport("RUNNING", "squeue", "-h", "-j", id, "-o", "%T")
	s.must("scancel", id, "--signal", "SIGUSR1", "--batch")
	s.awaitText("out", "up\noutside\ninside\n")
}

func TestScancelCancelsOnlyAStepThatRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("-o", "out", "--wrap", `srun sh -c 'echo up; exec sleep 600' 2>/dev/null; echo "step: $?"`)
	s.awaitText("out", "up")
	s.awaitReport("RUNNING", "squeue", "-h", "-j", id, "-o", "%T")
	want := "scancel: error: Kill job error on job step id " + id + ".5: Invalid job id specified\n"
	if got := s.run("scancel", id+".5"); got.Status != 1 || got.Stderr != want {
		t.Errorf("scancel of a step that does not exist gave %+v, want %q", got, want)
	}
	s.must("scancel", "-s", "USR1", id+".5")
	_ = s.run("scancel", id+".0") // the job may end before it has answered
	s.awaitText("out", "step: 137")
}
