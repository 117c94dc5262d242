package streams

import "github.com/nats-io/nats.go/jetstream"

// The store that both its service and a restore make, and the start of its subjects.
const (
	History       = "WEFT_HISTORY"
	HistoryPrefix = "weft.history."
)

// Paged describes a stream that is written in atomic batches, and read with [Page].
func Paged(name, prefix string, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{prefix + ">"}, Replicas: replicas, AllowDirect: true, AllowAtomicPublish: true}
}
