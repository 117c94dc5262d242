package queueimport

import (
	"math"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// sumTolerance is how far from 100 YARN lets siblings' percentages add up.
const sumTolerance = 0.05

type shareKind int

const (
	percentShare shareKind = iota
	weightShare
	absoluteShare
)

// share is a capacity or a maximum capacity as it is written.
type share struct {
	from    *setting
	kind    shareKind
	value   float64 // for an absolute one, its memory
	amounts amounts
}

// share reads 40, 3w or [memory=10Gi,vcores=4]. One that is not given is 0%.
func (c *capacity) share(s *setting) share {
	text := s.text()
	if inner, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inner, "]") {
		values := c.pairs(s, strings.TrimSuffix(inner, "]"))
		text = values[memory]
		if !strings.HasSuffix(text, "%") && !strings.HasSuffix(text, "w") {
			for name, value := range values {
				if strings.HasSuffix(value, "%") || strings.HasSuffix(value, "w") {
					delete(values, name)
					c.approximate(s, "a limit cannot mix amounts and shares, so %.80q is left out", name)
				}
			}
			a := c.amounts(s, values)
			return share{s, absoluteShare, a[memory], a}
		}
		c.approximate(s, "a share is of all resources alike, so that of memory is taken")
	}
	if weight, ok := strings.CutSuffix(text, "w"); ok {
		return share{from: s, kind: weightShare, value: max(c.number(s, weight), 0)}
	} else if text == "" {
		return share{}
	}
	return share{from: s, value: c.percentage(s, strings.TrimSuffix(text, "%"))}
}

// siblings is the capacities of a queue's children in one partition, added up by kind.
type siblings [absoluteShare + 1]float64

// addUp refuses only what YARN refuses too. With a label, children need not share out all of their parent.
func (c *capacity) addUp(parent *queue, label string, shares []share, has allotment) (sums siblings) {
	for _, s := range shares {
		sums[s.kind] += s.value
	}
	kinds := 0
	for _, sum := range sums {
		if sum > 0 {
			kinds++
		}
	}
	children, percent, where := c.of(parent, "queues"), sums[percentShare], printable(parent.path)
	if label != "" {
		where += " for the label " + printable(label)
	}
	// Outside the legacy mode, which is the default, kinds may be mixed and need not add up.
	legacy := !c.get(prefix + "legacy-queue-mode.enabled").is("false")
	mayBeZero := c.of(parent, "allow-zero-capacity-sum").is("true") || has.guarantee == 0 || has.weighted
	// Even 0w makes them weights, which need not add up.
	weights := slices.ContainsFunc(shares, func(s share) bool { return s.kind == weightShare })
	whole := legacy && label == "" && !weights && sums[absoluteShare] == 0 && (percent > sumTolerance || !mayBeZero)
	switch {
	case (kinds > 1 || weights && percent+sums[absoluteShare] > 0) && legacy:
		c.refuse(children, "the children of %s mix percentages, weights and absolute resources", where)
	case percent > 100+sumTolerance && legacy, percent < 100-sumTolerance && whole:
		c.refuse(children, "the capacities of the children of %s add up to %.6g, and must add up to 100", where, percent)
	case kinds > 1:
		c.approximate(children, "its queues mix kinds of capacity; percentages and weights are of the whole parent, not of what amounts leave")
	}
	return sums
}

// percent returns the part of its parent that a share stands for. For an amount it is only a basis for a weight.
func (sums siblings) percent(s share) float64 {
	switch {
	case s.value == 0:
		return 0
	case s.kind == weightShare:
		return rounded(s.value / sums[weightShare] * math.Max(100-sums[percentShare], 0))
	case s.kind == absoluteShare:
		return rounded(s.value / sums[absoluteShare] * 100)
	case sums[percentShare] > 100+1e-9:
		return rounded(s.value / sums[percentShare] * 100)
	}
	return s.value
}

func (c *capacity) minimum(s share, sums siblings) *weftv1.Limit {
	if s.kind == absoluteShare {
		if limit := c.floor(s.from, s.amounts); limit != nil {
			return limit
		}
		return percentLimit(0)
	}
	if s.kind == percentShare && sums.percent(s) != s.value {
		c.approximate(s.from, "it is scaled down, since it and its siblings add up to %.6g", sums[percentShare])
	}
	return percentLimit(sums.percent(s))
}

// maximum returns nil for no limit.
func (c *capacity) maximum(s *setting) *weftv1.Limit {
	if s == nil || strings.HasPrefix(s.text(), "-") && c.number(s, s.text()) == -1 {
		return nil
	}
	switch most := c.share(s); {
	case most.kind == absoluteShare:
		return c.ceiling(s, most.amounts)
	case most.kind == weightShare:
		c.refuse(s, "a maximum cannot be a weight")
	case most.value < 100:
		return percentLimit(most.value)
	}
	return nil
}
