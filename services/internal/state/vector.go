package state

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/resource"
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

// Resources names the declared resources, in the order of their places in a Vector.
type Resources []string

// Len returns how many places of a Vector are in use.
func (r Resources) Len() int { return firstDeclared + len(r) }

// Name returns the name of a place in a Vector.
func (r Resources) Name(place int) string {
	if place < firstDeclared {
		return [...]string{Memory: "memory", VCores: "vcores"}[place]
	}
	return r[place-firstDeclared]
}

// Amount prints one amount of a vector.
func (Resources) Amount(v Vector, place int) string {
	switch place {
	case Memory:
		return resource.Memory(v[place]).String()
	case VCores:
		return resource.Cores(v[place]).String()
	}
	return strconv.FormatInt(v[place], 10)
}

// Quantity prints one amount of a vector so that it shows which resource it is of.
func (r Resources) Quantity(v Vector, place int) string {
	if place == Memory {
		return r.Amount(v, place)
	}
	return r.Amount(v, place) + " " + r.Name(place)
}

// Vector converts a size. It also returns, in order, the resources in it that are not declared.
func (r Resources) Vector(size resource.Size) (v Vector, undeclared []string) {
	return r.Overlay(v, size)
}

// Overlay is [Resources.Vector], with the amounts of v for the resources that size leaves out.
func (r Resources) Overlay(v Vector, size resource.Size) (_ Vector, undeclared []string) {
	v[Memory], v[VCores] = cmp.Or(int64(size.Memory), v[Memory]), cmp.Or(int64(size.VCores), v[VCores])
	for name, amount := range size.Others {
		if i := slices.Index(r, name); i >= 0 {
			v[firstDeclared+i] = amount
		} else if amount != 0 {
			undeclared = append(undeclared, name)
		}
	}
	slices.Sort(undeclared)
	return v, undeclared
}

// Size reverses [Resources.Vector].
func (r Resources) Size(v Vector) resource.Size {
	size := resource.Size{Memory: resource.Memory(v[Memory]), VCores: resource.Cores(v[VCores])}
	for i, name := range r {
		if amount := v[firstDeclared+i]; amount != 0 {
			if size.Others == nil {
				size.Others = map[string]int64{}
			}
			size.Others[name] = amount
		}
	}
	return size
}

// Proto returns a vector as the APIs send it.
func (r Resources) Proto(v Vector) *weftv1.Resources { return r.Size(v).Proto() }
