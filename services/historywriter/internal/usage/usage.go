// Package usage has what the index and the ledger share, so that they answer alike: whose a sum is, what it measures,
// and how sums become the rows of a reply.
package usage

import (
	"math"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Key says whose a sum is.
type Key struct{ User, Group, Queue string }

// For leaves out the parts that a request does not divide its rows by.
func (k Key) For(r *weftv1.HistoryUsageRequest) (kept Key) {
	if r.GetByUser() {
		kept.User = k.User
	}
	if r.GetByGroup() {
		kept.Group = k.Group
	}
	if r.GetByQueue() {
		kept.Queue = k.Queue
	}
	return kept
}

// Bytes is about the most that a sum with this key takes, in a reply or in a snapshot.
func (k Key) Bytes() int { return 120 + len(k.User) + len(k.Group) + len(k.Queue) }

// The places in [Held].
const (
	Containers = iota
	MiB
	Millicores
	GPUs
)

// The places in [Used].
const (
	CPU = iota
	MeasuredMillicores
	PeakMiB
	MeasuredMiB
)

// Amounts are four amounts, each times milliseconds.
type Amounts [4]float64

// Add adds others, n times.
func (a *Amounts) Add(others Amounts, n float64) {
	for i, other := range others {
		a[i] += n * other
	}
}

// Held is what containers held.
type Held = Amounts

// Used is what they used, each amount beside what was held while it was measured.
type Used = Amounts

// Sums is all that is counted for one key in one period.
type Sums struct {
	Held Held
	Used Used
}

// Measurement is what is known of a container at its end.
type Measurement struct {
	PeakBytes, CPUMillis, HeldMillis int64
	MiBSeconds, VCoreSeconds         float64
}

// Used returns whole numbers, so that to take them from a sum undoes adding them. A container whose node never said
// gives nothing, or it would pass for one that wasted all that it had.
func (m Measurement) Used() (u Used) {
	if m.PeakBytes > 0 || m.CPUMillis > 0 {
		u[CPU], u[MeasuredMillicores] = 1e3*float64(m.CPUMillis), math.Round(1e6*m.VCoreSeconds)
	}
	if m.PeakBytes > 0 && m.HeldMillis > 0 {
		u[PeakMiB], u[MeasuredMiB] = math.Round(float64(m.PeakBytes)/(1<<20)*float64(m.HeldMillis)), math.Round(1e3*m.MiBSeconds)
	}
	return u
}
