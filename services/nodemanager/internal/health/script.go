package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
)

const (
	// maxOutput is how much of the end of a script's output is read.
	maxOutput = 64 << 10
	// killWait is how long a child that outlives the script may hold its output open.
	killWait = time.Second
)

// script is the path of a program. It fails by its exit status or, as YARN's do, with a line that starts with ERROR.
type script string

func (s script) run(ctx context.Context) string {
	var output tail
	cmd := exec.CommandContext(ctx, string(s))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, killWait
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WEFT_NODE_CREDS_DATA=") })
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return fmt.Sprintf("cannot run the health script %s: %s", s, s.explain(err))
	}
	err := cmd.Wait()
	line, isError := verdict(string(output))
	switch {
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return strings.TrimSuffix(fmt.Sprintf("the health script failed (%v): %s", err, line), ": ")
	case isError:
		return "the health script says: " + line
	}
	return ""
}

// explain adds to the two errors of exec that mislead.
func (s script) explain(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if _, absent := os.Stat(string(s)); absent == nil && errors.Is(err, fs.ErrNotExist) {
		return "the program on its #! line does not exist, as when the file has Windows line endings"
	}
	if errors.Is(err, syscall.ENOEXEC) {
		return "it does not start with #!, as when the file is UTF-16 or has a byte order mark"
	}
	return err.Error()
}

// verdict returns the first line that starts with ERROR, or else the last that is not blank.
func verdict(output string) (line string, isError bool) {
	for text := range strings.Lines(output) {
		if strings.TrimSpace(text) != "" {
			line = text
		}
		isError = strings.HasPrefix(text, "ERROR")
		if isError {
			break
		}
	}
	return strings.Join(strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "), isError
}

// tail keeps at least the last [maxOutput] bytes that are written to it, and at most twice that.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	if len(*t) > 2*maxOutput {
		*t = slices.Delete(*t, 0, len(*t)-maxOutput)
	}
	return len(data), nil
}
