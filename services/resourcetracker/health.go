package resourcetracker

import (
	"context"
	"sync"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// skewStep is the least change of skew that is recorded, and how long it must hold first: a heartbeat
// that was held up looks like a slow clock.
const skewStep = 2 * time.Second

// nodeHealth follows what one node's heartbeats say of it.
type nodeHealth struct {
	reporting sync.Mutex // held while a report is on its way, so that an outage piles none up

	mu    sync.Mutex
	skew  time.Duration
	since time.Time // when the skew became that
	heard time.Time // the last heartbeat of a live session
	began time.Time // when there first could be one: at its registration, or when this copy began to lead

	// The scheduler's term in which the node's version was last reported. One of an earlier version of Weft does not
	// record it, and must not be sent it with every heartbeat.
	versionTerm state.Term
}

// silence returns the last heartbeat, and for how long none has come that could have.
func (h *nodeHealth) silence() (heard time.Time, length time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.heard, min(time.Since(h.heard), time.Since(h.began))
}

func (h *nodeHealth) resetSilence() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.began = time.Now()
}

func (t *Tracker) healthOf(name ids.Node) *nodeHealth {
	h, ok := t.health.Load(name)
	if !ok {
		h, _ = t.health.LoadOrStore(name, new(nodeHealth))
	}
	return h.(*nodeHealth) //nolint:forcetypeassert // the map holds nothing else
}

// noteHeartbeat notes a heartbeat, and returns the report that it calls for, or nil. The term is the scheduler's.
func (h *nodeHealth) noteHeartbeat(node *state.Node, beat *weftv1.Heartbeat, term state.Term) *journalpb.ReportHealth {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.heard = time.Now()
	skew := node.ClockSkew
	if seen, steady := h.steadySkew(beat); steady && (seen-skew).Abs() >= skewStep {
		skew = seen.Round(time.Second)
	}
	newVersion := beat.GetWeftVersion() != node.WeftVersion && h.versionTerm != term
	if skew == node.ClockSkew && beat.GetProblem() == node.Problem && !newVersion {
		return nil
	}
	return &journalpb.ReportHealth{
		Node: string(node.Name), Session: uint64(node.Session), Reports: node.Reports, Problem: beat.GetProblem(), ClockSkewMs: skew.Milliseconds(),
		WeftVersion: beat.GetWeftVersion(),
	}
}

func (h *nodeHealth) steadySkew(beat *weftv1.Heartbeat) (time.Duration, bool) {
	if beat.GetClockMs() == 0 {
		return 0, false
	}
	seen := time.Until(time.UnixMilli(beat.GetClockMs()))
	if h.since.IsZero() || (seen-h.skew).Abs() > skewStep/4 {
		h.skew, h.since = seen, time.Now()
	}
	return seen, time.Since(h.since) >= skewStep
}

// reportHealth takes a report, or nil. The next heartbeat makes up for one that is dropped.
func (t *Tracker) reportHealth(ctx context.Context, report *journalpb.ReportHealth, term state.Term) error {
	if err := check.Health(report.GetProblem(), report.GetWeftVersion()); err != nil || report == nil {
		return err
	}
	h := t.healthOf(ids.Node(report.GetNode()))
	if !h.reporting.TryLock() {
		return nil
	}
	defer h.reporting.Unlock()
	_, err := t.journal.Submit(ctx, &journalpb.Command{Kind: &journalpb.Command_ReportHealth{ReportHealth: report}})
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.versionTerm = term
	}
	return err
}
