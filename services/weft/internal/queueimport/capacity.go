package queueimport

import (
	"cmp"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

const (
	prefix      = "yarn.scheduler.capacity."
	maxLifetime = 100 * 365 * 24 * time.Hour
)

// capacity reads a capacity-scheduler.xml.
type capacity struct{ properties }

func (im *importer) capacity(top *element) {
	c := &capacity{properties{importer: im, byName: map[string]*property{}}}
	c.read(top)
	root := im.queues[0]
	c.addChildren(root)
	if root.leaf() {
		c.refuse(&setting{name: prefix + "root.queues"}, "it is missing or empty, so the file has no queues; a fair-scheduler.xml starts with <allocations>")
	}
	if c.err != nil {
		return
	}
	c.nameQueues()
	c.setLimits()
	c.settings(root, inherited{})
	c.setAccess(prefix + "root.acl_administer_queue")
	c.mappings()
	c.approximate(&setting{name: "preemption"}, "YARN preempts only if yarn-site.xml says so; if it does not, write `preemption: none`")
	c.reportUnused()
}

// of returns one of a queue's properties.
func (c *capacity) of(q *queue, key string) *setting { return c.get(prefix + q.path + "." + key) }

// ofOrAll falls back on the property that is for all queues.
func (c *capacity) ofOrAll(q *queue, key string) *setting {
	if own := c.of(q, key); own != nil {
		return own
	}
	return c.get(prefix + key)
}

func (c *capacity) addChildren(q *queue) {
	names, seen := c.of(q, "queues"), map[string]bool{}
	for _, name := range list(names.text()) {
		if c.err != nil {
			return
		} else if seen[name] {
			c.approximate(names, "%.80q is listed twice, and is one queue", name)
			continue
		}
		seen[name] = true
		c.addChildren(c.newQueue(q, name, names.line))
	}
}

// inherited is what a child may undo in YARN but not in Weft, and is therefore written on the leaves.
type inherited struct {
	lifetime  time.Duration
	protected bool
}

func (c *capacity) settings(q *queue, from inherited) {
	q.submit, q.admin = c.raw(prefix+q.path+".acl_submit_applications"), c.raw(prefix+q.path+".acl_administer_queue")
	c.setMaxApps(c.ofOrAll(q, "max-parallel-apps"), q)
	if s := c.of(q, "state"); s.is("STOPPED") {
		q.closed = true
		c.approximate(s, "STOPPED becomes `submit: []`, so admins can still submit")
	} else if s != nil && !s.is("RUNNING") {
		c.refuse(s, "%.80q is not RUNNING or STOPPED", s.text())
	}
	if s := c.of(q, "maximum-application-lifetime"); s != nil {
		if seconds := c.integer(s); seconds > int64(maxLifetime/time.Second) {
			from.lifetime = 0
			c.approximate(s, "more than 100 years is taken as no limit")
		} else if seconds >= 0 {
			from.lifetime = time.Duration(seconds) * time.Second
		}
	}
	if s := c.of(q, "disable_preemption"); s != nil {
		from.protected = c.boolean(s)
	}
	c.ordering(q)
	if q.leaf() {
		q.spec.MaxLifetimeMs, q.spec.Protected = from.lifetime.Milliseconds(), from.protected
	}
	for _, child := range q.children {
		c.settings(child, from)
	}
}

func (c *capacity) ordering(q *queue) {
	switch s := c.of(q, "ordering-policy"); {
	case !q.leaf():
		if s != nil && !s.is("utilization") {
			c.leaveOut(s, "%.80q does not apply to a queue with children, which Weft always orders by their shares", s.text())
		}
	case s.is("fair"):
		q.spec.Policy = weftv1.QueueSpec_FAIR_APPS
		c.approximate(s, "Weft compares dominant shares, and YARN only memory")
	default:
		q.spec.Policy = weftv1.QueueSpec_FIFO
		if s != nil && !s.is("fifo") {
			c.approximate(s, "Weft has no such policy, so %.80q becomes fifo", s.text())
		}
	}
}

// mappings reads u:user:queue and g:group:queue.
func (c *capacity) mappings() {
	s := c.get(prefix + "queue-mappings")
	if format := c.get(prefix + "mapping-rule-format"); format.is("json") {
		c.leaveOut(format, "%s", noJSONRules)
		if s != nil {
			c.leaveOut(s, "YARN ignores it too, since mapping-rule-format is json")
		}
		return
	}
	for _, mapping := range list(s.text()) {
		parts := strings.Split(mapping, ":")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		switch {
		case len(parts) != 3 || parts[1] == "" || parts[0] != "u" && parts[0] != "g":
			c.leaveOut(s, "%.200q is not u:user:queue or g:group:queue", mapping)
		case parts[0] == "g":
			c.place(s, rule{group: parts[1], target: parts[2]})
		case parts[1] == theUser:
			c.place(s, rule{target: parts[2]})
		default:
			c.place(s, rule{user: parts[1], target: parts[2]})
		}
	}
	if override := c.get(prefix + "queue-mappings-override.enable"); override != nil && c.boolean(override) {
		c.leaveOut(override, "placement is only for applications that name no queue")
	}
}

// orMissing returns a setting to hang a note on, for one that a queue may lack.
func orMissing(s *setting, q *queue, key string) *setting {
	return cmp.Or(s, &setting{name: prefix + q.path + "." + key})
}
