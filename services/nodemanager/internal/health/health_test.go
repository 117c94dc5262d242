package health

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/check"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFullDiskReturnsOnlyWellBelowItsLimit(t *testing.T) {
	var now diskUsage
	d := &disk{dir: t.TempDir(), limit: 90, measure: func(context.Context, string) (diskUsage, error) { return now, nil }}
	for _, step := range []struct {
		used diskUsage
		want string
	}{
		{diskUsage{89.9, 1}, ""},
		{diskUsage{90, 1}, d.dir + " is 90% full"},
		{diskUsage{85, 1}, "returns below 85%"},
		{diskUsage{84.9, 1}, ""},
		{diskUsage{89, 1}, ""},
		{diskUsage{3, 97}, "97% out of inodes"},
	} {
		now = step.used
		if got := d.run(t.Context()); !strings.Contains(got, step.want) || step.want == "" && got != "" {
			t.Errorf("at %+v the problem is %q, want %q", now, got, step.want)
		}
	}
}

func TestADiskThatCannotBeUsedIsNamed(t *testing.T) {
	file := writeScript(t, "")
	for dir, want := range map[string]string{file: "cannot write in " + file + ": not a directory", file + "-gone": "cannot measure the disk of " + file + "-gone"} {
		if got := (&disk{dir: dir, limit: 100, measure: measure}).run(t.Context()); !strings.HasPrefix(got, want) {
			t.Errorf("the problem is %q, want %q", got, want)
		}
	}
}

func writeScript(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a check; $HOME")
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil { //nolint:gosec // it is run
		t.Fatal(err)
	}
	return path
}

func TestWhatAScriptSays(t *testing.T) {
	t.Setenv("WEFT_NODE_CREDS_DATA", "secret")
	const sh = "#!/bin/sh\n"
	for text, want := range map[string]string{
		sh + "echo no ERROR here":                       "",
		sh + `test -z "$WEFT_NODE_CREDS_DATA"`:          "",
		sh + "sleep 2 &":                                "",
		sh + "exit 3":                                   "failed (exit status 3)",
		sh + "echo a; echo 'no GPU' >&2; echo; exit 1":  "failed (exit status 1): no GPU",
		sh + `printf 'ok\nERROR\tno\033 mount\r\nok\n'`: "says: ERROR no mount",
		sh + "yes | head -c 9000000; echo last; exit 1": "failed (exit status 1): last",
		sh + "kill -9 $$":                               "failed (signal: killed)",
		"#!/bin/sh\r\nexit 0\r\n":                       "as when the file has Windows line endings",
		"\uFEFF" + sh:                                   "has a byte order mark",
	} {
		if got := script(writeScript(t, text)).run(t.Context()); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%q: the problem is %.200q, want %q", text, got, want)
		}
	}
	if got := script("/no/such/check").run(t.Context()); got != "cannot run the health script /no/such/check: no such file or directory" {
		t.Errorf("the problem is %q", got)
	}
}

func await(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline, tick := time.Now().Add(30*time.Second), time.Tick(5*time.Millisecond); !ok(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestAScriptThatHangsIsKilledWithItsChildren(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"at its timeout": 2 * time.Second, "when the watch stops": time.Hour} {
		t.Run(name, func(t *testing.T) {
			path := writeScript(t, "#!/bin/sh\nsleep 600 & echo $! > \"$0.pid\"; wait")
			w := New(config.Health{Script: path, Interval: time.Hour, Timeout: timeout}, "", zap.NewNop())
			stop := w.Start(t.Context())
			defer stop()
			var pid []byte
			await(t, "the child", func() bool { pid, _ = os.ReadFile(path + ".pid"); return len(pid) > 0 })
			if timeout < time.Hour {
				await(t, "the timeout", func() bool { return strings.HasSuffix(w.Problem(), "did not finish within 2s") })
			} else if stop(); !strings.HasSuffix(w.Problem(), "has not finished yet") {
				t.Errorf("the problem is %q", w.Problem())
			}
			await(t, "the child's end", func() bool {
				state, _ := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strings.TrimSpace(string(pid))).Output()
				return len(state) == 0 || strings.Contains(string(state), "Z")
			})
		})
	}
}

func TestACheckThatCannotBeInterruptedIsReportedAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		revived := make(chan struct{})
		w := New(config.Health{Interval: time.Second, Timeout: time.Minute}, "", zap.NewNop())
		w.add("the check", func(context.Context) string { calls.Add(1); <-revived; return "" })
		defer w.Start(t.Context())()
		<-time.After(time.Hour)
		if got := w.Problem(); got != "the check did not finish within 1m0s" || calls.Load() != 1 {
			t.Errorf("after %d calls the problem is %q", calls.Load(), got)
		}
		close(revived)
		if <-time.After(2 * time.Second); w.Problem() != "" {
			t.Errorf("the problem is still %q", w.Problem())
		}
	})
}

func TestAProblemAlwaysFitsAHeartbeat(t *testing.T) {
	w := New(config.Health{Interval: time.Hour, Timeout: time.Hour}, "", zap.NewNop())
	w.add("one", func(context.Context) string { return "a\xff" })
	w.add("two", func(context.Context) string { return strings.Repeat("日", 1000) })
	defer w.Start(t.Context())()
	await(t, "both results", func() bool { return strings.HasPrefix(w.Problem(), "a\uFFFD; 日") })
	if got := w.Problem(); len(got) > check.MaxProblem || !utf8.ValidString(got) {
		t.Errorf("the problem is %q", got)
	}
}
