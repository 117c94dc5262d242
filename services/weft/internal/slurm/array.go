package slurm

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxArrayIndex is the highest index that Slurm can be set to allow.
	MaxArrayIndex = 4_000_000
	// MaxArrayLen is the most tasks that a batch with a limit on running tasks, or with dependencies, can have.
	MaxArrayLen = 500_000
)

// Array is the indexes of a job array. The zero value has none, and is no array.
type Array struct {
	Ranges     []Range // they rise, and do not overlap
	MaxRunning int     // what follows the %; 0 is any number
}

// Range is the indexes from First to Last, both included, in steps of Step.
type Range struct{ First, Last, Step int }

// ParseArray reads a list such as 0-15:4,20%2.
func ParseArray(text string) (Array, error) {
	invalid := fmt.Errorf("%q is no list of indexes up to %d, such as 1,3,10-20:2%%4", text, MaxArrayIndex)
	list, limit, limited := strings.Cut(text, "%")
	var a Array
	if limited {
		n, err := strconv.ParseUint(limit, 10, 31)
		if err != nil {
			return Array{}, invalid
		}
		a.MaxRunning = int(n)
	}
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1]
	}
	ordered := true
	for item := range strings.SplitSeq(list, ",") {
		r, ok := parseRange(item)
		if !ok {
			return Array{}, invalid
		}
		ordered = ordered && (len(a.Ranges) == 0 || a.Ranges[len(a.Ranges)-1].Last < r.First)
		a.Ranges = append(a.Ranges, r)
	}
	if a.Len() > MaxArrayLen {
		return Array{}, fmt.Errorf("an array may have %d tasks, and this has %d", MaxArrayLen, a.Len())
	}
	if !ordered {
		a.Ranges = ArrayOf(slices.Compact(slices.Sorted(a.All()))).Ranges
	}
	return a, nil
}

func parseRange(text string) (r Range, ok bool) {
	span, step, stepped := strings.Cut(text, ":")
	first, last, spans := strings.Cut(span, "-")
	if stepped && !spans {
		return r, false
	}
	if !spans {
		last = first
	}
	if !stepped {
		step = "1"
	}
	var numbers [3]int
	for i, digits := range [...]string{first, last, step} {
		n, err := strconv.ParseUint(digits, 10, 31)
		if err != nil || n > MaxArrayIndex {
			return r, false
		}
		numbers[i] = int(n)
	}
	if r = (Range{numbers[0], numbers[1], numbers[2]}); r.Step == 0 || r.Last < r.First {
		return r, false
	}
	r.Last -= (r.Last - r.First) % r.Step
	return r, true
}

// ArrayOf returns the array of some indexes, which rise. As in Slurm, it has a step only if all are that far apart.
func ArrayOf(indexes []int) (a Array) {
	even := len(indexes) > 2
	for i := 2; even && i < len(indexes); i++ {
		even = indexes[i]-indexes[i-1] == indexes[1]-indexes[0]
	}
	if even {
		return Array{Ranges: []Range{{indexes[0], indexes[len(indexes)-1], indexes[1] - indexes[0]}}}
	}
	for _, index := range indexes {
		if n := len(a.Ranges); n > 0 && a.Ranges[n-1].Last == index-1 {
			a.Ranges[n-1].Last = index
		} else {
			a.Ranges = append(a.Ranges, Range{index, index, 1})
		}
	}
	return a
}

// All yields the indexes in order. An index's place in that order is its task's place in the batch.
func (a Array) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range a.Ranges {
			for index := r.First; index <= r.Last; index += r.Step {
				if !yield(index) {
					return
				}
			}
		}
	}
}

// Len returns how many indexes there are.
func (a Array) Len() (n int) {
	for _, r := range a.Ranges {
		n += (r.Last-r.First)/r.Step + 1
	}
	return n
}

// Has reports whether an index is in the array.
func (a Array) Has(index int) bool {
	i, _ := slices.BinarySearchFunc(a.Ranges, index, func(r Range, index int) int { return r.Last - index })
	return i < len(a.Ranges) && index >= a.Ranges[i].First && (index-a.Ranges[i].First)%a.Ranges[i].Step == 0
}

// String reverses [ParseArray].
func (a Array) String() string {
	items := make([]string, len(a.Ranges))
	for i, r := range a.Ranges {
		items[i] = strconv.Itoa(r.First)
		if r.Last > r.First {
			items[i] += "-" + strconv.Itoa(r.Last)
		}
		if r.Last > r.First && r.Step > 1 {
			items[i] += ":" + strconv.Itoa(r.Step)
		}
	}
	if a.MaxRunning > 0 {
		return strings.Join(items, ",") + "%" + strconv.Itoa(a.MaxRunning)
	}
	return strings.Join(items, ",")
}
