package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/shared/apierr"
)

// converter makes a configuration, and remembers where in the file each of its fields came from.
type converter struct {
	file    string
	sources map[string]source // by the path of the field
	within  string            // the full name of the queue that is being made; "" for the root
	err     error             // the first fault
}

type source struct {
	key  string
	line int
}

// given notes where a field came from, and reports whether the file has it.
func (c *converter) given(field, key string, line int) bool {
	if line != 0 {
		c.sources[field] = source{key, line}
	}
	return line != 0
}

func (c *converter) refuse(line int, format string, args ...any) {
	if c.err != nil {
		return
	}
	cause := fmt.Errorf(format, args...)
	if c.within != "" {
		cause = fmt.Errorf("in queue %.200q: %w", c.within, cause)
	}
	c.err = &yamlfile.Error{File: c.file, Line: line, Err: cause}
}

// locate words an error about a field as one about the nearest key that the file has.
func (c *converter) locate(err error) error {
	if e, ok := errors.AsType[*apierr.Error](err); ok {
		for field := e.Field; field != ""; field = field[:max(strings.LastIndexAny(field, ".["), 0)] {
			if from, ok := c.sources[field]; ok {
				return yamlfile.Errorf(c.file, from.line, "%s: %s", from.key, e.Message)
			}
		}
	}
	return &yamlfile.Error{File: c.file, Err: err}
}

func (c *converter) document(d *Document) *weftv1.QueueConfig {
	config := &weftv1.QueueConfig{
		Root: c.branch("root", &d.branch, bounds{}), Preemption: weftv1.QueueConfig_Preemption(d.Preemption),
		SharedPartitions: d.SharedPartitions.Value, Groups: map[string]*weftv1.Group{},
	}
	if !d.HasQueues() {
		config.Root.Queues = []*weftv1.QueueSpec{{Name: "default"}}
	}
	c.given("shared_partitions", "shared_partitions", d.SharedPartitions.Line)
	if c.given("preemption_grace_ms", "preemption_grace, in milliseconds", d.PreemptionGrace.Line) {
		config.PreemptionGraceMs = new(Millis(d.PreemptionGrace.Value))
	}
	for name, users := range d.Groups {
		config.Groups[name] = &weftv1.Group{Users: users}
	}
	for i, r := range d.Placement {
		c.given(fmt.Sprintf("placement[%d]", i), "placement", r.Line)
		config.Placement = append(config.Placement, &weftv1.PlacementRule{
			User: r.Value.User, Group: strings.TrimPrefix(r.Value.Group, "@"), Queue: r.Value.Queue,
		})
	}
	return config
}

func (c *converter) queue(field string, q *queue) *weftv1.QueueSpec {
	if parent := c.within; q.Name.Value != "" {
		c.within = cmp.Or(parent, "root") + "." + q.Name.Value
		defer func() { c.within = parent }()
	}
	spec := c.branch(field, &q.branch, q.bounds)
	spec.Name, spec.Weight = q.Name.Value, q.Weight.Value
	spec.Policy, spec.Protected = weftv1.QueueSpec_Policy(q.Policy.Value), q.Protected
	c.given(field+".policy", "policy", q.Policy.Line)
	if !c.given(field+".name", "name", q.Name.Line) {
		c.refuse(c.sources[field].line, "this queue has no name")
	}
	if c.given(field+".weight", "weight", q.Weight.Line) && q.Weight.Value <= 0 {
		c.refuse(q.Weight.Line, "weight: must be above 0, not %g; for a queue that gets only what others leave, use a small one, such as 0.001", q.Weight.Value)
	}
	return spec
}

// timeout refuses 0, which could be read as no limit, as the parent's, or as no time at all.
func (c *converter) timeout(field, key string, t yamlfile.At[time.Duration]) int64 {
	if c.given(field+"."+key+"_ms", key, t.Line) && t.Value <= 0 {
		c.refuse(t.Line, "%s: must be above 0, not %s; leave it out for the parent's, or for none", key, t.Value)
	}
	return Millis(t.Value)
}

