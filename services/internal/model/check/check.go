// Package check owns the rules of form for requests: what can be told from a request alone.
//
// Edge services run them so that nothing malformed is stored. The engine runs them again, because it
// must be safe from whatever is in the command stream.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/resource"
)

const (
	// MaxAmount keeps the sum over any cluster far from overflow.
	MaxAmount = 1 << 40

	// MaxPartitions is how many named partitions a cluster can have.
	MaxPartitions = 100

	// MaxName is how many bytes a name, a type or a tag may have.
	MaxName = 256

	// MaxDiagnostics is how many bytes a message for people may have.
	MaxDiagnostics = 16 << 10

	maxDuration   = 100 * 365 * 24 * time.Hour
	maxAttributes = 64
	maxItems      = 10_000
)

var resourceName = lazyregexp.New(`^[a-z][a-z0-9_./-]{0,62}$`)

// Cut makes text fit a field of so many bytes. It drops what is not UTF-8, such as a character that the cut splits.
func Cut(text string, limit int) string { return strings.ToValidUTF8(text[:min(len(text), limit)], "") }

// Under puts a field in front of the path in err.
func Under(field string, err error) error {
	if e, ok := errors.AsType[*apierr.Error](err); ok {
		e.Field = strings.TrimSuffix(field+"."+e.Field, ".")
	}
	return err
}

// Each checks the items of a list, and puts the index in the path of the first failure.
func Each[T any](field string, items []T, check func(T) error) error {
	for i, item := range items {
		if err := check(item); err != nil {
			return Under(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return nil
}

// ID parses an id in a field.
func ID[T any](field, text string, parse func(string) (T, error)) (T, error) {
	id, err := parse(text)
	if err != nil {
		err = apierr.New(apierr.Invalid, field, "%v", err)
	}
	return id, err
}

func between[N int32 | int64](field string, n, low, high N) error {
	if n < low || n > high {
		return apierr.New(apierr.Invalid, field, "must be from %d to %d, not %d", low, high, n)
	}
	return nil
}

func atLeast[N int32 | int64 | uint64](field string, n, low N) error {
	if n < low {
		return apierr.New(apierr.Invalid, field, "must be %d or more, not %d", low, n)
	}
	return nil
}

func atMost(field string, n, limit int, unit string) error {
	if n > limit {
		return apierr.New(apierr.Limit, field, "has %d %s, and the limit is %d", n, unit, limit)
	}
	return nil
}

func required(field string, present bool) error {
	if !present {
		return apierr.New(apierr.Invalid, field, "is required")
	}
	return nil
}

func name(field, text string) error { return atMost(field, len(text), MaxName, "bytes") }

func word(text string) error { return cmp.Or(required("", text != ""), name("", text)) }

func duration(field string, ms int64) error { return between(field, ms, 0, maxDuration.Milliseconds()) }

func attributes(pairs map[string]string) error {
	err := atMost("attributes", len(pairs), maxAttributes, "items")
	for _, key := range sortedKeys(pairs) {
		err = cmp.Or(err, Under("attributes", word(key)), name("attributes."+key, pairs[key]))
	}
	return err
}

// sortedKeys allocates nothing for an empty map, which most are.
func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}

// Labels checks the partition and the attributes that a node has, or that an ask requires.
func Labels(partition string, pairs map[string]string) error {
	return cmp.Or(name("partition", partition), attributes(pairs))
}

// Priority checks the priority of an application or an ask.
func Priority(priority int32) error { return atLeast("priority", priority, 0) }

// AppName checks the name of an application.
func AppName(text string) error { return name("name", text) }

// Diagnostics checks a message for people.
func Diagnostics(text string) error { return atMost("diagnostics", len(text), MaxDiagnostics, "bytes") }

// Resources checks a size. Amounts of 0 are allowed, and stand for defaults.
func Resources(r *weftv1.Resources) error {
	milli := r.GetVcores() * float64(resource.Core)
	if !(milli >= 0 && milli <= MaxAmount) { // so written to catch NaN
		return apierr.New(apierr.Invalid, "vcores", "must be from 0 to %d, not %g", MaxAmount/resource.Core, r.GetVcores())
	}
	if math.Abs(milli-math.Round(milli)) > milli*1e-12 {
		return apierr.New(apierr.Invalid, "vcores", "must be a multiple of 0.001, not %g", r.GetVcores())
	}
	for _, kind := range sortedKeys(r.GetOthers()) {
		if !resourceName.MatchString(kind) || kind == "memory" || kind == "vcores" {
			return apierr.New(apierr.Invalid, "others", "%.80q is not a name for a counted resource, such as gpu", kind)
		}
		if err := between("others."+kind, r.GetOthers()[kind], 0, MaxAmount); err != nil {
			return err
		}
	}
	return between("memory_mib", r.GetMemoryMib(), 0, MaxAmount)
}
