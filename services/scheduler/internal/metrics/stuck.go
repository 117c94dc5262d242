package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weftrm/weft/services/internal/model/state"
)

var (
	overdueDesc = prometheus.NewDesc("weft_reserved_starts_overdue", "Asks that still wait after their reserved start.", nil, nil)

	stagesDesc    = prometheus.NewDesc("weft_stages_waiting", "Applications that have not started, and wait for others to end or for history to say how their tasks ended.", []string{"cause"}, nil)
	stageWaitDesc = prometheus.NewDesc("weft_stage_longest_wait_seconds", "The age of the oldest application that waits for others.", nil, nil)

	drainsDesc      = prometheus.NewDesc("weft_drains_waiting", "Drained nodes that still have containers, or else only applications' data, such as map output.", []string{"cause"}, nil)
	maintenanceDesc = prometheus.NewDesc("weft_maintenance_nodes", "Nodes that are in a maintenance window, by whether they are empty yet.", []string{"state"}, nil)
)

// stuck counts the waits that room in a queue would not end.
type stuck struct {
	overdueStarts int

	stagesForUpstream, stagesForHistory int
	longestStageWait                    time.Duration

	drainsForContainers, drainsForData    int
	emptyInMaintenance, busyInMaintenance int
}

func (s *stuck) countAsk(ask *state.Ask, now time.Duration) {
	// How late it is cannot be told: the reserved start moves far back once a container in its way is being stopped.
	if ask.StartBy != 0 && ask.StartBy < now {
		s.overdueStarts++
	}
}

func (s *stuck) countStage(st *state.State, app *state.App, now time.Duration) {
	if !app.Held || app.Deferred {
		return
	}
	if st.AwaitsJudgement(app) {
		s.stagesForHistory++
	} else {
		s.stagesForUpstream++
	}
	s.longestStageWait = max(s.longestStageWait, now-app.Submitted)
}

func (s *stuck) countNode(node *state.Node) {
	hasContainers, hasData := len(node.Containers) > 0, len(node.FoldersOf) > 0
	switch {
	case !node.Drained():
	case hasContainers:
		s.drainsForContainers++
	case hasData:
		s.drainsForData++
	}
	switch {
	case node.Maintenance == "":
	case hasContainers || hasData:
		s.busyInMaintenance++
	default:
		s.emptyInMaintenance++
	}
}

func (s *stuck) report(out chan<- prometheus.Metric) {
	out <- gauge(overdueDesc, float64(s.overdueStarts))
	out <- gauge(stagesDesc, float64(s.stagesForUpstream), "upstream")
	out <- gauge(stagesDesc, float64(s.stagesForHistory), "history")
	out <- gauge(stageWaitDesc, s.longestStageWait.Seconds())
	out <- gauge(drainsDesc, float64(s.drainsForContainers), "containers")
	out <- gauge(drainsDesc, float64(s.drainsForData), "data")
	out <- gauge(maintenanceDesc, float64(s.emptyInMaintenance), "empty")
	out <- gauge(maintenanceDesc, float64(s.busyInMaintenance), "busy")
}
