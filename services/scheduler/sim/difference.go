package sim

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/model/state"
)

// difference returns the path of a field in which two states differ, or "". It looks at every field, so one
// that is added and left out of snapshots is found. Unlike reflect.DeepEqual it ignores what means nothing:
// nil against empty, the holes in a state.Ordered, the pages of a state.Ranges, and the usage that a queue
// has kept of nothing.
func difference(a, b *state.State) string {
	return comparison{}.differ(reflect.ValueOf(a), reflect.ValueOf(b))
}

// comparison holds the pairs of pointers that have been followed.
type comparison map[[2]unsafe.Pointer]bool

var (
	messageType = reflect.TypeFor[proto.Message]()
	usageType   = reflect.TypeFor[*state.Usage]()
)

func (c comparison) differ(a, b reflect.Value) string {
	same := true
	switch a.Kind() {
	case reflect.Pointer:
		pair := [2]unsafe.Pointer{a.UnsafePointer(), b.UnsafePointer()}
		if a.IsNil() || b.IsNil() || c[pair] {
			same = a.IsNil() == b.IsNil()
			break
		}
		c[pair] = true
		if !a.Type().Implements(messageType) {
			return c.differ(a.Elem(), b.Elem())
		}
		same = proto.Equal(exposed[proto.Message](a), exposed[proto.Message](b))
	case reflect.Struct:
		if strings.HasPrefix(a.Type().Name(), "Ordered[") {
			return c.differItems(elements(a.FieldByName("values"), reflect.Value.IsNil), elements(b.FieldByName("values"), reflect.Value.IsNil))
		}
		if a.Type() == reflect.TypeFor[state.Ranges]() {
			same = slices.Equal(slices.Collect(exposed[*state.Ranges](a.Addr()).From(0)), slices.Collect(exposed[*state.Ranges](b.Addr()).From(0)))
			break
		}
		for i := range a.NumField() {
			if at := c.differ(a.Field(i), b.Field(i)); at != "" {
				return "." + a.Type().Field(i).Name + at
			}
		}
	case reflect.Slice:
		unused := func(v reflect.Value) bool {
			return v.Type() == usageType && *exposed[*state.Usage](v) == state.Usage{}
		}
		return c.differItems(elements(a, unused), elements(b, unused))
	case reflect.Map:
		same = a.Len() == b.Len()
		for key, value := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() {
				same = false
			} else if at := c.differ(value, other); at != "" {
				return fmt.Sprintf("[%v]%s", key, at)
			}
		}
	default:
		same = a.Equal(b)
	}
	if same {
		return ""
	}
	return fmt.Sprintf(": %v against %v", a, b)
}

func (c comparison) differItems(a, b []reflect.Value) string {
	if len(a) != len(b) {
		return fmt.Sprintf(": %d items against %d", len(a), len(b))
	}
	for i := range a {
		if at := c.differ(a[i], b[i]); at != "" {
			return fmt.Sprintf("[%d]%s", i, at)
		}
	}
	return ""
}

func elements(list reflect.Value, skip func(reflect.Value) bool) (all []reflect.Value) {
	for _, item := range list.Seq2() {
		all = append(all, item)
	}
	return slices.DeleteFunc(all, skip)
}

// exposed returns a pointer that reflection may have reached through a private field.
func exposed[T any](pointer reflect.Value) T {
	value, _ := reflect.TypeAssert[T](reflect.NewAt(pointer.Type().Elem(), pointer.UnsafePointer()))
	return value
}
