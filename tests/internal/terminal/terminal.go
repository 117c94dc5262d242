// Package terminal runs a command on a real pseudo-terminal, as a person at a keyboard would.
package terminal

import (
	"bytes"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

// Terminal has one command on it.
type Terminal struct {
	Cmd *exec.Cmd

	t              testing.TB
	keyboard, line *os.File
	modes          *term.State // before the command
	shown          chan struct{}

	mu     sync.Mutex
	unread []byte
}

// Start runs a command on a terminal of 24 rows and 80 columns, whose TERM is vt100.
func Start(t testing.TB, cmd *exec.Cmd) *Terminal {
	t.Helper()
	keyboard, line, err := pty.Open()
	expect.NoError(t, err)
	s := &Terminal{Cmd: cmd, t: t, keyboard: keyboard, line: line, shown: make(chan struct{}, 1)}
	s.Resize(24, 80)
	s.modes, err = term.GetState(int(line.Fd()))
	expect.NoError(t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = line, line, line, append(cmd.Env, "TERM=vt100")
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = false, true, true
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended, and stopped it
		_, _ = line.Close(), keyboard.Close()
	})
	go s.read()
	return s
}

func (s *Terminal) read() {
	for buffer := make([]byte, 32<<10); ; {
		n, err := s.keyboard.Read(buffer)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.unread = append(s.unread, buffer[:n]...)
		s.mu.Unlock()
		select {
		case s.shown <- struct{}{}:
		default:
		}
	}
}

// Type presses keys.
func (s *Terminal) Type(keys string) {
	s.t.Helper()
	_, err := s.keyboard.WriteString(keys)
	expect.NoError(s.t, err)
}

// Resize changes the size of the window.
func (s *Terminal) Resize(rows, columns uint16) {
	s.t.Helper()
	expect.NoError(s.t, pty.Setsize(s.keyboard, &pty.Winsize{Rows: rows, Cols: columns}))
}

// Await waits until some text is shown, and returns what was shown between that and the last text that was awaited.
func (s *Terminal) Await(text string) string {
	s.t.Helper()
	for over := time.After(cluster.Patience); ; {
		s.mu.Lock()
		before, after, found := bytes.Cut(s.unread, []byte(text))
		if found {
			s.unread = after
		}
		s.mu.Unlock()
		if found {
			return string(before)
		}
		select {
		case <-s.shown:
		case <-over:
			s.t.Fatalf("the terminal never showed %q, but only %q", text, before)
		}
	}
}

// AwaitRaw waits until the command has taken the terminal over, after which keys reach it as they are.
func (s *Terminal) AwaitRaw() {
	s.t.Helper()
	cluster.Eventually(s.t, "a raw terminal", func() bool {
		modes, err := term.GetState(int(s.line.Fd()))
		return err == nil && !reflect.DeepEqual(modes, s.modes)
	})
}

// AwaitExit waits for the command's end, which must be with this status, and must leave the terminal as it found it.
func (s *Terminal) AwaitExit(status int) {
	s.t.Helper()
	_ = s.Cmd.Wait() // the status says how it went
	if got := s.Cmd.ProcessState.ExitCode(); got != status {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.t.Fatalf("%s: %v, want status %d; the terminal shows %q", s.Cmd, s.Cmd.ProcessState, status, s.unread)
	}
	if modes, err := term.GetState(int(s.keyboard.Fd())); err != nil || !reflect.DeepEqual(modes, s.modes) {
		s.t.Errorf("%s left the terminal with the modes %+v, and found %+v (%v)", s.Cmd, modes, s.modes, err)
	}
}
