package queueimport

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
)

// amounts is resources by Weft's names for them, with memory in MiB.
type amounts map[string]float64

const (
	memory = "memory"
	vcores = "vcores"
)

func resourceName(yarn string) string {
	switch name := strings.ToLower(strings.TrimSpace(yarn)); name {
	case "memory-mb", "mb":
		return memory
	case "cpu":
		return vcores
	default:
		return strings.TrimPrefix(name, "yarn.io/")
	}
}

// pairs reads name=value, name=value.
func (im *importer) pairs(s *setting, text string) map[string]string {
	values := map[string]string{}
	for _, pair := range list(text) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			im.refuse(s, "%.80q is not name=value", pair)
		}
		values[resourceName(name)] = strings.TrimSpace(value)
	}
	return values
}

var amountPattern = regexp.MustCompile(`^(\d+\.?\d*)\s*([A-Za-z]*)$`)

// Unlike Weft's, YARN's units count in powers of 1,000 unless they end in i.
var bytesIn = map[string]float64{
	"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15,
	"": 1 << 20, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50,
}

func (im *importer) amounts(s *setting, values map[string]string) amounts {
	a := amounts{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		match := amountPattern.FindStringSubmatch(values[name])
		switch {
		case match != nil && name == memory && bytesIn[match[2]] != 0:
			a[name] = math.Floor(im.number(s, match[1]) * bytesIn[match[2]] / (1 << 20))
		case match != nil && match[2] == "":
			a[name] = math.Floor(im.number(s, match[1]))
		case name == memory || name == vcores:
			im.refuse(s, "%.80q is not an amount of %s; write a number, which for memory may end in a unit such as Mi or Gi", values[name], name)
		default:
			im.approximate(s, "%.80q is left out, since Weft counts it in whole numbers with no unit", name)
		}
	}
	return a
}

func (a amounts) times(factor float64) amounts {
	scaled := amounts{}
	for name, amount := range a {
		scaled[name] = math.Ceil(amount * factor)
	}
	return scaled
}

// floor returns amounts as a minimum, or nil if they name nothing.
func (im *importer) floor(s *setting, a amounts) *weftv1.Limit {
	r := &weftv1.Resources{Others: map[string]int64{}}
	for name, amount := range a {
		switch {
		case amount > math.MaxInt32 && name == vcores, amount > check.MaxAmount:
			im.approximate(s, "its %.80q is more than Weft counts, and is left out", name)
		case name == memory:
			r.MemoryMib = int64(amount)
		case name == vcores:
			r.Vcores = min(amount, check.MaxAmount/1000) // Java's largest int is a common way to write no limit
		case check.Resources(&weftv1.Resources{Others: map[string]int64{name: 1}}) != nil:
			im.approximate(s, "%.80q is not a name that Weft allows a resource, and is left out", name)
		default:
			r.Others[name] = int64(amount)
		}
	}
	if proto.Size(r) == 0 {
		return nil
	}
	return &weftv1.Limit{Kind: &weftv1.Limit_Resources{Resources: r}}
}

// ceiling returns amounts as a maximum, in which a 0 has a meaning.
func (im *importer) ceiling(s *setting, a amounts) *weftv1.Limit {
	if amount, ok := a[memory]; ok && amount == 0 {
		return percentLimit(0)
	}
	if amount, ok := a[vcores]; ok && amount == 0 {
		im.approximate(s, "0 vcores would let nothing run, so vcores are not limited")
	}
	return im.floor(s, a)
}

// keepBelowMax lowers a minimum, which s gave, to the maximum beside it.
func (im *importer) keepBelowMax(s *setting, q *queue, l *weftv1.Limits) {
	before := proto.CloneOf(l.GetMin())
	// Deeper down, the two percentages are of different wholes.
	if most, ok := l.GetMax().GetKind().(*weftv1.Limit_Percent); ok && q.depth == 1 && l.GetMin().GetPercent() > most.Percent {
		l.Min = percentLimit(most.Percent)
	}
	if low, high := l.GetMin().GetResources(), l.GetMax().GetResources(); low != nil && high != nil {
		if high.GetMemoryMib() > 0 {
			low.MemoryMib = min(low.GetMemoryMib(), high.GetMemoryMib())
		}
		if high.GetVcores() > 0 {
			low.Vcores = min(low.GetVcores(), high.GetVcores())
		}
		for name, most := range high.GetOthers() {
			if low.GetOthers()[name] > most {
				low.Others[name] = most
			}
		}
	}
	if !proto.Equal(before, l.GetMin()) {
		im.approximate(s, "it is above the queue's maximum, and is lowered to that")
	}
}
