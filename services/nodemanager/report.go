package nodemanager

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// The cluster's limits, with room to spare in the body.
const (
	maxDiagnostics = 16 << 10
	maxReportExits = 10_000
	maxReportBytes = bus.MaxRequest / 2
)

// ends carries the ends of containers to the reporter, and their acknowledgements to the loop.
// It outlasts sessions, and holds no more than one entry for each held container.
type ends struct {
	fresh        mailbox[end]
	unreported   []end // only the reporter uses this
	acknowledged mailbox[*container]
}

type end struct {
	container *container
	exit      *weftv1.ContainerExit
}

func newEnds() *ends {
	e := &ends{}
	e.fresh.ready, e.acknowledged.ready = make(chan struct{}, 1), make(chan struct{}, 1)
	return e
}

// add says that a container has no processes left.
func (e *ends) add(c *container, exit store.Exit, outputBytes int64) {
	// Errors quote paths, which can hold any bytes. The second pass drops a character that the cut split.
	diagnostics := strings.ToValidUTF8(exit.Diagnostics, "\uFFFD")
	diagnostics = strings.ToValidUTF8(diagnostics[:min(len(diagnostics), maxDiagnostics)], "")
	close(c.gone)
	e.fresh.put(end{c, &weftv1.ContainerExit{
		ContainerId: c.id.String(), ExitStatus: int32(exit.Status), Diagnostics: diagnostics, Stopped: exit.Stopped,
		PeakMemoryBytes: exit.PeakMemory, CpuMs: exit.CPUMillis, OutputBytes: outputBytes,
	}})
}

// report sends ends as they come, until the session is stale or ctx ends. Those that come during a
// request share the next.
func (m *Manager) report(ctx context.Context, s *session) error {
	e := m.ends
	for {
		if e.unreported = append(e.unreported, e.fresh.take()...); len(e.unreported) == 0 {
			select {
			case <-e.fresh.ready:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		request, size := &weftv1.ReportRequest{Session: s.id}, 0
		for _, end := range e.unreported {
			if size += proto.Size(end.exit); size > maxReportBytes || len(request.Exits) == maxReportExits {
				break
			}
			request.Exits = append(request.Exits, end.exit)
		}
		var reply weftv1.ReportReply
		if err := m.insist(ctx, "report", request, &reply); err != nil {
			return err
		}
		s.admit(reply.GetTerm()) // the ends are on disk, whichever tracker says so
		for _, end := range e.unreported[:len(request.Exits)] {
			close(end.container.acknowledged)
			e.acknowledged.put(end.container)
		}
		e.unreported = slices.Delete(e.unreported, 0, len(request.Exits))
	}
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
