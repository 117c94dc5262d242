package state

import (
	"iter"
	"slices"
)

// Ordered is a map whose keys arrive once each, and mostly in rising order. Walks over it are deterministic, and can be resumed.
type Ordered[K ~int | ~int32 | ~int64 | ~uint64, V any] struct {
	keys   []K
	values []*V // nil where one was deleted
	live   int
}

// Len returns the number of values.
func (o *Ordered[K, V]) Len() int { return o.live }

// Get returns the value with this key, or nil.
func (o *Ordered[K, V]) Get(key K) *V {
	if i, ok := o.find(key); ok {
		return o.values[i]
	}
	return nil
}

// find looks first where the key is if no number after it is missing, as is usual.
func (o *Ordered[K, V]) find(key K) (i int, ok bool) {
	if last := len(o.keys) - 1; last >= 0 {
		if i = last - int(o.keys[last]-key); 0 <= i && i <= last && o.keys[i] == key {
			return i, true
		}
	}
	return slices.BinarySearch(o.keys, key)
}

// After yields the values whose keys are above key, in order. Values may be deleted meanwhile.
func (o *Ordered[K, V]) After(key K) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for last := key; ; {
			i, found := slices.BinarySearch(o.keys, last)
			if found {
				i++
			}
			for i < len(o.keys) && o.values[i] == nil {
				i++
			}
			if i == len(o.keys) {
				return
			}
			last = o.keys[i]
			if !yield(o.values[i]) {
				return
			}
		}
	}
}

// All yields every value, in order. Keys are above zero.
func (o *Ordered[K, V]) All() iter.Seq[*V] { return o.After(*new(K)) }

func (o *Ordered[K, V]) add(key K, value *V) {
	i := len(o.keys)
	for i > 0 && o.keys[i-1] > key {
		i--
	}
	o.keys, o.values = slices.Insert(o.keys, i, key), slices.Insert(o.values, i, value)
	o.live++
}

func (o *Ordered[K, V]) delete(key K) {
	i, _ := o.find(key)
	o.values[i] = nil
	o.live--
	if o.live > len(o.keys)/4 {
		return
	}
	packed := Ordered[K, V]{keys: make([]K, 0, 2*o.live), values: make([]*V, 0, 2*o.live)}
	for i, value := range o.values {
		if value != nil {
			packed.add(o.keys[i], value)
		}
	}
	*o = packed
}
