// Package backoff owns how long to wait before something that has failed is tried again.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"
)

// Policy is an exponential back-off. Its delays start at First, and grow by Factor up to Max.
type Policy struct {
	First, Max time.Duration
	Factor     float64
}

// Default suits a request to the cluster.
var Default = Policy{First: 4 * time.Millisecond, Max: time.Second, Factor: 2}

// Reconnect suits a connection to NATS. It grows slowly, so that a restart of NATS is hardly felt.
var Reconnect = Policy{First: 25 * time.Millisecond, Max: time.Second, Factor: 1.1}

// Delay returns the wait that follows so many earlier ones. Up to half of it is taken off at random, so that
// callers do not all come back at once after an outage.
func (p Policy) Delay(earlier int) time.Duration {
	delay := time.Duration(min(float64(p.First)*math.Pow(p.Factor, float64(earlier)), float64(p.Max)))
	return delay/2 + rand.N(delay/2)
}
