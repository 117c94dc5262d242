package cluster

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Started is a command whose output can be read while it runs.
type Started struct {
	*exec.Cmd
	dir string
}

// Background starts a command, which is stopped when the test ends.
func Background(t *testing.T, cmd *exec.Cmd) Started {
	dir := t.TempDir()
	for name, stream := range map[string]*io.Writer{"stdout": &cmd.Stdout, "stderr": &cmd.Stderr} {
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		*stream = file
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended, and stopped it
	return Started{cmd, dir}
}

// SoFar returns what the command has printed until now.
func (s Started) SoFar() Result {
	stdout, _ := os.ReadFile(filepath.Join(s.dir, "stdout"))
	stderr, _ := os.ReadFile(filepath.Join(s.dir, "stderr"))
	return Result{Stdout: string(stdout), Stderr: string(stderr)}
}

// Result waits for the command to end.
func (s Started) Result() Result {
	_ = s.Wait() // the status says how it went
	result := s.SoFar()
	result.Status = s.ProcessState.ExitCode()
	return result
}

// AwaitStderr waits until the command has said something.
func (s Started) AwaitStderr(t *testing.T, phrase string) {
	t.Helper()
	deadline := time.Now().Add(Patience / 2)
	Eventually(t, phrase, func() bool {
		said := s.SoFar().Stderr
		if time.Now().After(deadline) {
			t.Errorf("%s said only:\n%s", s.Cmd, said)
		}
		return strings.Contains(said, phrase)
	})
}

// ServeAlone runs weft serve until the test ends, when it must stop cleanly, and returns its log so far.
func ServeAlone(t *testing.T, env []string, args ...string) (log func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := Command(t, append([]string{"serve"}, args...)...)
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), file
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log = func() string {
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has sent it SIGTERM, which is what this would report
		if !cmd.ProcessState.Success() || t.Failed() {
			t.Errorf("%s: %v\n%s", cmd, cmd.ProcessState, log())
		}
	})
	return log
}
