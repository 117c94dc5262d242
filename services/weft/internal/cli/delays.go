package cli

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

// sayAgainAfter is how long a cause must have been gone before it is news again.
const sayAgainAfter = time.Minute

// awaited has what a request is for, by its operation or the first word of that.
var awaited = map[string]string{
	"submit": "take the submission", "app-kill": "kill the application", "app-why": "explain the application's wait",
	"app": "answer about the application", "history": "read its history", "log": "send output", "file": "take files",
	"stream": "reach the container", "kept": "send files", "node": "answer about its nodes", "queue": "answer about its queues",
}

// Delays is the one place where this process says what its requests wait for.
var Delays = delayNotes{heard: map[string]time.Time{}, say: Note}

// delayNotes says each cause once, however many requests it holds up.
type delayNotes struct {
	mu    sync.Mutex
	heard map[string]time.Time
	say   func(format string, args ...any)
}

func (d *delayNotes) report(delay client.Delay) {
	cause := delay.Cause.Error()
	if refusal, ok := errors.AsType[*apierr.Error](delay.Cause); ok {
		cause = refusal.Message
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	kind := Numbers.ReplaceAllString(cause, "")
	if time.Since(d.heard[kind]) > sayAgainAfter {
		family, _, _ := strings.Cut(delay.Operation, "-")
		d.say("waiting for the cluster to %s: %s", cmp.Or(awaited[delay.Operation], awaited[family], "answer"), Plain(cause))
	}
	d.heard[kind] = time.Now()
}

// SayWith changes how notes are printed, as above a progress bar, until restore is called.
func (d *delayNotes) SayWith(say func(format string, args ...any)) (restore func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.say
	d.say = say
	return func() { d.SayWith(before) }
}

// Numbers matches the amounts in a message. Two messages that differ only in them give the same reason.
var Numbers = regexp.MustCompile(`\d[\d.]*( [KMGT]iB| B|m?s)?`)
