package export

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// nodes is the nodes that take containers, in groups of like ones. Their names are not kept, since history
// does not say which hosts an ask named.
type nodes struct {
	groups     []*nodeGroup
	partitions map[ids.Node]string // of those that are gone too
	present    map[string]bool     // the partitions of groups
	shared     []string
	notes      notes
}

type nodeKind struct{ size, partition string }

type nodeGroup struct {
	nodeKind
	count int
	racks map[string]bool
}

func newNodes(all []client.Node, shared []string, notes notes) *nodes {
	n := &nodes{partitions: map[ids.Node]string{}, present: map[string]bool{}, shared: shared, notes: notes}
	byKind := map[nodeKind]*nodeGroup{}
	for _, node := range all {
		n.partitions[node.Name] = node.Partition
		if node.State != status.NodeRunning {
			notes["nodes left out, since they are "+string(node.State)]++
			continue
		}
		kind := nodeKind{amounts(node.Capacity), node.Partition}
		g := byKind[kind]
		if g == nil {
			g = &nodeGroup{nodeKind: kind, racks: map[string]bool{}}
			byKind[kind], n.groups = g, append(n.groups, g)
		}
		g.count, g.racks[node.Rack], n.present[node.Partition] = g.count+1, true, true
	}
	return n
}

// partitionFor returns the partition that a container on a node is taken to have asked for. One on a shared
// partition may have named none, and with none it can still run there.
func (n *nodes) partitionFor(node ids.Node) string {
	partition := n.partitions[node]
	switch {
	case partition == "" || slices.Contains(n.shared, partition):
		return ""
	case !n.present[partition]:
		n.notes["containers that name no partition, since theirs has no nodes now"]++
		return ""
	}
	return partition
}

func (n *nodes) write(w *bytes.Buffer) {
	w.WriteString("nodes:\n")
	for i, g := range n.groups {
		fmt.Fprintf(w, "  - {name: g%d-, count: %d, racks: %d, resources: {%s}%s}\n", i, g.count, len(g.racks), g.size, inPartition(g.partition))
	}
}
