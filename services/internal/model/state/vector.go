package state

import (
	"math"
	"slices"
)

// Vector is a size: MiB, millicores, then the declared resources. Integers keep sums exact.
type Vector [8]int64

// Places in a Vector.
const (
	Memory = iota
	VCores
	firstDeclared

	// MaxDeclared is how many resources a cluster can have besides memory and vcores.
	MaxDeclared = len(Vector{}) - firstDeclared
)

// Unbounded is above any real amount, and a few of it can still be added up.
const Unbounded = 1 << 60

// VectorOf reverses [Vector.Trimmed].
func VectorOf(amounts []int64) (v Vector) {
	copy(v[:], amounts)
	return v
}

// Trimmed returns the vector as events hold it.
func (v Vector) Trimmed() []int64 {
	n := len(v)
	for n > 0 && v[n-1] == 0 {
		n--
	}
	return slices.Clone(v[:n])
}

// Plus returns v + w.
func (v Vector) Plus(w Vector) Vector {
	for i := range v {
		v[i] += w[i]
	}
	return v
}

// Minus returns v - w.
func (v Vector) Minus(w Vector) Vector {
	for i := range v {
		v[i] -= w[i]
	}
	return v
}

// Times returns n copies of v. An amount too large to count stops at [Unbounded].
func (v Vector) Times(n int) Vector {
	for i := range v {
		if v[i] != 0 && int64(n) > Unbounded/v[i] {
			v[i] = Unbounded
		} else {
			v[i] *= int64(n)
		}
	}
	return v
}

// Copies returns how many times v, which is not zero, fits in room.
func (v Vector) Copies(room Vector) int {
	n := int64(math.MaxInt32)
	for i := range v {
		if v[i] > 0 {
			n = min(n, max(room[i], 0)/v[i])
		}
	}
	return int(n)
}

// Beyond returns by how much v is above room, in each resource where it is.
func (v Vector) Beyond(room Vector) Vector {
	for i := range v {
		v[i] = max(v[i]-room[i], 0)
	}
	return v
}

// Overlaps reports whether v and w both have some of one resource.
func (v Vector) Overlaps(w Vector) bool {
	for i := range v {
		if v[i] > 0 && w[i] > 0 {
			return true
		}
	}
	return false
}

// Lacking returns the first resource of which v is above room, or -1.
func (v Vector) Lacking(room Vector) int {
	for i := range v {
		if v[i] > room[i] {
			return i
		}
	}
	return -1
}

// IsZero reports whether every amount is 0.
func (v Vector) IsZero() bool { return v == Vector{} }

// Raise is [Vector.Max] in place.
func (v *Vector) Raise(w *Vector) {
	for i := range v {
		v[i] = max(v[i], w[i])
	}
}

func (v *Vector) add(w *Vector, sign int64) {
	for i := range v {
		v[i] += sign * w[i]
	}
}

// Min returns the smaller amount of each resource.
func (v Vector) Min(w Vector) Vector {
	for i := range v {
		v[i] = min(v[i], w[i])
	}
	return v
}

// Max returns the larger amount of each resource.
func (v Vector) Max(w Vector) Vector {
	for i := range v {
		v[i] = max(v[i], w[i])
	}
	return v
}

// Within reports whether no amount is above that of room.
func (v *Vector) Within(room *Vector) bool {
	for i := range v {
		if v[i] > room[i] {
			return false
		}
	}
	return true
}

// Share returns the dominant share: the largest fraction that v is of any resource of total.
func (v Vector) Share(total Vector) (share float64) {
	for i := range v {
		if v[i] > 0 && total[i] > 0 {
			share = max(share, float64(v[i])/float64(total[i]))
		}
	}
	return share
}
