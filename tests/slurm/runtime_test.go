package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// runScript runs a job to its end, and returns its id, sbatch's status and the job's output.
func (s *site) runScript(script string, flags ...string) (id string, _ cluster.Result) {
	s.t.Helper()
	r := s.run("sbatch", append([]string{"--parsable", "--wait", "--wrap", script}, flags...)...)
	id = strings.TrimSpace(r.Stdout)
	r.Stdout = s.read("slurm-" + id + ".out")
	return id, r
}

func (s *site) wantText(name, pattern string) {
	s.t.Helper()
	if got := s.read(name); !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(got) {
		s.t.Errorf("%s has %q, want %q", name, got, pattern)
	}
}

func (s *site) awaitText(name, phrase string) {
	s.t.Helper()
	cluster.Eventually(s.t, fmt.Sprintf("%q in %s", phrase, name), func() bool { return strings.Contains(s.read(name), phrase) })
}

func TestAScriptHasItsVariablesAndFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in", "input\n")
	id, r := s.runScript(`cat; echo $SLURM_JOB_ID $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_CPUS_ON_NODE ${SLURM_RESTART_COUNT-none}
		test . -ef "$SLURM_SUBMIT_DIR" -a $SLURM_JOB_NODELIST = $WEFT_NODE || echo misplaced; echo bad >&2; exit 3`, "-n2", "-c2", "-Jmine", "-i", "in")
	expect.Result(t, r, 3)
	s.wantText("slurm-"+id+".out", "input\n"+id+" mine 2 4 none\nbad\n") // and it ran once

	s.write("kept", "before\n")
	id, r = s.runScript(`echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_JOB_ID; echo bad >&2`,
		"--array=2,5", "-o", "logs/%x-%A-%3a-%%", "-e", "kept", "--open-mode=append")
	expect.Result(t, r, 0)
	number, _ := strconv.Atoi(id)
	for _, index := range []int{2, 5} {
		s.wantText(fmt.Sprintf("logs/wrap-%s-00%d-%%", id, index), fmt.Sprintf("%s %d 2 %d%07d\n", id, index, 1000+number, index))
	}
	s.wantText("kept", "before\nbad\nbad\n")
}

func TestAJobSaysWhyItCannotRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("file", "")
	id, r := s.runScript("touch ran", "-o", "file/out")
	expect.Result(t, r, 1)
	cluster.Eventually(t, "the reason", func() bool {
		logs := s.Run("logs", id)
		return strings.Contains(logs.Stdout+logs.Stderr, "file/out on node")
	})
	if _, err := os.Stat(filepath.Join(s.folder, "ran")); err == nil {
		t.Error("the script ran with nowhere to write")
	}
	s.write("bad.sh", "#!/no/such\n")
	expect.Result(t, s.run("sbatch", "--wait", "-o", "out", "bad.sh"), 2)
	s.wantText("out", "slurmstepd: error: execve.*No such file or directory; check its first line\n")
}

func TestACancelledJobSaysSoAndItsStepsMayClearUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("-o", "out", "--wrap", `srun sh -c 'trap "echo cleared up; exit" TERM; echo ready; while :; do sleep 1 & wait; done'; true`)
	s.awaitText("out", "ready")
	s.MustRun("app", "kill", id)
	s.awaitText("out", "*** JOB "+id+" ON node")
	s.awaitText("out", "cleared up\n")
	if out := s.read("out"); strings.Contains(out, "DUE TO") {
		t.Errorf("want no cause in:\n%s", out)
	}
}

func TestAJobWithNoRequeueIsNotRunAgainWhenItsNodeGoes(t *testing.T) {
	t.Parallel()
	cluster.Slow(t, "it drains a cluster of its own")
	s := siteOn(t, cluster.Start(t, cluster.Options{Dev: true}))
	const script = `echo start ${SLURM_RESTART_COUNT-0}; test -n "$SLURM_RESTART_COUNT" || exec sleep 1000`
	again, once := s.submit("-o", "again", "--wrap", script), s.submit("--no-requeue", "-o", "once", "--wrap", script)
	s.awaitText("again", "start 0")
	s.awaitText("once", "start 0")
	s.MustRun("node", "drain", s.Nodes[0], "--timeout", "1ms")
	expect.Result(t, s.Run("app", "wait", once), 1)
	s.awaitText("again", "CANCELLED")
	s.MustRun("node", "resume", s.Nodes[0])
	s.MustRun("app", "wait", again)
	s.wantText("again", "start 1\n")
}

// Slurm's own limits are whole minutes, so the queue gives this one.
func TestSignalsComeAheadOfTheTimeLimit(t *testing.T) {
	t.Parallel()
	cluster.Slow(t, "it waits for a time limit")
	s := siteOn(t, cluster.Start(t, cluster.Options{Dev: true, Queues: "queues: [{name: default, default_timeout: 16s}]"}))
	const script = `trap 'echo shell got it' USR1; srun sh -c 'trap "echo step got it" USR1; while :; do sleep 1 & wait; done' & while :; do wait; sleep 1; done`
	steps, shell := s.submit("--signal=USR1@4", "-o", "step", "--wrap", script), s.submit("--signal=B:USR1@4", "-o", "shell", "--wrap", script)
	expect.Result(t, s.run("srun", "sleep", "1000"), 143, "DUE TO TIME LIMIT", "Force Terminated job")
	for name, id := range map[string]string{"step": steps, "shell": shell} {
		expect.Result(t, s.Run("app", "wait", id), 1)
		out := s.read(name)
		if !strings.HasPrefix(out, name+" got it\n") || strings.Count(out, "got it") != 1 ||
			!regexp.MustCompile(`\*\*\* JOB `+id+` ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT \*\*\*`).MatchString(out) {
			t.Errorf("a signal for the %s gave:\n%s", name, out)
		}
	}
}
