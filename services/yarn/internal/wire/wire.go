// Package wire owns the conversions between Weft's ids and sizes and Hadoop's.
package wire

import (
	"cmp"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// App reads an application's id.
func App(id *hadooppb.AppID) ids.App {
	return ids.App{Cluster: id.GetCluster(), Number: id.GetNumber()}
}

// Attempt reads an attempt's id.
func Attempt(id *hadooppb.AttemptID) ids.Attempt {
	return ids.Attempt{App: App(id.GetApp()), Number: id.GetNumber()}
}

// Container reads a container's id.
func Container(id *hadooppb.ContainerID) ids.Container {
	return ids.Container{Attempt: Attempt(id.GetAttempt()), Number: ids.ContainerNumber(id.GetNumber())}
}

// AppID reverses [App].
func AppID(id ids.App) *hadooppb.AppID {
	return &hadooppb.AppID{Cluster: &id.Cluster, Number: &id.Number}
}

// AttemptID reverses [Attempt].
func AttemptID(id ids.Attempt) *hadooppb.AttemptID {
	return &hadooppb.AttemptID{App: AppID(id.App), Number: &id.Number}
}

// ContainerID reverses [Container].
func ContainerID(id ids.Container) *hadooppb.ContainerID {
	return &hadooppb.ContainerID{Attempt: AttemptID(id.Attempt), Number: new(int64(id.Number))}
}

// Address returns a node's host:port.
func Address(id *hadooppb.NodeID) string {
	return net.JoinHostPort(id.GetHost(), strconv.Itoa(int(id.GetPort())))
}

// Hadoop's names for kinds of resource.
const (
	Memory = "memory-mb"
	VCores = "vcores"
	gpu    = "yarn.io/gpu"
)

// Size reads a size. Counted resources keep their names, but for GPUs.
func Size(r *hadooppb.Resource) resource.Size {
	size := resource.Size{Memory: resource.Memory(r.GetMemoryMib()), VCores: resource.Cores(r.GetVcores()) * resource.Core}
	for _, amount := range r.GetAmounts() {
		kind := amount.GetKind()
		if kind == Memory || kind == VCores || amount.GetValue() == 0 {
			continue
		}
		if kind == gpu {
			kind = resource.GPU
		}
		if size.Others == nil {
			size.Others = map[string]int64{}
		}
		size.Others[kind] = count(amount)
	}
	return size
}

// Resource reverses [Size]. Hadoop has no parts of a vcore, so they are rounded up.
func Resource(r *weftv1.Resources) *hadooppb.Resource {
	out := &hadooppb.Resource{MemoryMib: new(r.GetMemoryMib()), Vcores: new(int32(min(math.Ceil(r.GetVcores()), math.MaxInt32)))}
	for _, kind := range slices.Sorted(maps.Keys(r.GetOthers())) {
		name := cmp.Or(map[string]string{resource.GPU: gpu}[kind], kind)
		out.Amounts = append(out.Amounts, &hadooppb.Resource_Amount{Kind: &name, Value: new(r.GetOthers()[kind]), Units: new("")})
	}
	return out
}

// Priority wraps a number.
func Priority(n int32) *hadooppb.Priority { return &hadooppb.Priority{Value: &n} }

// Execution returns a container's execution type.
func Execution(opportunistic bool) *hadooppb.ExecutionType {
	if opportunistic {
		return hadooppb.ExecutionType_OPPORTUNISTIC.Enum()
	}
	return hadooppb.ExecutionType_GUARANTEED.Enum()
}

// Millis returns Unix milliseconds, and 0 for no time.
func Millis(t *timestamppb.Timestamp) *int64 { return new(t.AsTime().UnixMilli()) }
