package scenario

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// The limits of a scenario.
const (
	MaxNodes = 500_000
	MaxApps  = 1_000_000
)

type document struct {
	Nodes []yamlfile.At[nodeGroup] `yaml:"nodes"`
	queuefile.Document
	Apps   []yamlfile.At[app]   `yaml:"apps"`
	Events []yamlfile.At[event] `yaml:"events"`
}

type nodeGroup struct {
	Name       string                      `yaml:"name"`
	Count      yamlfile.At[int]            `yaml:"count"`
	Racks      yamlfile.At[int]            `yaml:"racks"`
	Resources  yamlfile.At[queuefile.Size] `yaml:"resources"`
	Partition  string                      `yaml:"partition"`
	Attributes map[string]string           `yaml:"attributes"`
}

// reader turns a document into a scenario. It keeps the first fault, and goes on as far as is safe.
type reader struct {
	Scenario
	err   error
	nodes map[ids.Node]Node // those of events too
	apps  map[string][]int
}

// Load reads and checks a scenario file. Every error is a [*yamlfile.Error].
func Load(path string) (*Scenario, error) {
	var d document
	if err := yamlfile.Load(path, &d); err != nil {
		return nil, err
	}
	if len(d.Nodes)+len(d.Apps)+len(d.Events) == 0 {
		return nil, yamlfile.Errorf(path, 0, "the file has no nodes and no apps, so there is nothing to simulate")
	}
	r := reader{Scenario: Scenario{File: path}, nodes: map[ids.Node]Node{}, apps: map[string][]int{}}
	r.Queues, r.err = d.Config(path)
	r.Nodes = r.nodeGroups(d.Nodes)
	for _, a := range d.Apps {
		r.app(a.Line, &a.Value)
	}
	r.events(d.Events)
	if r.err != nil {
		return nil, r.err
	}
	return &r.Scenario, nil
}

func (r *reader) refuse(line int, format string, args ...any) {
	if r.err == nil {
		r.err = yamlfile.Errorf(r.File, line, format, args...)
	}
}

// checked keeps an error of package check, under the key that the file has for its field.
func (r *reader) checked(line int, err error, key func(field string) string) {
	if e, ok := errors.AsType[*apierr.Error](err); ok {
		r.refuse(line, "%s: %s", key(e.Field), e.Message)
	}
}

// number returns a whole number that is 1 if it is left out.
func (r *reader) number(key string, n yamlfile.At[int], low, high int) int {
	if n.Line == 0 {
		return 1
	}
	if n.Value < low || n.Value > high {
		r.refuse(n.Line, "%s: must be from %d to %d, not %d", key, low, high, n.Value)
		return low
	}
	return n.Value
}

func (r *reader) size(s yamlfile.At[queuefile.Size]) *weftv1.Resources {
	size, err := s.Value.Proto()
	if err != nil {
		r.refuse(s.Line, "resources: %w", err)
	}
	r.checked(s.Line, check.Resources(size), func(field string) string { return "resources." + field })
	return size
}

func (r *reader) nodeGroups(groups []yamlfile.At[nodeGroup]) (nodes []Node) {
	for _, group := range groups {
		g := group.Value
		count, racks := r.number("count", g.Count, 0, MaxNodes), r.number("racks", g.Racks, 1, MaxNodes)
		size := resource.FromProto(r.size(g.Resources))
		size.Memory, size.VCores = cmp.Or(size.Memory, resource.GiB), cmp.Or(size.VCores, resource.Core)
		node := Node{Line: group.Line, Capacity: size.Proto(), Partition: g.Partition, Attributes: g.Attributes}
		r.checked(group.Line, check.RegisterNode(node.Request(1)), func(field string) string { return field })
		if len(r.nodes)+count > MaxNodes {
			r.refuse(group.Line, "with these there are more than %d nodes, which is the limit", MaxNodes)
		}
		for i := 0; i < count && r.err == nil; i++ {
			node.Name, node.Rack = ids.Node(cmp.Or(g.Name, "n")+strconv.Itoa(i)), "r"+strconv.Itoa(i%racks)
			if other, ok := r.nodes[node.Name]; ok {
				r.refuse(group.Line, "line %d already has a node %.80q; give this group another name", other.Line, node.Name)
			}
			r.nodes[node.Name], nodes = node, append(nodes, node)
		}
	}
	return nodes
}

// Request returns a node's registration. Simulated machines never share a name, so one id does for all.
func (n Node) Request(incarnation uint64) *weftv1.RegisterNodeRequest {
	return &weftv1.RegisterNodeRequest{
		MachineId: uuid.Max.String(), Incarnation: incarnation,
		Rack: n.Rack, Capacity: n.Capacity, Partition: n.Partition, Attributes: n.Attributes,
	}
}
