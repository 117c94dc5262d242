package nodemanager

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// The cluster's limits, with room to spare in the body.
const (
	maxDiagnostics = 16 << 10
	maxReportExits = 10_000
	maxReportBytes = bus.MaxRequest / 2
)

// exitQueue carries the exits of containers to the reporter, and their acknowledgements to the loop.
// It outlasts sessions, and holds no more than one entry for each held container.
type exitQueue struct {
	fresh        mailbox[pendingExit]
	unreported   []pendingExit // only the reporter uses this, and after it the leave
	acknowledged mailbox[*container]
}

type pendingExit struct {
	container *container
	exit      *weftv1.ContainerExit
}

func newExitQueue() *exitQueue {
	q := &exitQueue{}
	q.fresh.ready, q.acknowledged.ready = make(chan struct{}, 1), make(chan struct{}, 1)
	return q
}

// add says that a container has no processes left.
func (q *exitQueue) add(c *container, exit store.Exit, outputBytes int64) {
	// Errors quote paths, which can hold any bytes.
	diagnostics := check.Cut(strings.ToValidUTF8(exit.Diagnostics, "\uFFFD"), maxDiagnostics)
	q.fresh.put(pendingExit{c, &weftv1.ContainerExit{
		ContainerId: c.id.String(), ExitStatus: int32(exit.Status), Diagnostics: diagnostics, Stopped: exit.Stopped,
		PeakMemoryBytes: exit.PeakMemory, CpuMs: exit.CPUMillis, OutputBytes: outputBytes,
	}})
	close(c.exited) // last, so that whoever waits for it finds the exit
}

// report sends exits as they come, until the session is stale or ctx ends. Those that come during a
// request share the next.
func (m *Manager) report(ctx context.Context, s *session) error {
	q := m.exits
	for {
		q.unreported = append(q.unreported, q.fresh.take()...)
		if len(q.unreported) == 0 {
			select {
			case <-q.fresh.ready:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := m.reportExits(ctx, s, q.next()); err != nil {
			return err
		}
	}
}

func (m *Manager) reportExits(ctx context.Context, s *session, exits []*weftv1.ContainerExit) error {
	var reply weftv1.ReportReply
	if err := m.callUntilStale(ctx, "report", &weftv1.ReportRequest{Session: s.id, Exits: exits}, &reply); err != nil {
		return err
	}
	s.acceptTerm(reply.GetTerm()) // the exits are on disk, whichever tracker says so
	m.exits.acknowledge(len(exits))
	return nil
}

// leave takes the node out together with its last exits. Only those that one request has no room for are
// reported first. The reporter must have stopped.
func (m *Manager) leave(ctx context.Context, s *session) error {
	q := m.exits
	q.unreported = append(q.unreported, q.fresh.take()...)
	exits := q.next()
	for ; len(exits) < len(q.unreported); exits = q.next() {
		if err := m.reportExits(ctx, s, exits[:min(len(exits), len(q.unreported)-len(exits))]); err != nil {
			return err
		}
	}
	if err := m.link.Call(ctx, "leave", &weftv1.LeaveRequest{Session: s.id, Exits: exits}, &weftv1.Reply{}); err != nil {
		return err
	}
	q.acknowledge(len(exits))
	return nil
}

// next returns as many of the oldest unreported exits as fit in a request.
func (q *exitQueue) next() (exits []*weftv1.ContainerExit) {
	size := 0
	for _, pending := range q.unreported {
		size += proto.Size(pending.exit)
		if size > maxReportBytes || len(exits) == maxReportExits {
			break
		}
		exits = append(exits, pending.exit)
	}
	return exits
}

// acknowledge notes that the cluster has the oldest n unreported exits.
func (q *exitQueue) acknowledge(n int) {
	for _, pending := range q.unreported[:n] {
		close(pending.container.acknowledged)
		q.acknowledged.put(pending.container)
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
