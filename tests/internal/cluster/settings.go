package cluster

import (
	"time"
)

// ShortLease lets a service that was killed lead again soon.
const ShortLease = 500 * time.Millisecond

// ShortExpiry is as short as a busy machine can be trusted not to pass by accident.
const ShortExpiry = 2 * time.Second

// For tests of preemption: a short notice, and two queues that are each guaranteed half of the cluster.
const (
	Grace     = 500 * time.Millisecond
	TwoHalves = "queues: [{name: a, min: 50%}, {name: b, min: 50%}]\n"
)

// SmallJournal is the setting for a journal that a test can soon fill.
const SmallJournal = "storage: {journal: 16M}\n"

// AllButNodes is NATS and [Services].
var AllButNodes = append([]string{NATS}, Services...)
