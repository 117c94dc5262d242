package history

import (
	"time"

	"github.com/weftrm/weft/shared/ids"
)

// UsageQuery says what to sum. Its zero value gives one sum, of everything.
type UsageQuery struct {
	// Edges are the times at which periods begin and end, rising, and at most 2,001. Each is rounded down to
	// 10 s or, with App, to 1 s.
	Edges []time.Time

	ByUser, ByQueue bool // a container counts for its application's queue at the time

	User  ids.User
	Queue string  // and those beneath it; a full name, or a last part
	App   ids.App // it goes with no field but Edges, and gives only what was held

	ByGroup bool   // a container counts once, for all the groups of its user together
	Group   string // only users who were in it, alone or among others
}

// Usage is what containers held in one period. To divide it by the period's seconds gives the average use.
type Usage struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`    // at the latest, now
	User  ids.User  `json:"user"`  // "" unless it was asked for, and for containers whose start retention has taken
	Queue string    `json:"queue"` // likewise

	ContainerSeconds float64 `json:"container_seconds"` // for one application, with any time without a scheduler
	MemoryMiBSeconds float64 `json:"memory_mib_seconds"`
	VCoreSeconds     float64 `json:"vcore_seconds"`
	GPUSeconds       float64 `json:"gpu_seconds"`

	// Group is the user's groups at the submission, sorted and joined by commas. It is "" unless it was asked for.
	Group string `json:"group"`

	// What the containers that ended in the period had used, each beside what the same containers had held in their whole
	// lives. Those whose node never said are in neither. A peak counts for all the time that its container was held.
	CPUSeconds               float64 `json:"cpu_seconds"`
	MeasuredVCoreSeconds     float64 `json:"measured_vcore_seconds"`
	PeakMemoryMiBSeconds     float64 `json:"peak_memory_mib_seconds"`
	MeasuredMemoryMiBSeconds float64 `json:"measured_memory_mib_seconds"`
}

// Months is usage from the monthly totals, which outlast the records.
type Months struct {
	Usage []Usage   `json:"usage"`          // each within one month of UTC
	Since time.Time `json:"since,omitzero"` // the totals have nothing before it; zero if they go back to the cluster's start
}
