package queuefile

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/resource"
)

// written is a [Document] as it is printed: without lines, and without what is left at its default.
type written struct {
	Preemption       string              `yaml:"preemption"`
	PreemptionGrace  string              `yaml:"preemption_grace,omitempty"`
	SharedPartitions []string            `yaml:"shared_partitions,omitempty,flow"`
	Groups           map[string][]string `yaml:"groups,omitempty,flow"`
	Placement        []rule              `yaml:"placement,omitempty"`
	Root             writtenQueue        `yaml:",inline"`
}

type writtenQueue struct {
	Name           string                   `yaml:"name,omitempty"`
	Weight         float64                  `yaml:"weight,omitempty"`
	Limits         writtenLimits            `yaml:",inline"`
	Policy         string                   `yaml:"policy,omitempty"`
	HalfLife       string                   `yaml:"half_life,omitempty"`
	MaxPriority    *int32                   `yaml:"max_priority,omitempty"`
	Protected      bool                     `yaml:"protected,omitempty"`
	MaxApps        int32                    `yaml:"max_apps,omitempty"`
	MaxLifetime    string                   `yaml:"max_lifetime,omitempty"`
	DefaultTimeout string                   `yaml:"default_timeout,omitempty"`
	MaxTimeout     string                   `yaml:"max_timeout,omitempty"`
	Task           any                      `yaml:"task,omitempty"`
	LocalityWait   writtenWaits             `yaml:"locality_wait,omitempty,flow"`
	Submit         *[]string                `yaml:"submit,omitempty,flow"`
	Admin          *[]string                `yaml:"admin,omitempty,flow"`
	Partitions     map[string]writtenLimits `yaml:"partitions,omitempty"`
	Queues         []writtenQueue           `yaml:"queues,omitempty"`
}

type writtenLimits struct {
	Min     any `yaml:"min,omitempty"`
	Max     any `yaml:"max,omitempty"`
	UserMax any `yaml:"user_max,omitempty"`
	Masters any `yaml:"masters,omitempty"`
}

type writtenWaits struct {
	Node string `yaml:"node,omitempty"`
	Rack string `yaml:"rack,omitempty"`
}

// Write prints the queue file that [Load] reads as this configuration.
func Write(w io.Writer, c *weftv1.QueueConfig) error {
	d := written{
		Preemption: strings.ToLower(c.GetPreemption().String()), PreemptionGrace: durationOf(c.PreemptionGraceMs),
		SharedPartitions: c.GetSharedPartitions(), Groups: map[string][]string{}, Root: queueOf(c.GetRoot()),
	}
	for name, group := range c.GetGroups() {
		d.Groups[name] = group.GetUsers()
	}
	for _, r := range c.GetPlacement() {
		group := r.GetGroup()
		if strings.HasPrefix(group, "@") { // reading takes one off
			group = "@" + group
		}
		d.Placement = append(d.Placement, rule{r.GetUser(), group, r.GetQueue()})
	}
	d.Root.Name = ""
	var root yaml.Node
	if err := root.Encode(d); err != nil {
		return err
	}
	quoteCurly(&root)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(&root); err != nil {
		return err
	}
	return encoder.Close()
}

func quoteCurly(node *yaml.Node) {
	if yamlfile.CurlyQuoted(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteCurly(child)
	}
}

func queueOf(spec *weftv1.QueueSpec) writtenQueue {
	q := writtenQueue{
		Name: spec.GetName(), Weight: spec.GetWeight(), Limits: limitsOf(spec.GetLimits()), Protected: spec.GetProtected(),
		MaxApps: spec.GetMaxApps(), Task: sizeOf(spec.GetTask()), Partitions: map[string]writtenLimits{},
		Submit: listOf(spec.GetSubmit()), Admin: listOf(spec.GetAdmin()), MaxPriority: spec.MaxPriority,
	}
	if policy := spec.GetPolicy(); policy != weftv1.QueueSpec_FAIR {
		q.Policy = strings.ToLower(policy.String())
	}
	if ms := spec.GetMaxLifetimeMs(); ms != 0 {
		q.MaxLifetime = durationOf(&ms)
	}
	if ms := spec.GetDefaultTimeoutMs(); ms != 0 {
		q.DefaultTimeout = durationOf(&ms)
	}
	if ms := spec.GetMaxTimeoutMs(); ms != 0 {
		q.MaxTimeout = durationOf(&ms)
	}
	if ms := spec.GetHalfLifeMs(); ms != 0 {
		q.HalfLife = durationOf(&ms)
	}
	if wait := spec.GetLocalityWait(); wait != nil {
		q.LocalityWait = writtenWaits{durationOf(wait.NodeMs), durationOf(wait.RackMs)}
	}
	for name, own := range spec.GetPartitions() {
		q.Partitions[name] = limitsOf(own)
	}
	for _, child := range spec.GetQueues() {
		q.Queues = append(q.Queues, queueOf(child))
	}
	return q
}

// listOf tells a list that is left out from one that lets nobody in.
func listOf(a *weftv1.Access) *[]string {
	if a == nil {
		return nil
	}
	names := slices.Clone(a.GetUsers())
	for _, group := range a.GetGroups() {
		names = append(names, "@"+group)
	}
	return &names
}

func limitsOf(l *weftv1.Limits) writtenLimits {
	return writtenLimits{limitOf(l.GetMin()), limitOf(l.GetMax()), limitOf(l.GetUserMax()), limitOf(l.GetMasters())}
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
	node := new(yaml.Node)
	if err := node.Encode(size); err != nil {
		return size // the encoder then reports it
	}
	node.Style = yaml.FlowStyle // as a tag, on a limit that is a percentage, it would spill over to the next queue
	return node
}

func durationOf(ms *int64) string {
	if ms == nil {
		return ""
	}
	return (time.Duration(*ms) * time.Millisecond).String()
}
