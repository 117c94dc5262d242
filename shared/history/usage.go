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

	ByUser, ByQueue bool // a container counts for the queue in which it was granted

	User  ids.User
	Queue string  // and those beneath it; a full name, or a last part
	App   ids.App // it goes with none of the four fields before it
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
