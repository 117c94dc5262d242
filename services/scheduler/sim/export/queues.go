package export

import (
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/shared/resource"
)

// tree is the cluster's queues, and those that its history needs besides.
type tree struct {
	config *weftv1.QueueConfig
	byPath map[string]*weftv1.QueueSpec
	notes  notes
}

func newTree(config *weftv1.QueueConfig, notes notes) *tree {
	t := &tree{config, map[string]*weftv1.QueueSpec{}, notes}
	t.index("root", config.GetRoot())
	return t
}

func (t *tree) index(path string, q *weftv1.QueueSpec) {
	t.byPath[path] = q
	for _, child := range q.GetQueues() {
		t.index(path+"."+child.GetName(), child)
	}
}

// leafFor returns the leaf for an application that was in a queue. It puts one that has been removed back,
// unless that would make a parent of a leaf.
func (t *tree) leafFor(was string) string {
	path := was
	for t.byPath[path] == nil {
		path = path[:strings.LastIndexByte(path, '.')] // every path starts with root
	}
	q := t.byPath[path]
	if len(q.GetQueues()) > 0 && path != was {
		t.notes["queues that have been removed, and are put back with no limits of their own"]++
		for name := range strings.SplitSeq(was[len(path)+1:], ".") {
			child := &weftv1.QueueSpec{Name: name}
			q.Queues, path = append(q.Queues, child), path+"."+name
			q, t.byPath[path] = child, child
		}
	}
	for len(q.GetQueues()) > 0 {
		q = q.GetQueues()[0]
		path += "." + q.GetName()
	}
	if path != was {
		t.notes["applications whose queue can be a leaf no more, and which go to the first leaf beneath it or the leaf above"]++
	}
	return path
}

// document is a queue file without its lists, groups and placement rules. Every application names its queue
// and was let in, and the simulator does not know the groups that users' credentials give them.
type document struct {
	Preemption       string   `yaml:"preemption"`
	PreemptionGrace  string   `yaml:"preemption_grace,omitempty"`
	SharedPartitions []string `yaml:"shared_partitions,omitempty,flow"`
	Root             queue    `yaml:",inline"`
}

type queue struct {
	Name         string            `yaml:"name,omitempty"`
	Weight       float64           `yaml:"weight,omitempty"`
	Limits       limits            `yaml:",inline"`
	Policy       string            `yaml:"policy,omitempty"`
	Protected    bool              `yaml:"protected,omitempty"`
	MaxApps      int32             `yaml:"max_apps,omitempty"`
	MaxLifetime  string            `yaml:"max_lifetime,omitempty"`
	Task         any               `yaml:"task,omitempty,flow"`
	LocalityWait waits             `yaml:"locality_wait,omitempty,flow"`
	Partitions   map[string]limits `yaml:"partitions,omitempty"`
	Queues       []queue           `yaml:"queues,omitempty"`
}

type limits struct {
	Min     any `yaml:"min,omitempty,flow"`
	Max     any `yaml:"max,omitempty,flow"`
	UserMax any `yaml:"user_max,omitempty,flow"`
	Masters any `yaml:"masters,omitempty,flow"`
}

type waits struct {
	Node string `yaml:"node,omitempty"`
	Rack string `yaml:"rack,omitempty"`
}

func (t *tree) write(w io.Writer) error {
	d := document{strings.ToLower(t.config.GetPreemption().String()), millis(t.config.PreemptionGraceMs), t.config.GetSharedPartitions(), queueOf(t.config.GetRoot())}
	d.Root.Name = ""
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(d); err != nil {
		return err
	}
	return encoder.Close()
}

func queueOf(spec *weftv1.QueueSpec) queue {
	q := queue{
		Name: spec.GetName(), Weight: spec.GetWeight(), Limits: limitsOf(spec.GetLimits()), Protected: spec.GetProtected(),
		MaxApps: spec.GetMaxApps(), Task: sizeOf(spec.GetTask()), Partitions: map[string]limits{},
	}
	if policy := spec.GetPolicy(); policy != weftv1.QueueSpec_FAIR {
		q.Policy = strings.ToLower(policy.String())
	}
	if ms := spec.GetMaxLifetimeMs(); ms != 0 {
		q.MaxLifetime = millis(&ms)
	}
	if wait := spec.GetLocalityWait(); wait != nil {
		q.LocalityWait = waits{millis(wait.NodeMs), millis(wait.RackMs)}
	}
	for name, own := range spec.GetPartitions() {
		q.Partitions[name] = limitsOf(own)
	}
	for _, child := range spec.GetQueues() {
		q.Queues = append(q.Queues, queueOf(child))
	}
	return q
}

func limitsOf(l *weftv1.Limits) limits {
	return limits{limitOf(l.GetMin()), limitOf(l.GetMax()), limitOf(l.GetUserMax()), limitOf(l.GetMasters())}
}

func limitOf(l *weftv1.Limit) any {
	if share, ok := l.GetKind().(*weftv1.Limit_Percent); ok {
		return strconv.FormatFloat(share.Percent, 'f', -1, 64) + "%"
	}
	return sizeOf(l.GetResources())
}

// sizeOf returns nil for a size that names nothing.
func sizeOf(r *weftv1.Resources) any {
	size := map[string]any{}
	if r.GetMemoryMib() != 0 {
		size["memory"] = resource.Memory(r.GetMemoryMib()).String()
	}
	if r.GetVcores() != 0 {
		size["vcores"] = &yaml.Node{Kind: yaml.ScalarNode, Value: resource.FromProto(r).VCores.String()} // a float would get an exponent
	}
	for name, amount := range r.GetOthers() {
		size[name] = amount
	}
	if len(size) == 0 {
		return nil
	}
	return size
}

func millis(ms *int64) string {
	if ms == nil {
		return ""
	}
	return state.Millis(*ms).String()
}
