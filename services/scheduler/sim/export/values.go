package export

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/resource"
)

// seconds writes a duration to the millisecond, as history has it. One below 0, from clocks that differ, is 0.
func seconds(d time.Duration) string {
	return strconv.FormatFloat(float64(max(d, 0).Milliseconds())/1000, 'f', -1, 64) + "s"
}

// amounts returns the keys and values of a size, without its braces.
func amounts(s resource.Size) string {
	var parts []string
	if s.Memory != 0 {
		parts = append(parts, fmt.Sprintf("memory: %dM", s.Memory))
	}
	if s.VCores != 0 {
		parts = append(parts, "vcores: "+s.VCores.String())
	}
	for _, name := range slices.Sorted(maps.Keys(s.Others)) {
		parts = append(parts, fmt.Sprintf("%q: %d", name, s.Others[name]))
	}
	return strings.Join(parts, ", ")
}

func inPartition(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf(", partition: %q", name)
}
