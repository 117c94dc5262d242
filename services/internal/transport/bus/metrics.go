package bus

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// requestTimes returns the service's one histogram, which outlasts each of a leader's servers.
// No label holds a caller's text, so their number is bounded.
func requestTimes(metrics prometheus.Registerer) *prometheus.HistogramVec {
	times := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "weft_request_seconds", Help: "Requests by outcome, and the time until their reply, with any wait that they asked for.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"role", "operation", "outcome"})
	if earlier, ok := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Register(times)); ok {
		return earlier.ExistingCollector.(*prometheus.HistogramVec)
	}
	return times
}
