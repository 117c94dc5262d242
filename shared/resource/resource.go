// Package resource owns sizes: their units, and how they print and parse.
package resource

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Size is the size of a container or a node, or a sum of sizes.
type Size struct {
	Memory Memory           `json:"memory_mib"`
	VCores Cores            `json:"vcores"`
	Others map[string]int64 `json:"others,omitempty"` // counted resources, such as gpu
}

func (s Size) String() string {
	parts := []string{s.Memory.String(), s.VCores.String() + " vcores"}
	if s.VCores == Core {
		parts[1] = "1 vcore"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Others)) {
		parts = append(parts, fmt.Sprintf("%d %s", s.Others[name], name))
	}
	return strings.Join(parts, ", ")
}

// Proto returns the size as it is sent.
func (s Size) Proto() *weftv1.Resources {
	return &weftv1.Resources{MemoryMib: int64(s.Memory), Vcores: s.VCores.Float(), Others: s.Others}
}

// FromProto reverses [Size.Proto].
func FromProto(r *weftv1.Resources) Size {
	return Size{Memory(r.GetMemoryMib()), Cores(math.Round(r.GetVcores() * float64(Core))), r.GetOthers()}
}

// GPU is the counted resource that nodes detect, and whose devices they give to containers.
const GPU = "gpu"
