package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// The lines of several tasks are not mixed, unless one is longer than longestLine, or waits longer than lineWait for its end.
	longestLine = 64 << 10
	lineWait    = time.Second
)

// output writes what a step's tasks print.
type output struct {
	mu      sync.Mutex
	streams [][2]stream // by task
	whole   bool        // lines are held until they are whole
}

type stream struct {
	to    io.Writer
	label string
	held  []byte
	timer *time.Timer // set while it holds a part of a line that has no label
}

func newOutput(job *allocation, l *launch, files *files) (*output, error) {
	s, tasks := l.Step, l.Grant.tasks()
	o := &output{streams: make([][2]stream, tasks), whole: s.Label || tasks > 1}
	for place, share := range l.Grant.Shares {
		for task := share.First; task < share.First+share.Tasks; task++ {
			names := job.names(strconv.Itoa(l.Grant.Step), share.Node, task)
			names['n'] = place
			for i, pattern := range []string{s.Output, cmp.Or(s.Error, s.Output)} {
				to, err := destination(pattern, task, []*os.File{os.Stdout, os.Stderr}[i], names, files)
				if err != nil {
					return nil, err
				} else if s.Terminal && task > 0 {
					to = io.Discard
				}
				o.streams[task][i].to = to
				if s.Label {
					o.streams[task][i].label = fmt.Sprintf("%*d: ", len(strconv.Itoa(tasks-1)), task)
				}
			}
		}
	}
	return o, nil
}

// destination takes a pattern that is a number for the one task whose output srun prints.
func destination(pattern string, task int, own *os.File, names names, files *files) (io.Writer, error) {
	only, err := strconv.Atoi(pattern)
	switch {
	case pattern == "" || strings.EqualFold(pattern, "all") || err == nil && only == task:
		return own, nil
	case err == nil:
		return io.Discard, nil
	}
	return files.create(names.expand(pattern))
}

func (o *output) write(c *chunk) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.streams[c.Task][0]
	if c.Stderr {
		s = &o.streams[c.Task][1]
	}
	s.held = append(s.held, c.Data...)
	ready := len(s.held)
	if o.whole && ready < longestLine {
		ready = bytes.LastIndexByte(s.held, '\n') + 1
	} else if end := bytes.LastIndexByte(s.held, '\n'); o.whole && end >= 0 {
		ready = end + 1
	}
	err := s.release(ready)
	if len(s.held) > 0 && s.label == "" && s.timer == nil { // as for a prompt, or a progress bar
		s.timer = time.AfterFunc(lineWait, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			_ = s.release(len(s.held)) // the next write finds what is wrong
		})
	}
	return err
}

// release writes the first n bytes that are held.
func (s *stream) release(n int) error {
	if n == 0 {
		return nil
	}
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	text := s.held[:n]
	if s.label != "" {
		text = nil
		for line := range bytes.Lines(s.held[:n]) {
			text = fmt.Appendf(text, "%s%s\n", s.label, bytes.TrimSuffix(line, []byte("\n")))
		}
	}
	_, err := s.to.Write(text)
	s.held = append(s.held[:0], s.held[n:]...)
	if err != nil {
		return fmt.Errorf("write the step's output: %w", err)
	}
	return nil
}

func (o *output) flush() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for task := range o.streams {
		for i := range o.streams[task] {
			s := &o.streams[task][i]
			err = cmp.Or(err, s.release(len(s.held)))
		}
	}
	return err
}