func (c *converter) branch(field string, b *branch, own bounds) *weftv1.QueueSpec {
	spec := &weftv1.QueueSpec{
		Limits: c.limits(field+".limits", limits{own, b.Masters}), MaxApps: b.MaxApps.Value, MaxLifetimeMs: Millis(b.MaxLifetime.Value),
		Submit: c.access(field, "submit", b.Submit), Admin: c.access(field, "admin", b.Admin), Partitions: map[string]*weftv1.Limits{},
	}
	spec.LocalityWait = b.LocalityWait.Proto()
	c.given(field+".locality_wait.node_ms", "locality_wait.node, in milliseconds", b.LocalityWait.Node.Line)
	c.given(field+".locality_wait.rack_ms", "locality_wait.rack, in milliseconds", b.LocalityWait.Rack.Line)
	c.given(field+".max_lifetime_ms", "max_lifetime, in milliseconds", b.MaxLifetime.Line)
	spec.DefaultTimeoutMs, spec.MaxTimeoutMs = c.timeout(field, "default_timeout", b.DefaultTimeout), c.timeout(field, "max_timeout", b.MaxTimeout)
	if c.given(field+".max_apps", "max_apps", b.MaxApps.Line) && b.MaxApps.Value < 1 {
		c.refuse(b.MaxApps.Line, "max_apps: must be 1 or more, not %d; for no limit leave it out, and to let nobody in write `submit: []`", b.MaxApps.Value)
	}
	c.fairness(field, b, spec)
	if c.given(field+".task", "task", b.Task.Line) {
		spec.Task = c.size("task", b.Task.Line, b.Task.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Partitions)) {
		in := b.Partitions[name]
		c.given(field+".partitions", "partitions", in.Line)
		c.given(field+".partitions."+name, fmt.Sprintf("partition %.80q", name), in.Line)
		spec.Partitions[name] = c.limits(field+".partitions."+name, in.Value)
	}
	c.given(field+".queues", "queues", b.Queues.Line)
	for i, child := range b.Queues.Value {
		childField := fmt.Sprintf("%s.queues[%d]", field, i)
		c.given(childField, "queues", child.Line)
		spec.Queues = append(spec.Queues, c.queue(childField, &child.Value))
	}
	return spec
}

func (c *converter) fairness(field string, b *branch, spec *weftv1.QueueSpec) {
	spec.HalfLifeMs = Millis(b.HalfLife.Value)
	if c.given(field+".half_life_ms", "half_life, in milliseconds", b.HalfLife.Line) && b.HalfLife.Value == 0 {
		c.refuse(b.HalfLife.Line, "half_life: must be above 0; for past use not to count, leave it out")
	}
	if c.given(field+".max_priority", "max_priority", b.MaxPriority.Line) {
		spec.MaxPriority = new(b.MaxPriority.Value)
	}
}

func (c *converter) limits(field string, l limits) *weftv1.Limits {
	all := &weftv1.Limits{
		Min: c.limit(field, "min", l.Min), Max: c.limit(field, "max", l.Max),
		UserMax: c.limit(field, "user_max", l.UserMax), Masters: c.limit(field, "masters", l.Masters),
	}
	if proto.Size(all) == 0 {
		return nil
	}
	return all
}

func (c *converter) limit(field, key string, l yamlfile.At[limit]) *weftv1.Limit {
	switch {
	case !c.given(field+"."+key, key, l.Line):
		return nil
	case !l.Value.size.given:
		return &weftv1.Limit{Kind: &weftv1.Limit_Percent{Percent: float64(l.Value.percent)}}
	}
	return &weftv1.Limit{Kind: &weftv1.Limit_Resources{Resources: c.size(key, l.Line, l.Value.size)}}
}

func (c *converter) size(key string, line int, s Size) *weftv1.Resources {
	r, err := s.Proto()
	if err != nil {
		c.refuse(line, "%s: %w", key, err)
	} else if proto.Size(r) == 0 {
		c.refuse(line, "%s: names no resource; write a size, such as {memory: 64G, vcores: 16}", key)
	}
	return r
}

func (c *converter) access(field, key string, list yamlfile.At[[]string]) *weftv1.Access {
	if !c.given(field+"."+key, key, list.Line) {
		return nil
	}
	access := new(weftv1.Access)
	for _, name := range list.Value {
		if group, ok := strings.CutPrefix(name, "@"); ok {
			access.Groups = append(access.Groups, group)
		} else {
			access.Users = append(access.Users, name)
		}
	}
	return access
}
