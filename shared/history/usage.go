package history

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/internal/rpc"
)

// UsageQuery says what to sum. Its zero value gives one sum, of everything.
type UsageQuery struct {
	// Edges are the times at which periods begin and end, rising, and at most 2,001. Each is rounded down to
	// 10 s or, with App, to 1 s.
	Edges []time.Time

	ByUser, ByQueue bool // a container counts for the queue in which it was granted

	User  ids.User
	Queue string  // and those beneath it; a full name, or a last part
	App   ids.App // it goes with none of the four fields before it
}

// Proto returns the query as it is sent.
func (q UsageQuery) Proto() *weftv1.UsageRequest {
	r := &weftv1.UsageRequest{ByUser: q.ByUser, ByQueue: q.ByQueue, User: string(q.User), Queue: q.Queue}
	if q.App != (ids.App{}) {
		r.ApplicationId = q.App.String()
	}
	for _, edge := range q.Edges {
		r.Edges = append(r.Edges, timestamppb.New(edge))
	}
	return r
}

// Usage is what containers held in one period. To divide it by the period's seconds gives the average use.
type Usage struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`    // at the latest, now
	User  ids.User  `json:"user"`  // "" unless it was asked for, and for containers whose start retention has taken
	Queue string    `json:"queue"` // likewise

	ContainerSeconds float64 `json:"container_seconds"`
	MemoryMiBSeconds float64 `json:"memory_mib_seconds"`
	VCoreSeconds     float64 `json:"vcore_seconds"`
	GPUSeconds       float64 `json:"gpu_seconds"`
}

// UsageFromProto reads sums as they are sent: by time, user and queue, with none for a period in which nothing was held.
func UsageFromProto(p *weftv1.UsageReply) []Usage {
	sums := []Usage{}
	for _, r := range p.GetRows() {
		sums = append(sums, Usage{
			From: rpc.Time(r.GetFrom()), To: rpc.Time(r.GetTo()), User: ids.User(r.GetUser()), Queue: r.GetQueue(),
			ContainerSeconds: r.GetContainerSeconds(), MemoryMiBSeconds: r.GetMemoryMibSeconds(), VCoreSeconds: r.GetVcoreSeconds(), GPUSeconds: r.GetGpuSeconds(),
		})
	}
	return sums
}
