package usage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// MaxReply bounds the rows of a reply, as [Key.Bytes] counts them.
const MaxReply = 7 << 20

// Rows gathers a reply. The zero value is ready.
type Rows struct {
	rows  []*weftv1.HistoryUsageRow
	bytes int
}

// Add adds a row, unless it has nothing. It returns false if the reply has no room for it.
func (r *Rows) Add(from, to time.Time, k Key, s Sums) bool {
	if s == (Sums{}) {
		return true
	}
	r.bytes += k.Bytes()
	if r.bytes > MaxReply {
		return false
	}
	r.rows = append(r.rows, &weftv1.HistoryUsageRow{
		From: timestamppb.New(from), To: timestamppb.New(to), User: k.User, Group: k.Group, Queue: k.Queue,
		ContainerSeconds: s.Held[Containers] / 1e3, MemoryMibSeconds: s.Held[MiB] / 1e3, VcoreSeconds: s.Held[Millicores] / 1e6, GpuSeconds: s.Held[GPUs] / 1e3,
		CpuSeconds: s.Used[CPU] / 1e6, MeasuredVcoreSeconds: s.Used[MeasuredMillicores] / 1e6,
		PeakMemoryMibSeconds: s.Used[PeakMiB] / 1e3, MeasuredMemoryMibSeconds: s.Used[MeasuredMiB] / 1e3,
	})
	return true
}

// TooMany is the refusal for a reply that has no room.
func (r *Rows) TooMany() error {
	return apierr.New(apierr.Limit, "edges", "the answer has more than %d rows; ask for fewer periods, or for one user or queue", len(r.rows))
}

// Sorted returns the rows by time, group, user and queue.
func (r *Rows) Sorted() []*weftv1.HistoryUsageRow {
	slices.SortFunc(r.rows, func(a, b *weftv1.HistoryUsageRow) int {
		return cmp.Or(cmp.Compare(a.GetFrom().GetSeconds(), b.GetFrom().GetSeconds()),
			cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetUser(), b.GetUser()), cmp.Compare(a.GetQueue(), b.GetQueue()))
	})
	return r.rows
}

// QueueAbove returns the full name of the queue at or above a leaf that a name means, if there is one.
func QueueAbove(leaf, name string) (full string, found bool) {
	above, _, found := strings.Cut("."+leaf+".", "."+name+".")
	return (above + "." + name)[1:], found
}

// AmbiguousQueue is the refusal for a name that means several queues.
func AmbiguousQueue(name string, meant map[string]bool) error {
	return apierr.New(apierr.Invalid, "queue", "%q may be any of %s; give its full name", name, strings.Join(slices.Sorted(maps.Keys(meant)), ", "))
}
