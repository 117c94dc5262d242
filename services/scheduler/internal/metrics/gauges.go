package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/resource"
)

var (
	usedDesc       = shareDesc("weft_queue_used", "What the queue's guaranteed containers hold.")
	guaranteedDesc = shareDesc("weft_queue_guaranteed", "The queue's minimum, on the cluster as it is now.")
	maximumDesc    = shareDesc("weft_queue_maximum", "The most that the queue may have, on the cluster as it is now.")
	waitingDesc    = shareDesc("weft_queue_waiting", "What the queue's asks wait for.")

	containersDesc = prometheus.NewDesc("weft_queue_waiting_containers", "Containers that are asked for and not yet granted, masters included.", []string{"queue", "leaf"}, nil)
	longestDesc    = prometheus.NewDesc("weft_queue_longest_wait_seconds", "How long the oldest of the asks that wait has done so.", []string{"queue", "leaf"}, nil)
	appsDesc       = prometheus.NewDesc("weft_queue_applications", "Live applications. Those that max_apps keeps out are HELD.", []string{"queue", "leaf", "state"}, nil)

	nodesDesc      = prometheus.NewDesc("weft_nodes", "Nodes, by their state.", []string{"state"}, nil)
	fullDesc       = prometheus.NewDesc("weft_journal_full", "1 while the journal is too full for new work.", nil, nil)
	unreportedDesc = prometheus.NewDesc("weft_partitions_unreported", "Partitions whose amounts are left out, to bound the number of series.", nil, nil)
)

func shareDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help+" Memory is in bytes.", []string{"queue", "leaf", "partition", "resource"}, nil)
}

// Describe implements [prometheus.Collector].
func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		usedDesc, guaranteedDesc, maximumDesc, waitingDesc, containersDesc, longestDesc, appsDesc, nodesDesc, fullDesc, unreportedDesc,
		overdueDesc, stagesDesc, stageWaitDesc, drainsDesc, maintenanceDesc,
	} {
		out <- desc
	}
}

func (s *scrape) report(out chan<- prometheus.Metric) {
	for _, q := range s.queues {
		leaf := strconv.FormatBool(q.leaf)
		out <- gauge(containersDesc, float64(q.waiting), q.path, leaf)
		out <- gauge(longestDesc, q.longest.Seconds(), q.path, leaf)
		out <- gauge(appsDesc, float64(q.held), q.path, leaf, "HELD")
		out <- gauge(appsDesc, float64(q.accepted), q.path, leaf, "ACCEPTED")
		out <- gauge(appsDesc, float64(q.running), q.path, leaf, "RUNNING")
	}
	for at, own := range s.shares {
		for i := range s.resources.Len() {
			labels := []string{at.queue.path, strconv.FormatBool(at.queue.leaf), at.partition, s.resources.Name(i)}
			out <- gauge(usedDesc, amount(own.used, i), labels...)
			out <- gauge(guaranteedDesc, amount(own.guaranteed, i), labels...)
			out <- gauge(maximumDesc, amount(own.maximum, i), labels...)
			out <- gauge(waitingDesc, amount(own.waiting, i), labels...)
		}
	}
	for number, name := range weftv1.NodeState_Value_name {
		if value := weftv1.NodeState_Value(number); value != weftv1.NodeState_UNSPECIFIED {
			out <- gauge(nodesDesc, float64(s.nodes[value]), name)
		}
	}
	var full float64
	if s.full {
		full = 1
	}
	out <- gauge(fullDesc, full)
	out <- gauge(unreportedDesc, float64(s.unreported))
	s.stuck.report(out)
}

// amount returns one place of a vector in Prometheus's base units.
func amount(v state.Vector, place int) float64 {
	switch place {
	case state.Memory:
		return float64(v[place]) * (1 << 20)
	case state.VCores:
		return resource.Cores(v[place]).Float()
	}
	return float64(v[place])
}
