package rpc

import "time"

const (
	// WaitingHeader in a request asks for notices of what it waits for. In a notice, which is no reply, it is the cause.
	WaitingHeader = "Weft-Waiting"

	// quietDelay is how long a call may be held up before that is reported.
	quietDelay = 1400 * time.Millisecond
)

// OnDelay has report called, again and again, while a call goes unanswered or is being sent again.
// A poll that has nothing to return yet is no such call.
func (c *Conn) OnDelay(report func(op string, cause error)) { c.onDelay.Store(&report) }

// NoteDelay is for a caller that has sent a request again by itself since some time, and is about to once more.
func (c *Conn) NoteDelay(op string, since time.Time, cause error) {
	d := c.newDelay(op, -time.Since(since))
	d.note(cause)
}

// delay is what holds up one call.
type delay struct {
	op     string
	report func(op string, cause error) // nil if nobody listens
	since  time.Time                    // when the answer is due, or when the call first failed if that was sooner
	cause  error
	told   bool // it has been reported
}

func (c *Conn) newDelay(op string, allowance time.Duration) *delay {
	d := &delay{op: op, since: time.Now().Add(allowance)}
	if report := c.onDelay.Load(); report != nil {
		d.report = *report
	}
	return d
}

// note takes the latest cause. Silence says less than any other, so it replaces none that the cluster gave.
// Once one has been reported, the next must last too: the steps of a recovery are no news.
func (d *delay) note(cause error) {
	now := time.Now()
	if cause == errSilence && d.cause != nil && d.cause != errLinkDown && d.cause != errLinkChanged && d.cause != ErrNoService { //nolint:errorlint // errors.Is compares only codes
		cause = d.cause
	}
	if now.Before(d.since) || d.told && cause.Error() != d.cause.Error() {
		d.since = now
	}
	d.cause = cause
	if d.report != nil && now.Sub(d.since) >= quietDelay {
		d.told = true
		d.report(d.op, cause)
	}
}
