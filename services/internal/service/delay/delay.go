// Package delay carries what a request is waiting for, from the code that waits to the server that tells the caller.
package delay

import (
	"context"
	"sync/atomic"
)

// Cause is what one request waits for. The zero value is nothing known.
type Cause struct{ text atomic.Pointer[string] }

type causeKey struct{}

// Track returns a context in which [Note] sets c.
func (c *Cause) Track(ctx context.Context) context.Context {
	return context.WithValue(ctx, causeKey{}, c)
}

// String returns the last note, or "".
func (c *Cause) String() string {
	if text := c.text.Load(); text != nil {
		return *text
	}
	return ""
}

// Note says, in words for a user, why the request of ctx is not answered if it ends up waiting here.
// An empty cause takes that back. Outside a request it does nothing.
func Note(ctx context.Context, cause string) {
	if c, ok := ctx.Value(causeKey{}).(*Cause); ok {
		c.text.Store(&cause)
	}
}

type outageKey struct{}

// WithOutage gives every request under ctx a cause that comes before its own, whenever outage returns one.
func WithOutage(ctx context.Context, outage func() string) context.Context {
	return context.WithValue(ctx, outageKey{}, outage)
}

// Outage returns what holds up the whole cluster, or "" if nothing is known to.
func Outage(ctx context.Context) string {
	if outage, ok := ctx.Value(outageKey{}).(func() string); ok {
		return outage()
	}
	return ""
}
