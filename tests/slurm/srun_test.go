package slurm

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/terminal"
)

func TestSrunAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	input := strings.Repeat("\x00\xff and no line end", 50_000)
	cmd := s.command("srun", "sh", "-c", "cat; echo bad >&2; exit 3")
	cmd.Stdin = strings.NewReader(input)
	r := cluster.Run(t, cmd)
	expect.Result(t, r, 3, "bad\n", "task 0: Exited with exit code 3")
	if r.Stdout != input {
		t.Errorf("got %d bytes back, of %d", len(r.Stdout), len(input))
	}

	cmd = s.command("srun", "-N2", "-n3", "--label", "sh", "-c", `printf '%s' "$(cat) $SLURM_NODEID $SLURM_LOCALID $SLURM_NTASKS ${RANK-}"`)
	cmd.Stdin = strings.NewReader("all")
	expect.Printed(t, cluster.Run(t, cmd), "0: all 0 0 3 ", "1: all 0 1 3 ", "2: all 1 0 3 ")

	expect.Result(t, s.run("srun", "no-such-program"), 2, "execve(): no-such-program: No such file or directory")
	expect.Result(t, s.run("srun", "--multi-prog", "x"), 1, "--multi-prog is not supported")
	expect.Result(t, s.run("srun", "--jobid=1", "true"), 1, "weft exec 1")
	expect.Result(t, s.run("srun", "-D", "/no/such", "true"), 125, "/no/such")
}

func TestSrunPassesSignalsOnAndCtrlCCancels(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	run := cluster.Background(t, s.command("srun", "sh", "-c",
		`trap "echo warned >&2" USR1; trap "echo cleared up >&2; exit" TERM; echo ready >&2; while :; do sleep 1 & wait; done`))
	run.AwaitStderr(t, "ready")
	expect.NoError(t, run.Process.Signal(syscall.SIGUSR1))
	run.AwaitStderr(t, "warned")
	expect.NoError(t, run.Process.Signal(syscall.SIGINT))
	expect.Result(t, run.Result(), 130, "cleared up")
	expect.Result(t, s.Run("app", "wait", cluster.NewestApp(t, s.Cluster)), 1, "KILLED")
}

func TestSrunWithATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	screen := terminal.Start(t, s.command("srun", "-n2", "--pty", "sh"))
	screen.AwaitRaw()
	screen.Type("stty size; srun -l -n2 echo step | sort; sh -c 'echo asleep$((1 + 1)); exec sleep 1000'\n")
	for _, text := range []string{"24 80", "0: step", "1: step", "asleep2"} {
		screen.Await(text)
	}
	screen.Type("\x03")
	screen.Await("^C")
	screen.Type("exit 4\n")
	screen.AwaitExit(4)
}

func TestStepsInsideAJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, r := s.runScript(`
		srun -l sh -c 'echo $SLURM_STEP_ID $SLURM_NODEID $SLURM_LOCALID $WEFT_GANG_RANK' | sort
		srun -n1 --cpu-bind=q -c2 -r1 sh -c 'echo $SLURM_CPUS_PER_TASK $WEFT_GANG_RANK'
		srun -N2 -n2 -o 'out-%J-%2t' printenv SLURM_PROCID
		srun -n5 true; srun -N3 true; srun --gpus=1 true
		srun -K -n2 sh -c 'test $SLURM_PROCID = 0 || exit 4; exec sleep 1000' 2>/dev/null; echo $?
		(ulimit -c 0; umask 027; A=1 srun -n1 sh -c 'echo $A $(umask) $(ulimit -c)'; A=1 srun -n1 --export=B=2 sh -c 'echo $A$B')`, "-N2", "-n4")
	expect.Result(t, r, 0)
	const cannot = `srun: error: Unable to create step for job \d+: `
	s.wantText("slurm-"+id+".out", "0: 0 0 0 0\n1: 0 0 1 0\n2: 0 1 0 1\n3: 0 1 1 1\n2 1\n"+
		cannot+"More processors requested than permitted\n"+cannot+"Only allocated 2 nodes asked for 3\n"+cannot+"Invalid generic resource.*\n4\n1 0027 0\n2\n")
	s.wantText("out-"+id+".2-00", "0\n")
	s.wantText("out-"+id+".2-01", "1\n")
}

func TestStepsRunTogetherAndWaitForRoom(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.submit("-n2", "-o", "out", "--wrap", `
		for step in a b; do srun -n1 --exact sh -c "echo $step >$step; until test -e go; do sleep 0.05; done" & done
		until test -s a -a -s b; do sleep 0.05; done
		srun -n1 --overlap echo beside
		srun -n2 test -e go && wait`)
	s.awaitText("out", "beside\nsrun: Job "+id+" step creation temporarily disabled")
	s.write("go", "")
	s.MustRun("app", "wait", id)
}

func TestATaskThatReadsNoInputHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in", strings.Repeat("x", 2_000_000))
	s.write("task.sh", `if [ $SLURM_PROCID = 0 ]; then wc -c; : >read; fi; until [ -e read ]; do sleep 0.05; done`)
	_, r := s.runScript("srun sh task.sh <in; yes | srun head -n1", "-n2", "-o", "out")
	expect.Result(t, r, 0)
	s.wantText("out", " *2000000\ny\ny\n")
}

func TestAStepLeavesNoProcess(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows which step a daemon belongs to")
	}
	s := newSite(t)
	_, r := s.runScript(`
		gone() { while grep -qs '^State:.[^Z]' /proc/$(cat $1)/status; do sleep 0.05; done; }
		srun sh -c 'setsid sh -c "echo \$\$ >daemon; exec sleep 1000" & until test -s daemon; do sleep 0.05; done'
		gone daemon
		srun sh -c 'echo $$ >task; exec sleep 1000' &
		until test -s task; do sleep 0.05; done
		kill -9 $!
		gone task
		srun sh -c 'env -i $(command -v setsid) /bin/sh -c ": >hidden; while :; do echo; done" & until test -e hidden; do sleep 0.05; done' >/dev/null
		srun sleep 1000 &`)
	expect.Result(t, r, 0)
}
