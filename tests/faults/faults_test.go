package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// maxShown is how many violations are printed.
const maxShown = 30

func TestNothingIsLostUnderFaults(t *testing.T) {
	seed := cmp.Or(*seed, rand.Uint64())
	plan := schedule(seed, *length)
	var p *programs
	if testing.Short() && *length > 0 { // only jumps need everything to be compiled again
		p = &programs{t: t, weft: cluster.Weft(t), master: cluster.Build(t, "tests/faults/master")}
		plan = slices.DeleteFunc(plan, func(f fault) bool { return f.kind == jump })
	} else {
		p = build(t)
	}
	t.Cleanup(func() { t.Logf("the schedule was that of -seed %d -length %v", seed, *length) })
	r := start(t, p, 3)
	r.awaitWork()
	cluster.Eventually(t, "a master that faults can strike", func() bool { return len(r.masters()) > 0 })
	faults := r.play(plan)
	r.settle()
	e := r.gather()
	violations := check.Check(e)
	for _, violation := range violations[:min(len(violations), maxShown)] {
		t.Error(violation)
	}
	if !r.dropped {
		t.Error("the store never dropped output that was taken, so the run says nothing of that")
	}
	lost, successors := 0, 0
	for _, record := range e.History {
		if end := record.ContainerFinish; end != nil && end.ExitStatus == status.ExitAborted {
			lost++
		}
		if start := record.ContainerStart; start != nil && start.Successor {
			successors++
		}
	}
	if successors == 0 {
		t.Error("no node started a successor, so the run says nothing of those")
	}
	if !slices.ContainsFunc(e.Echoes, func(echo check.Echo) bool { return echo.Status == 0 }) && !testing.Short() {
		t.Error("no stream ran to its end, so the run says nothing of those")
	}
	t.Logf("%d faults, %d applications, %d streams, %d history records, %d successors, %d containers lost with their nodes, %d violations",
		faults, len(e.Jobs), len(e.Echoes), len(e.History), successors, lost, len(violations))
}

// awaitWork returns once a further task of the test's own master has ended, so that no run is empty, or once there is a violation to report.
func (r *run) awaitWork() {
	r.t.Helper()
	from := r.followed()
	cluster.Eventually(r.t, "a task to end", func() (ended bool) {
		r.note(func(e *check.Evidence) {
			ended = e.FollowErr != nil || slices.ContainsFunc(e.Followed[from:], func(r history.Record) bool {
				return r.ContainerFinish != nil && r.ContainerFinish.ExitStatus > 0
			})
		})
		return ended || len(r.Crashes()) > 0
	})
}

// A leader's link is stalled past its lease, so its last write arrives after its successor's first.
func TestTheCheckerCatchesAMissingFence(t *testing.T) {
	for _, fence := range []struct {
		service string
		removal edit
		caught  func(*run, check.Violation) bool
	}{
		// Followers find that the stray batch does not follow from the one before, and stop.
		{
			cluster.Scheduler,
			edit{"services/internal/store/journal/writer.go", "jetstream.WithExpectLastSequence(w.end.Sequence)", `jetstream.WithMsgID("")`},
			func(_ *run, v check.Violation) bool { return isCrash(v) },
		},
		// The subscriber gets the stray record, or its cursor no longer fits, unless a writer finds the record first, and stops.
		{
			cluster.HistoryWriter,
			edit{"services/historywriter/write.go", "Set(jetstream.ExpectedLastSeqHeader,", `Set("Not-"+jetstream.ExpectedLastSeqHeader,`},
			func(r *run, v check.Violation) bool {
				foundIt := func(name string) bool { return strings.Contains(r.Log(name), "is not the one that record") }
				return v.Guarantee == check.History && (strings.Contains(v.How, "is in history twice") || strings.Contains(v.How, "refused: cursor")) ||
					isCrash(v) && slices.ContainsFunc(r.Crashes(), foundIt)
			},
		},
	} {
		t.Run(fence.service, func(t *testing.T) {
			r := start(t, build(t, fence.removal), 1)
			caught := func(v check.Violation) bool { return fence.caught(r, v) }
			for range 50 {
				r.awaitWork()
				soFar := check.Evidence{Crashes: r.Crashes()}
				r.note(func(e *check.Evidence) { soFar.History, soFar.FollowErr = slices.Clone(e.Followed), e.FollowErr })
				violations := check.Check(&soFar)
				if i := slices.IndexFunc(violations, caught); i >= 0 {
					t.Log("caught:", violations[i])
					return
				}
				r.play([]fault{{part: fence.service, kind: stall, lasts: lease + time.Second}})
			}
			t.Error("the checker found nothing")
		})
	}
}

func isCrash(v check.Violation) bool {
	return v.Guarantee == check.Containment && strings.Contains(v.How, "exited by itself")
}
