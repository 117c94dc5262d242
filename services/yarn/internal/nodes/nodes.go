// Package nodes owns how the cluster's nodes look to Hadoop, which knows a node by the address of its listener.
package nodes

import (
	"cmp"
	"context"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/relay"
	"github.com/weftrm/weft/shared/resource"
)

// maxAge is how long one list of the nodes serves every caller.
const maxAge = 5 * time.Second

// Directory keeps a recent [View]. The zero value is ready.
type Directory struct {
	mu   sync.Mutex
	view *View
}

// View is the nodes at one time. It never changes.
type View struct {
	All     []*weftv1.Node
	Largest *weftv1.Resources // each resource's largest capacity, lost nodes included
	Running int

	at     time.Time
	byName map[string]*weftv1.Node
	onHost map[string][]string
	racks  map[string]bool
}

// View asks the cluster again if the last view is old, or has no listener for one of the named nodes.
func (d *Directory) View(ctx context.Context, user *rpc.Conn, named ...string) (*View, error) {
	asked := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if v := d.view; v != nil && (v.at.After(asked) || asked.Sub(v.at) < maxAge && !slices.ContainsFunc(named, v.lacks)) {
		return v, nil
	}
	v, err := Read(ctx, user)
	if err == nil {
		d.view = v
	}
	return v, err
}

// Read returns the nodes as they are now.
func Read(ctx context.Context, user *rpc.Conn) (*View, error) {
	v := &View{
		at: time.Now(), Largest: &weftv1.Resources{Others: map[string]int64{}},
		byName: map[string]*weftv1.Node{}, onHost: map[string][]string{}, racks: map[string]bool{},
	}
	for reply := (&weftv1.ListNodesReply{More: true}); reply.GetMore(); {
		if err := user.Call(ctx, "node-list", &weftv1.ListNodesRequest{Page: reply.GetNextPage()}, reply); err != nil {
			return nil, err
		}
		for _, node := range reply.GetNodes() {
			v.add(node)
		}
	}
	if len(v.All) == 0 { // then work waits for nodes, whatever its size
		v.Largest.MemoryMib, v.Largest.Vcores = math.MaxInt32, math.MaxInt32
	}
	return v, nil
}

func (v *View) add(node *weftv1.Node) {
	v.All, v.byName[node.GetName()], v.racks[node.GetRack()] = append(v.All, node), node, true
	host := strings.ToLower(v.ID(node.GetName()).GetHost())
	v.onHost[host] = append(v.onHost[host], node.GetName())
	if node.GetState() == weftv1.NodeState_RUNNING {
		v.Running++
	}
	size, most := node.GetCapacity(), v.Largest
	most.MemoryMib, most.Vcores = max(most.GetMemoryMib(), size.GetMemoryMib()), max(most.GetVcores(), math.Floor(size.GetVcores()))
	for kind, n := range size.GetOthers() {
		most.Others[kind] = max(most.GetOthers()[kind], n)
	}
}

func (v *View) lacks(name string) bool { return v.ID(name).GetPort() == 0 }

// ID has port 0 for a node with no listener.
func (v *View) ID(name string) *hadooppb.NodeID {
	node := v.byName[name]
	host, digits, _ := net.SplitHostPort(node.GetAttributes()[relay.Attribute])
	port, _ := strconv.ParseUint(digits, 10, 16)
	return &hadooppb.NodeID{Host: new(cmp.Or(host, node.GetHost(), name)), Port: new(int32(port))}
}

// NodesOn returns the names of a host's nodes. A host that has none is taken for the name of a node.
func (v *View) NodesOn(host string) []string {
	if names := v.onHost[strings.ToLower(host)]; names != nil {
		return names
	}
	return []string{host}
}

// Rack returns Weft's name for a rack. Hadoop's begin with a slash, and Weft's need not.
func (v *View) Rack(name string) string {
	if v.racks[name] || name == "/" {
		return name
	}
	return strings.TrimPrefix(name, "/")
}

// Report describes a node.
func (v *View) Report(name string) *hadooppb.NodeReport {
	node, id := v.byName[name], v.ID(name)
	report := &hadooppb.NodeReport{
		Id: id, HttpAddress: new(wire.Address(id)), Rack: new("/" + strings.TrimPrefix(node.GetRack(), "/")),
		Used: wire.Resource(node.GetUsed()), Capacity: wire.Resource(node.GetCapacity()), Containers: new(node.GetContainers()),
		State: states(node.GetState()), Health: new(node.GetReason()), HealthAt: new(v.at.UnixMilli()),
	}
	if node.GetPartition() != "" {
		report.Labels = []string{node.GetPartition()}
	}
	return report
}

// states puts before a state that Hadoop 2.7 lacks the nearest that it has. Its masters crash on a node that has none.
func states(state weftv1.NodeState_Value) []int32 {
	switch state {
	case weftv1.NodeState_DECOMMISSIONING:
		return []int32{int32(weftv1.NodeState_RUNNING), int32(state)}
	case weftv1.NodeState_SHUTDOWN:
		return []int32{int32(weftv1.NodeState_DECOMMISSIONED), int32(state)}
	default:
		return []int32{int32(state)}
	}
}

// Changed describes a node to a master that has a container or a folder there.
func (v *View) Changed(change *weftv1.NodeChange) *hadooppb.NodeReport {
	report := v.Report(change.GetNode())
	report.State, report.Health, report.Capacity = states(change.GetState()), new(change.GetReason()), wire.Resource(change.GetCapacity())
	switch change.GetState() {
	case weftv1.NodeState_RUNNING:
		report.Update = hadooppb.NodeReport_USABLE.Enum()
	case weftv1.NodeState_DECOMMISSIONING:
		report.Update = hadooppb.NodeReport_DECOMMISSIONING.Enum()
	default:
		report.Update = hadooppb.NodeReport_UNUSABLE.Enum()
	}
	if change.GraceMs != nil {
		report.DecommissioningSeconds = new(uint32(change.GetGraceMs() / 1000))
	}
	return report
}

// Fits refuses a size that no node could hold, since Hadoop has no word for an ask that waits for a larger one.
func (v *View) Fits(r *hadooppb.Resource) error {
	if size, most := wire.Size(r), resource.FromProto(v.Largest); size.Memory > most.Memory || size.VCores > most.VCores {
		return ipc.Throw(ipc.BadResources, "a container of %s is larger than any node; the most is %s", size, most)
	}
	return nil
}
