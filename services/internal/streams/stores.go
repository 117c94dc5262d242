package streams

import "github.com/nats-io/nats.go/jetstream"

// The stores that both their services and a restore make, and the starts of their subjects.
const (
	History       = "WEFT_HISTORY"
	HistoryPrefix = "weft.history."
	Logs          = "WEFT_LOGS"
	LogPrefix     = "weft.logs."
	Files         = "WEFT_FILES"
)

// Paged describes a stream that is written in atomic batches, and read with [Page].
func Paged(name, prefix string, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{prefix + ">"}, Replicas: replicas, AllowDirect: true, AllowAtomicPublish: true}
}
