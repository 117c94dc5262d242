package history

import (
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/internal/rpc"
	"github.com/weftrm/weft/shared/status"
)

// Order is a way to sort applications. The zero value is [Newest].
type Order string

// The orders. Those by an amount have the greatest first.
const (
	Newest         Order = "newest"
	ByName         Order = "name"
	ByUser         Order = "user"
	ByQueue        Order = "queue"
	ByDuration     Order = "duration" // one that has not ended counts as the longest
	ByContainers   Order = "containers"
	ByVCoreSeconds Order = "vcore_seconds"
)

// Filter chooses the applications that pass every field that is set.
type Filter struct {
	User         ids.User
	Queue        string // its last queue or one above it, by its full name or its last part
	Name         string // a part of its name, in any case
	Tag          string
	Statuses     []status.Final // any of these; [status.Undefined] is one that has not ended
	Since, Until time.Time      // it started at Since or later, and before Until

	Order   Order
	Reverse bool
	Limit   int32  // up to 1,000; 50 by default
	Page    string // the NextPage of the list before
}

// Proto returns the filter as it is sent.
func (f Filter) Proto() (*weftv1.ListHistoryRequest, error) {
	order, known := weftv1.ListHistoryRequest_Order_value[strings.ToUpper(string(f.Order))]
	if !known && f.Order != "" {
		return nil, apierr.New(apierr.Invalid, "order", "must be newest, name, user, queue, duration, containers or vcore_seconds, not %.80q", f.Order)
	}
	r := &weftv1.ListHistoryRequest{
		User: string(f.User), Queue: f.Queue, Name: f.Name, Tag: f.Tag, Since: rpc.Timestamp(f.Since), Until: rpc.Timestamp(f.Until),
		Order: weftv1.ListHistoryRequest_Order(order), Reverse: f.Reverse, Limit: f.Limit, Page: f.Page,
	}
	for _, s := range f.Statuses {
		value, known := weftv1.FinalStatus_Value_value[strings.ToUpper(string(s))]
		if !known {
			return nil, apierr.New(apierr.Invalid, "status", "must be UNDEFINED, SUCCEEDED, FAILED, KILLED or ENDED, not %.80q", s)
		}
		r.Statuses = append(r.Statuses, weftv1.FinalStatus_Value(value))
	}
	return r, nil
}

// List is a page of applications.
type List struct {
	Applications []Summary `json:"applications"`
	NextPage     string    `json:"next_page"` // "" on the last
}

// Summary is an application's records, and the sums of its containers'.
type Summary struct {
	Application ApplicationHistoryData `json:"application"`
	Totals      Totals                 `json:"totals"`
}

// Totals are sums over the containers of an application that history has.
type Totals struct {
	Containers int64 `json:"containers"` // masters included
	Running    int64 `json:"running"`
	Failed     int64 `json:"failed"` // see [status.Exit.Failed]

	// Of those that have ended.
	MemoryMiBSeconds float64 `json:"memory_mib_seconds"`
	VCoreSeconds     float64 `json:"vcore_seconds"`
	CPUMillis        int64   `json:"cpu_ms"`

	// Of those whose ask named a place.
	NodeLocal int64 `json:"node_local"`
	RackLocal int64 `json:"rack_local"`
	OffRack   int64 `json:"off_rack"`

	// Of those whose peak is known, masters left out: the sums of their sizes and of their peaks, and how
	// many used up to a tenth of their size, up to two tenths, and so on.
	AskedMemoryMiB int64     `json:"asked_memory_mib"`
	PeakMemoryMiB  int64     `json:"peak_memory_mib"`
	MemoryTenths   [10]int64 `json:"memory_tenths"`
}

// ListFromProto reads a list as it is sent.
func ListFromProto(p *weftv1.ListHistoryReply) (List, error) {
	applications, err := each(p.GetApplications(), summaryFromProto)
	return List{applications, p.GetNextPage()}, err
}

func summaryFromProto(p *weftv1.HistorySummary) (s Summary, err error) {
	t := p.GetTotals()
	s.Totals = Totals{
		Containers: t.GetContainers(), Running: t.GetRunning(), Failed: t.GetFailed(),
		MemoryMiBSeconds: t.GetMemoryMibSeconds(), VCoreSeconds: t.GetVcoreSeconds(), CPUMillis: t.GetCpuMs(),
		NodeLocal: t.GetNodeLocal(), RackLocal: t.GetRackLocal(), OffRack: t.GetOffRack(),
		AskedMemoryMiB: t.GetAskedMemoryMib(), PeakMemoryMiB: t.GetPeakMemoryMib(),
	}
	copy(s.Totals.MemoryTenths[:], t.GetMemoryTenths())
	s.Application, err = merge(p.GetApplication().GetStart(), applicationStart, p.GetApplication().GetFinish(), applicationFinish, NewApplicationHistoryData)
	if err == nil {
		s.Application.ID, err = ids.ParseApp(p.GetId())
	}
	return s, err
}

// merge reads two records, of which either may be nil.
func merge[PS, PF, S, F, D any](start *PS, readStart func(*PS) (*S, error), finish *PF, readFinish func(*PF) (*F, error), join func(*S, *F) D) (d D, err error) {
	var s *S
	var f *F
	if start != nil {
		s, err = readStart(start)
	}
	if finish != nil && err == nil {
		f, err = readFinish(finish)
	}
	return join(s, f), err
}

func each[P, T any](sent []P, read func(P) (T, error)) (list []T, err error) {
	list = make([]T, len(sent))
	for i, p := range sent {
		if list[i], err = read(p); err != nil {
			return nil, apierr.New(apierr.Internal, "", "the cluster's reply cannot be read: %v", err)
		}
	}
	return list, nil
}
