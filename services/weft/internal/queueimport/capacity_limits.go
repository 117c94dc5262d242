package queueimport

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
)

const labelsKey = "accessible-node-labels"

// allotment is what a queue has in one partition, which its children's limits are parts of.
type allotment struct {
	// The guarantee is a fraction of the partition or, if amounts is not nil, of those.
	guarantee float64
	amounts   amounts
	weighted  bool // its own capacity is a weight
	// most is the maximum as a fraction of the partition. It is not known if capped, by an amount here or above.
	most   float64
	capped bool
}

// labelKey returns the key of a queue's setting for a label, where "" is the nodes with none.
func labelKey(label, key string) string {
	if label == "" {
		return key
	}
	return labelsKey + "." + label + "." + key
}

func (c *capacity) setLimits() {
	labels := c.labels()
	if len(labels) > check.MaxPartitions {
		c.refuse(&setting{name: labelsKey}, "there can be %d labels at most", check.MaxPartitions)
		return
	}
	root := c.queues[0]
	for _, label := range append([]string{""}, labels...) {
		for _, key := range []string{"capacity", "maximum-capacity"} {
			if s := c.of(root, labelKey(label, key)); s != nil && !s.is("100") && !s.is("100.0") {
				c.leaveOut(s, "root always has the whole cluster")
			}
		}
		c.shareOut(root, label, allotment{guarantee: 1, most: 1})
	}
}

// labels returns those that a queue lists or has a capacity for.
func (c *capacity) labels() []string {
	labels := map[string]bool{}
	for _, q := range c.queues {
		s := c.raw(prefix + q.path + "." + labelsKey)
		for _, label := range list(s.text()) {
			labels[label] = true
		}
		if s != nil && !s.is("*") {
			c.approximate(s, "it bars the queue only from the labels that this file names")
		}
	}
	for name := range c.byName {
		if _, rest, ok := strings.Cut(name, "."+labelsKey+"."); ok && strings.HasPrefix(name, prefix+"root") {
			if label, ok := strings.CutSuffix(rest, ".capacity"); ok && label != "" {
				labels[label] = true
			}
		}
	}
	delete(labels, "*")
	return slices.Sorted(maps.Keys(labels))
}

// mayUse is for a queue whose parent may use the label.
func (c *capacity) mayUse(q *queue, label string) bool {
	if label == "" {
		return true
	}
	s := c.raw(prefix + q.path + "." + labelsKey)
	labels := list(s.text())
	return s == nil || slices.Contains(labels, "*") || slices.Contains(labels, label)
}

// shareOut sets the limits of all the queues beneath a parent, in one partition.
func (c *capacity) shareOut(parent *queue, label string, has allotment) {
	shares := make([]share, len(parent.children))
	for i, q := range parent.children {
		if c.mayUse(q, label) {
			shares[i] = c.share(c.of(q, labelKey(label, "capacity")))
		}
	}
	sums := c.addUp(parent, label, shares, has)
	for i, q := range parent.children {
		if !c.mayUse(q, label) {
			setPartition(q, label, &weftv1.Limits{Min: percentLimit(0), Max: percentLimit(0)})
			continue
		}
		s, from := shares[i], orMissing(shares[i].from, q, labelKey(label, "capacity"))
		limits := &weftv1.Limits{Min: c.minimum(s, sums), Max: c.maximum(c.of(q, labelKey(label, "maximum-capacity")))}
		c.keepBelowMax(from, q, limits)
		own := has.beneath(s, limits)
		if q.leaf() {
			limits.UserMax, limits.Masters = c.userMax(q, own), c.masters(q, label)
		} else {
			c.shareOut(q, label, own)
		}
		switch {
		case label != "":
			setPartition(q, label, limits)
		case s.kind == weightShare && sums[percentShare]+sums[absoluteShare] == 0:
			q.spec.Limits = limits
			c.setWeight(from, q, s.value)
		default:
			q.spec.Limits = limits
			c.setWeight(from, q, sums.percent(s))
		}
	}
}

func (has allotment) beneath(s share, l *weftv1.Limits) allotment {
	has.weighted = s.kind == weightShare
	has.guarantee *= l.GetMin().GetPercent() / 100
	if s.kind == absoluteShare && s.value > 0 {
		has.guarantee, has.amounts = 1, s.amounts
	}
	if l.GetMax().GetResources() != nil {
		has.capped = true
	} else if l.GetMax() != nil {
		has.most *= l.GetMax().GetPercent() / 100
	}
	return has
}

// setPartition writes only what differs from the queue's own limits, which hold in every partition.
func setPartition(q *queue, label string, l *weftv1.Limits) {
	own, all := q.spec.GetLimits(), percentLimit(100)
	differing := func(wanted, own *weftv1.Limit) *weftv1.Limit {
		wanted = cmp.Or(wanted, all)
		if proto.Equal(wanted, cmp.Or(own, all)) {
			return nil
		}
		return wanted
	}
	other := &weftv1.Limits{Max: differing(l.GetMax(), own.GetMax())}
	if !proto.Equal(l.GetMin(), own.GetMin()) {
		other.Min = l.GetMin()
	}
	if !proto.Equal(l.GetMax(), percentLimit(0)) {
		other.UserMax = differing(l.GetUserMax(), own.GetUserMax())
	}
	if !proto.Equal(l.GetMasters(), own.GetMasters()) {
		other.Masters = l.GetMasters()
	}
	if proto.Size(other) > 0 {
		if q.spec.Partitions == nil {
			q.spec.Partitions = map[string]*weftv1.Limits{}
		}
		q.spec.Partitions[label] = other
	}
}

// userMax turns a multiple of the guarantee into a part of the maximum.
func (c *capacity) userMax(q *queue, has allotment) *weftv1.Limit {
	const strict = "YARN lets a user's last container go past the limit, and user_max does not"
	s := c.ofOrAll(q, "user-limit-factor")
	if s == nil {
		c.leaveOut(&setting{name: "user-limit-factor"}, "where it is not given, YARN holds a user to the queue's capacity, and Weft lets one use idle room; see user_max")
		return nil
	}
	switch factor := c.number(s, s.text()); {
	case factor < 0 || has.most == 0:
	case factor*has.guarantee == 0:
		c.leaveOut(s, "where the factor or the capacity is 0, a user_max would let nothing run")
	case has.amounts != nil:
		c.approximate(s, strict)
		return c.floor(s, has.amounts.times(factor*has.guarantee))
	case has.capped:
		c.leaveOut(s, "the capacity is a percentage and the maximum an amount, so user_max depends on the size of the cluster")
	case factor*has.guarantee < has.most:
		c.approximate(s, strict)
		return percentLimit(roundedUp(100 * factor * has.guarantee / has.most))
	}
	return nil
}

func (c *capacity) masters(q *queue, label string) *weftv1.Limit {
	const key = "maximum-am-resource-percent"
	s := c.of(q, labelKey(label, key))
	if s == nil {
		s = c.ofOrAll(q, key)
	}
	if s == nil {
		c.leaveOut(&setting{name: key}, "where it is not given, masters may have 10%% of a queue in YARN, and 50%% in Weft")
		return nil
	}
	c.approximate(s, "`masters` is a part of the queue's maximum, however busy the other queues are")
	return percentLimit(rounded(100 * max(c.number(s, s.text()), 0)))
}
