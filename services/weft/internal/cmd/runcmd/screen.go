package runcmd

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// screen is where a run prints. On a terminal it keeps a progress bar below the tasks' output.
type screen struct {
	stdout, stderr io.Writer

	progress *mpb.Progress // nil with no terminal
	bar      *mpb.Bar
	above    *wholeLines
	failed   atomic.Int64
}

func newScreen(tasks int) *screen {
	s := &screen{stdout: os.Stdout, stderr: os.Stderr}
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return s
	}
	s.progress = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	// The bar is never told its total, or the display would end with the last task, before that one's output.
	s.bar = s.progress.AddBar(0,
		mpb.PrependDecorators(decor.CountersNoUnit("%d of %d tasks")),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO), decor.Any(func(decor.Statistics) string {
			if failed := s.failed.Load(); failed > 0 {
				return fmt.Sprintf(", %d failed", failed)
			}
			return ""
		})),
	)
	s.bar.SetTotal(int64(tasks), false)
	s.above = &wholeLines{to: s.progress}
	s.stderr = s.above
	if isTerminal(os.Stdout) {
		s.stdout = s.above
	}
	return s
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// say prints a message. It may be called while a task's output is being printed.
func (s *screen) say(format string, args ...any) {
	var to io.Writer = os.Stderr
	if s.progress != nil {
		to = s.progress
	}
	fmt.Fprintf(to, "weft: "+format+"\n", args...)
}

func (s *screen) taskDone(failed int) {
	if s.progress != nil {
		s.above.endLine()
		s.failed.Store(int64(failed))
		s.bar.Increment()
	}
}

func (s *screen) close() {
	if s.progress != nil {
		s.bar.Abort(true)
		s.progress.Wait()
	}
}

// longestLine bounds what is held back from a terminal, which breaks such a line anyway.
const longestLine = 1 << 20

// wholeLines holds back the start of a line, over which the bar would be drawn.
type wholeLines struct {
	to      io.Writer
	partial []byte
}

func (w *wholeLines) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		if _, err := w.to.Write(append(w.partial, p[:end]...)); err != nil {
			return 0, err
		}
		w.partial = w.partial[:0]
	}
	w.partial = append(w.partial, p[end:]...)
	if len(w.partial) > longestLine {
		w.endLine()
	}
	return len(p), nil
}

func (w *wholeLines) endLine() {
	if len(w.partial) > 0 {
		_, _ = w.Write([]byte{'\n'}) // it fails only once the bar is gone
	}
}
