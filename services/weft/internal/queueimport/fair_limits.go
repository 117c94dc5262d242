package queueimport

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// absoluteMax is a queue's maximum as a percentage of the cluster. It is not known if capped, by an amount here or above.
type absoluteMax struct {
	percent float64
	capped  bool
}

// maxResources bounds the cost of a default, which is read for each queue.
const maxResources = 1024

// YARN searches the text for each resource, so their order and what lies between them are free.
var (
	olderAmount  = regexp.MustCompile(`(-?[\d.]+)\s*(mb|vcores)`)
	olderPercent = regexp.MustCompile(`(-?[\d.]+\s*%)\s*(memory|cpu|$)`)
)

// resources reads "X mb, Y vcores", "memory-mb=X, vcores=Y", "X%" or "X% memory, Y% cpu". Amounts are nil for a percentage.
func (f *fair) resources(s *setting) (_ amounts, percent float64) {
	text, values := s.text(), map[string]string{}
	if len(text) > maxResources {
		f.refuse(s, "resources are written in %d bytes at most", maxResources)
		return nil, 0
	}
	inPercent := strings.Contains(text, "%")
	if strings.Contains(text, "=") {
		values = f.pairs(s, text)
	} else {
		pattern := olderAmount
		if inPercent {
			pattern = olderPercent
		}
		for _, match := range pattern.FindAllStringSubmatch(strings.ToLower(text), -1) {
			values[resourceName(match[2])] = match[1]
		}
		if strings.Trim(pattern.ReplaceAllString(strings.ToLower(text), ""), ", \t\r\n") != "" {
			f.approximate(s, "only memory and vcores are read from %.80q, as in YARN", text)
		}
		if (values[memory] == "" || values[vcores] == "") && (!inPercent || strings.Count(text, "%") != 1 || len(values) != 1) {
			f.refuse(s, "%.80q is not in a resource form such as `X mb, Y vcores`, `memory-mb=X, vcores=Y` or `X%%`", text)
		}
	}
	if !inPercent {
		return f.amounts(s, values), 0
	}
	percent = 100
	for i, name := range slices.Sorted(maps.Keys(values)) {
		number, ok := strings.CutSuffix(values[name], "%")
		own := min(f.number(s, number), 100)
		if !ok || own < 0 {
			f.refuse(s, "%.80q is not a percentage, and the others are", values[name])
		} else if i > 0 && own != percent || name != "" && len(values) == 1 {
			f.approximate(s, "a percentage is of all resources alike, so the lowest is taken")
		}
		percent = min(percent, max(own, 0))
	}
	return nil, percent
}

func (f *fair) setLimits(q *queue, above absoluteMax) {
	limits, least := q.spec.GetLimits(), f.settings[q]["minResources"]
	most := f.ofOrDefault(q, "maxResources", "queueMaxResourcesDefault")
	if q.parent == nil {
		for _, s := range []*setting{least, most} {
			if s != nil {
				f.resources(s)
				f.leaveOut(s, "it does not hold for root, which always has the whole cluster")
			}
		}
		least, most = nil, nil
	}
	if least != nil {
		if a, _ := f.resources(least); a == nil {
			f.leaveOut(least, "a minimum must be an amount, in YARN too")
		} else {
			limits.Min = f.floor(least, a)
		}
	}
	if most != nil {
		limits.Max, above = f.maximum(most, above)
		f.keepBelowMax(least, q, limits)
	}
	if s := f.ofOrDefault(q, "maxAMShare", "queueMaxAMShareDefault"); s != nil && q.leaf() {
		limits.Masters = f.masters(s)
	} else if s := f.settings[q]["maxAMShare"]; s != nil {
		f.leaveOut(s, "it applies only to a leaf, in YARN too")
	}
	for _, child := range q.children {
		f.setLimits(child, above)
	}
}

// maximum turns a percentage of the cluster into one of the parent's maximum.
func (f *fair) maximum(s *setting, above absoluteMax) (*weftv1.Limit, absoluteMax) {
	a, percent := f.resources(s)
	switch {
	case a != nil:
		return f.ceiling(s, a), absoluteMax{above.percent, true}
	case percent >= above.percent:
		return nil, above
	case above.capped:
		f.approximate(s, "a queue above has an amount as its maximum, and the percentage is of that, not of the cluster")
	}
	return percentLimit(roundedUp(100 * percent / above.percent)), absoluteMax{percent, above.capped}
}

func (f *fair) masters(s *setting) *weftv1.Limit {
	fraction := f.number(s, s.text())
	if fraction < 0 {
		return percentLimit(100)
	}
	f.approximate(s, "`masters` is a part of the queue's maximum, not of its fair share")
	return percentLimit(rounded(100 * max(fraction, 0)))
}
