package rpc

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Poll paces the polls of one reader. Its zero value is ready.
//
// A poll that is lost, as when its service dies, costs its whole wait. So polls are short while
// things happen, and grow only while nothing does.
type Poll struct{ wait time.Duration }

// Wait returns how long the next poll should wait, given whether the last one returned anything.
func (p *Poll) Wait(busy bool) time.Duration {
	const shortest, longest = 250 * time.Millisecond, 4 * time.Second
	if busy {
		p.wait = 0
	}
	p.wait = min(max(2*p.wait, shortest), longest)
	return p.wait
}

// Millis returns a wait as it is sent.
func Millis(wait time.Duration) int32 { return int32(min(wait, time.Minute).Milliseconds()) }

// Time reads a time as it is sent. One that is missing is the zero time.
func Time(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// Timestamp is the inverse of [Time].
func Timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
