package interactive

import (
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/terminal"
)

// What is awaited is never in what is typed, which the terminal shows too.

func TestATerminalBehavesAsWithSSH(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"shell", "exec"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			c := cluster.Shared(t)
			args := []string{"shell", "--memory", "300M"}
			if command == "exec" {
				args = []string{"exec", idle(c, "--memory", "300M"), "--", "bash"}
			}
			s := terminal.Start(t, c.Command(args...))
			s.AwaitRaw()
			s.Type("PS1=ready'> '; echo $TERM $(stty size) $WEFT_MEMORY_MIB\r")
			s.Await("vt100 24 80 300")
			s.Await("ready> ")

			s.Type(`sh -c 'trap "stty size; exit" WINCH; echo a$((1+1)); while :; do sleep 0.05; done'` + "\r")
			s.Await("a2")
			s.Resize(50, 132)
			s.Await("50 132")
			s.Await("ready> ")

			s.Type("sh -c 'echo b$((1+1)); exec cat'\r")
			s.Await("b2")
			s.Type("\x1a")
			s.Await("Stopped")
			s.Await("ready> ")
			s.Type("kill -9 %1; sh -c 'echo c$((1+1)); exec cat'\r")
			s.Await("c2")
			s.Type("\x03")
			s.Await("ready> ")
			s.Type("echo status $?\r")
			s.Await("status 130")
			s.Await("ready> ")

			// A full-screen program makes its terminal raw, and then every byte must pass both ways as it is.
			var every []byte
			for b := range 256 {
				every = append(every, byte(b))
			}
			s.Type("stty raw -echo; echo d$((1+1)); head -c 256 </dev/tty; echo e$((1+1)); stty sane\r")
			s.Await("d2\n")
			s.Type(string(every))
			if got := s.Await("e2"); got != string(every) {
				t.Errorf("a raw terminal gave back %q", got)
			}
			s.Await("ready> ")

			s.Type("exit 42\r")
			s.AwaitExit(42)
		})
	}
}

func TestTheLastOfATerminalIsShownThoughAJobStillHoldsIt(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	s := terminal.Start(t, c.Command("exec", idle(c), "--", "sh", "-c", "trap '' HUP; sleep 600 & seq 20000"))
	if lines := strings.Count(s.Await("\n20000\r\n"), "\n"); lines < 19998 {
		t.Errorf("%d lines came before the last", lines)
	}
	s.AwaitExit(0)
}

func TestTheTerminalIsRestoredHoweverAShellEnds(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"SIGTERM", "SIGHUP", "SIGQUIT", "kill"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			if how == "SIGHUP" && signal.Ignored(syscall.SIGHUP) {
				t.Skip("under nohup, weft ignores it too")
			}
			c := cluster.Shared(t)
			s := terminal.Start(t, c.Command("shell", "--", "bash", "--norc"))
			s.Await("bash-")
			s.AwaitRaw()
			app := cluster.NewestApp(t, c)
			if fatal, ok := map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP, "SIGQUIT": syscall.SIGQUIT}[how]; ok {
				expect.NoError(t, s.Cmd.Process.Signal(fatal))
			} else {
				c.MustRun("app", "kill", app)
			}
			s.AwaitExit(1)
			if end := onlyEnd(t, c, app); end.ExitStatus != -106 {
				t.Errorf("it %v", end)
			}
		})
	}
}

func TestAShellSaysWhyItDidNotRun(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	expect.Result(t, c.Run("shell", "--", "no-such-program"), 127, "no-such-program")
	expect.Result(t, c.Run("shell", "--memory", "4000G"), 1, "cannot be placed")
	expect.Result(t, c.Run("shell", "--timeout", "100ms", "--", "sleep", "600"), 1, "-110", "timeout")
	wantBytes(t, withInput(t, c, "echo $((6*7)); exit 3", "shell"), 3, "42\n")
}

func TestRunOnATerminalPointsToShell(t *testing.T) {
	t.Parallel()
	s := terminal.Start(t, cluster.Command(t, "run", "--", "bash"))
	s.Await("weft shell -- bash")
	s.AwaitExit(2)
}

func TestAShellWhoseClientIsGoneEnds(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	user := cluster.ClientOf(t, c.Config)
	// It would take the end of its input for success.
	app, err := user.Submit(t.Context(), client.Submission{Batch: &client.Batch{Count: 1, Launch: launch.Spec{Command: []string{"cat"}, Attached: true}}})
	expect.NoError(t, err)
	container := firstContainer(t, c, app.String())
	stream, err := user.AttachProcess(t.Context(), container, client.Process{Patience: 10 * time.Second})
	expect.NoError(t, err)
	defer stream.Close()
	_, err = stream.Write([]byte("a"))
	expect.NoError(t, err)
	_, err = stream.Read(make([]byte, 1))
	expect.NoError(t, err)
	user.Close()
	if end := onlyEnd(t, c, app.String()); end.ExitStatus != status.Exit(129) || !strings.Contains(end.Diagnostics, "nothing was heard of its client for 10s") {
		t.Errorf("it %v", end)
	}
}
