package clientapi

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftrm/weft/services/internal/store/roles"
)

// exposeMetrics needs the store and the roles. All copies report the same gauges, and each counts its own requests to S3.
func (s *Service) exposeMetrics() {
	for kind, store := range map[string]struct {
		limit int64
		used  func() float64
	}{
		"files": {s.store.Limits.Files.Bytes(), func() float64 { return float64(s.store.Stats().Files) }},
		"logs":  {s.store.Limits.Logs.Bytes(), func() float64 { return float64(s.store.Stats().Logs) }},
	} {
		labels := prometheus.Labels{"kind": kind}
		s.monitor.Gauge("weft_store_used_bytes", "What users hold in the store.", labels, store.used)
		s.monitor.Gauge("weft_store_limit_bytes", "The setting storage.files or storage.logs.", labels, func() float64 { return float64(store.limit) })
	}
	for cause, count := range map[string]func() float64{
		"no_room":     func() float64 { return float64(s.store.Stats().WaitingForRoom) },
		"unavailable": func() float64 { return float64(s.store.Stats().WaitingForStore) },
	} {
		s.monitor.Gauge("weft_store_waiting_applications", "Applications whose files, results or output the store is turning away.", prometheus.Labels{"cause": cause}, count)
	}
	for outcome, count := range map[string]func() float64{
		"ok":     func() float64 { n, _ := s.store.S3.Requests(); return float64(n) },
		"failed": func() float64 { _, n := s.store.S3.Requests(); return float64(n) },
	} {
		s.monitor.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "weft_s3_requests_total", Help: "Requests that this process has made to the S3 store.", ConstLabels: prometheus.Labels{"outcome": outcome},
		}, count))
	}
	for _, kind := range roles.Rotations {
		s.monitor.Gauge("weft_rotations_unfinished", "Replacements of keys that were begun and not finished, so that the old keys still work.",
			prometheus.Labels{"kind": string(kind)}, func() float64 { return float64(s.roles.Unfinished(kind)) })
	}
}
