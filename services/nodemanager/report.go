package nodemanager

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// The cluster's limits, with room to spare in the body.
const (
	maxDiagnostics = 16 << 10
	maxIDBytes     = 100
	maxReportExits = 10_000
	maxReportBytes = bus.MaxRequest / 2
)

// reportGap is the longest that an exit waits for others to share its report. Only one whose room a successor has taken waits
// at all, since each report costs the cluster several syncs, and nothing is idle meanwhile.
const reportGap = 100 * time.Millisecond

// exitQueue carries the exits of containers to the reporter, and their acknowledgements to the loop.
// It outlasts sessions, and holds no more than two entries for each held container.
type exitQueue struct {
	fresh        mailbox[pendingExit]
	urgent       chan struct{} // has a value if a fresh exit is not to wait for others
	unreported   []pendingExit // only the reporter uses this, and after it the leave
	acknowledged mailbox[*container]
	sentAt       atomic.Pointer[time.Time] // of the report in flight
}

type pendingExit struct {
	container *container
	exit      *weftv1.ContainerExit // nil for a successor that is returned
	mayWait   bool

	rendezvous *weftv1.Rendezvous // if this is set, it is all that is reported: the container goes on
}

func newExitQueue() *exitQueue {
	q := &exitQueue{urgent: make(chan struct{}, 1)}
	q.fresh.ready, q.acknowledged.ready = make(chan struct{}, 1), make(chan struct{}, 1)
	return q
}

// add says that a container has no processes left.
func (q *exitQueue) add(c *container, exit store.Exit, outputBytes int64) {
	// Errors quote paths, which can hold any bytes.
	diagnostics := check.Cut(strings.ToValidUTF8(exit.Diagnostics, "\uFFFD"), maxDiagnostics)
	q.put(pendingExit{container: c, mayWait: c.unhurried, exit: &weftv1.ContainerExit{
		ContainerId: c.id.String(), ExitStatus: int32(exit.Status), Diagnostics: diagnostics, Stopped: exit.Stopped,
		PeakMemoryBytes: exit.PeakMemory, CpuMs: exit.CPUMillis, OutputBytes: outputBytes, SuccessorId: c.successor,
	}})
}

// addReturned says that a successor has not started, and never will.
func (q *exitQueue) addReturned(c *container) { q.put(pendingExit{container: c}) }

// addRendezvous says what the node has chosen for the gang of which a container is the first member.
func (q *exitQueue) addRendezvous(c *container, n store.Network) {
	q.put(pendingExit{container: c, rendezvous: rendezvousOf(n)})
}

func (q *exitQueue) put(pending pendingExit) {
	q.fresh.put(pending)
	if !pending.mayWait {
		select {
		case q.urgent <- struct{}{}:
		default:
		}
	}
	if pending.rendezvous == nil {
		close(pending.container.exited) // last, so that whoever waits for it finds the exit
	}
}

// unansweredFor returns for how long a report has been in flight.
func (q *exitQueue) unansweredFor() time.Duration {
	if at := q.sentAt.Load(); at != nil {
		return time.Since(*at)
	}
	return 0
}

// report sends exits as they come, until the session is stale or ctx ends. Those that come during a
// request share the next.
func (m *Manager) report(ctx context.Context, s *session) error {
	q := m.exits
	for last := time.Now(); ; {
		q.unreported = append(q.unreported, q.fresh.take()...)
		wait := reportGap - time.Since(last)
		switch {
		case len(q.unreported) == 0:
			select {
			case <-q.fresh.ready:
			case <-ctx.Done():
				return ctx.Err()
			}
		case wait > 0 && !slices.ContainsFunc(q.unreported, func(p pendingExit) bool { return !p.mayWait }):
			select {
			case <-q.urgent:
			case <-time.After(wait):
			case <-ctx.Done():
				return ctx.Err()
			}
		default:
			last = time.Now()
			if err := m.reportExits(ctx, s, q.next()); err != nil {
				return err
			}
		}
	}
}

// reportExits reports the oldest n unreported exits.
func (m *Manager) reportExits(ctx context.Context, s *session, n int) error {
	m.exits.sentAt.Store(new(time.Now()))
	defer m.exits.sentAt.Store(nil)
	request := m.exits.oldest(n)
	request.Session, request.TakesSuccessors = s.id, true
	if slices.ContainsFunc(request.GetExits(), func(e *weftv1.ContainerExit) bool { return e.GetSuccessorId() != "" }) {
		// Once the cluster knows that a successor has started, it would order it again from a node that a power cut has made forget.
		if err := m.store.Sync(); err != nil { // to hold every exit back would do more harm
			m.log.Error("could not sync the starts of successors", zap.Error(err))
		}
	}
	var reply weftv1.ReportReply
	if err := m.callUntilStale(ctx, "report", request, &reply); err != nil {
		return err
	}
	s.acceptTerm(reply.GetTerm()) // the exits are on disk, whichever tracker says so
	m.exits.acknowledge(n)
	return nil
}

// leave takes the node out together with its last exits. Only those that one request has no room for are
// reported first. The reporter must have stopped.
func (m *Manager) leave(ctx context.Context, s *session) error {
	q := m.exits
	q.unreported = append(q.unreported, q.fresh.take()...)
	n := q.next()
	for ; n < len(q.unreported); n = q.next() {
		if err := m.reportExits(ctx, s, min(n, len(q.unreported)-n)); err != nil {
			return err
		}
	}
	exits := q.oldest(n).GetExits() // the cluster takes back the successors of a node that has left
	if err := m.link.Call(ctx, "leave", &weftv1.LeaveRequest{Session: s.id, Exits: exits}, &weftv1.Reply{}); err != nil {
		return err
	}
	q.acknowledge(n)
	return nil
}

// next returns how many of the oldest unreported exits fit in a request.
func (q *exitQueue) next() (n int) {
	size := 0
	for _, pending := range q.unreported {
		size += max(proto.Size(pending.exit), maxIDBytes) + proto.Size(pending.rendezvous)
		if size > maxReportBytes || n == maxReportExits {
			break
		}
		n++
	}
	return n
}

func (q *exitQueue) oldest(n int) *weftv1.ReportRequest {
	r := &weftv1.ReportRequest{Rendezvous: map[string]*weftv1.Rendezvous{}}
	for _, pending := range q.unreported[:n] {
		switch {
		case pending.exit != nil:
			r.Exits = append(r.Exits, pending.exit)
		case pending.rendezvous != nil:
			r.Rendezvous[pending.container.id.String()] = pending.rendezvous
		default:
			r.Returned = append(r.Returned, pending.container.id.String())
		}
	}
	return r
}

// acknowledge notes that the cluster has the oldest n unreported exits.
func (q *exitQueue) acknowledge(n int) {
	for _, pending := range q.unreported[:n] {
		if pending.rendezvous == nil {
			close(pending.container.acknowledged)
			q.acknowledged.put(pending.container)
		}
	}
	q.unreported = slices.Delete(q.unreported, 0, n)
}

// mailbox is a queue whose senders never wait, as they would on a channel whose receiver is in a request.
type mailbox[T any] struct {
	ready chan struct{} // has a value if there may be items
	mu    sync.Mutex
	items []T
}

func (b *mailbox[T]) put(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = append(b.items, item)
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func (b *mailbox[T]) take() (items []T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	items, b.items = b.items, nil
	return items
}
