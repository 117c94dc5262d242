package image

import (
	"cmp"
	"math"
	"path/filepath"
	"sort"
	"strings"
	"sync/atomic"

	"github.com/moby/moby/api/types/container"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/shared/resource"
)

// minMemory is Docker's own least limit. With less, a container cannot even be started.
const minMemory = 6 * resource.MiB

func withMinMemory(l confine.Limits) confine.Limits {
	if l.Memory > 0 {
		l.Memory = max(l.Memory, minMemory)
	}
	return l
}

// resources returns limits as the engine takes them.
func (e Engine) resources(l confine.Limits) container.Resources {
	r := container.Resources{Memory: l.Memory.Bytes(), MemorySwap: l.Memory.Bytes(), CPUShares: confine.Shares(l.Cores)}
	if e.CgroupsV2 {
		r.CPUShares = runtimeConversion().shares(confine.Weight(l.Cores))
	}
	if l.Processes > 0 {
		r.PidsLimit = new(int64(l.Processes))
	}
	return r
}

// Docker takes only the shares of cgroups v1, and for v2 its runtime turns those into a weight. runc did so by a line until
// 1.3.2, which makes 39 of the usual 1,024, and since then by a curve, which makes 100.
type conversion func(shares int64) (weight int64)

const minShares, maxShares = 2, 1 << 18

func line(shares int64) int64 { return 1 + (shares-minShares)*9999/(maxShares-minShares) }

func curve(shares int64) int64 {
	if shares <= minShares {
		return 1
	}
	l := math.Log2(float64(shares))
	return min(int64(math.Ceil(math.Pow(10, (l*l+125*l)/612-7.0/34))), 10_000)
}

// shares returns the fewest that give a weight.
func (c conversion) shares(weight int64) int64 {
	return minShares + int64(sort.Search(maxShares-minShares, func(n int) bool { return c(minShares+int64(n)) >= weight }))
}

// usesCurve is what the last container showed. Nothing in the API tells.
var usesCurve atomic.Bool

func runtimeConversion() conversion {
	if usesCurve.Load() {
		return curve
	}
	return line
}

// learnConversion takes note of the weight that the runtime made of some shares.
func learnConversion(shares, weight int64) {
	off := func(c conversion) float64 { return math.Abs(float64(c(shares) - weight)) }
	if off(curve) != off(line) {
		usesCurve.Store(off(curve) < off(line))
	}
}

// slice returns the folder of the systemd slice that a process in these cgroups lies in, or "". Only a rootless engine can use
// those that belong to a user's own systemd.
func (e Engine) slice(own cgroup.Places) (dir string) {
	place := cmp.Or(own.V1["name=systemd"], own.Unified)
	path := place.Mount
	for name := range strings.SplitSeq(strings.TrimPrefix(place.Dir, place.Mount+"/"), "/") {
		path = filepath.Join(path, name)
		if strings.HasSuffix(name, ".slice") {
			dir = path
		} else if !e.Rootless {
			break
		}
	}
	return dir
}
