package bus

import (
	"fmt"
	"maps"
	"time"

	"golang.org/x/time/rate"

	"github.com/weftrm/weft/shared/apierr"
)

// These bound the requests of one caller, so that a flood costs only its sender.
const (
	maxInProgress      = 1024
	maxBytesInProgress = 8 * MaxRequest
	maxPerSecond       = 5000
	maxBurst           = 10_000

	forgetEvery = time.Minute
)

// callers knows what each caller, named by its inbox prefix, asks of a server. It has no lock of its own.
type callers struct {
	loads  map[string]*load
	forgot time.Time
}

type load struct {
	requests, bytes int // in progress
	pace            *rate.Limiter
}

// admit counts a request as in progress until it is released, or refuses it.
func (c *callers) admit(now time.Time, inbox string, bytes int) error {
	if now.Sub(c.forgot) > forgetEvery { // masters come and go without end
		maps.DeleteFunc(c.loads, func(_ string, l *load) bool { return l.requests == 0 && l.pace.TokensAt(now) >= maxBurst })
		c.forgot = now
	}
	l := c.loads[inbox]
	if l == nil {
		l = &load{pace: rate.NewLimiter(maxPerSecond, maxBurst)}
		c.loads[inbox] = l
	}
	switch {
	case !l.pace.AllowN(now, 1):
		return busy("this caller is past the limit of %d requests a second, after a burst of %d; pause, or put more in each request", maxPerSecond, maxBurst)
	case l.requests >= maxInProgress || l.bytes >= maxBytesInProgress:
		return busy("%d of this caller's requests, with %d bytes, are in progress; wait for some of them", l.requests, l.bytes)
	}
	l.requests++
	l.bytes += bytes
	return nil
}

func (c *callers) release(inbox string, bytes int) {
	l := c.loads[inbox]
	l.requests--
	l.bytes -= bytes
}

func busy(format string, args ...any) error {
	return &apierr.Error{Code: apierr.Limit, Retry: true, Message: fmt.Sprintf(format, args...)}
}
