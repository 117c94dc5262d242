package state

import (
	"cmp"
	"slices"
	"strconv"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/resource"
)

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
