package history

import (
	"time"

	"github.com/weftrm/weft/shared/ids"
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
	Partial      bool           // a User or Queue that is not the whole name of exactly one matches every name that contains it

	Order   Order
	Reverse bool
	Limit   int32  // up to 1,000; 50 by default
	Page    string // the NextPage of the list before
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
	SoFar       *SoFar                 `json:"so_far,omitempty"` // in a list, for an application that is live
}

// SoFar is what the records of a live application do not say yet.
type SoFar struct {
	Queue        string  `json:"queue"`         // the one that it is in now
	VCoreSeconds float64 `json:"vcore_seconds"` // including those of containers that still run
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
