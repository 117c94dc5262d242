package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/shared/apierr"
)

// The bounds of a queue tree.
const (
	MaxQueues     = 5000
	MaxQueueDepth = 16
	MaxQueueName  = 128 // in characters
	MinWeight     = 1e-6
	MaxWeight     = 1e9
)

const (
	maxQueuePath = 1024
	maxConfig    = 900 << 10
	maxGrace     = time.Hour
	minHalfLife  = time.Second
)

// queueName leaves out the length, since a counted repeat of these classes is slow to compile.
var queueName = lazyregexp.New(`^[\pL\pN_-]+$`)

// Queues checks a whole configuration. Each message names its queue, so that it reads well without the field.
func Queues(c *weftv1.QueueConfig) error {
	t := new(tree)
	if _, known := weftv1.QueueConfig_Preemption_name[int32(c.GetPreemption())]; !known {
		return apierr.New(apierr.Invalid, "preemption", "must be MIN, FAIR or NONE")
	}
	return cmp.Or(
		atMost("", proto.Size(c), maxConfig, "bytes"),
		between("preemption_grace_ms", c.GetPreemptionGraceMs(), 0, maxGrace.Milliseconds()),
		Each("shared_partitions", c.GetSharedPartitions(), word),
		Under("root", root(c.GetRoot())),
		Under("root", t.queue("root", c.GetRoot(), 0)),
		atMost("root.queues", len(t.paths)-1, MaxQueues, "queues in all"),
		Each("placement", c.GetPlacement(), t.rule),
	)
}

type tree struct {
	paths  []string
	leaves []string
}

func invalid(field, format string, args ...any) error {
	return apierr.New(apierr.Invalid, field, format, args...)
}

func root(q *weftv1.QueueSpec) error {
	if len(q.GetQueues()) == 0 {
		return invalid("queues", "there must be at least one queue")
	}
	return eachLimits(q, func(l *weftv1.Limits) error {
		if l.GetMin() != nil || l.GetMax() != nil {
			return invalid("", "root has the whole cluster, and takes no min or max")
		}
		return nil
	})
}

// eachLimits checks a queue's limits as they hold by default, and in each partition that it names.
func eachLimits(q *weftv1.QueueSpec, check func(*weftv1.Limits) error) error {
	err := Under("limits", check(q.GetLimits()))
	for _, partition := range slices.Sorted(maps.Keys(q.GetPartitions())) {
		err = cmp.Or(err, Under("partitions", word(partition)), Under("partitions."+partition, check(limitsIn(q, partition))))
	}
	return err
}

func limitsIn(q *weftv1.QueueSpec, partition string) *weftv1.Limits {
	own, base := q.GetPartitions()[partition], q.GetLimits()
	return &weftv1.Limits{
		Min: cmp.Or(own.GetMin(), base.GetMin()), Max: cmp.Or(own.GetMax(), base.GetMax()),
		UserMax: cmp.Or(own.GetUserMax(), base.GetUserMax()), Masters: cmp.Or(own.GetMasters(), base.GetMasters()),
	}
}

// queue checks one beneath queues whose least max_timeout is given, or 0.
func (t *tree) queue(path string, q *weftv1.QueueSpec, maxTimeout time.Duration) error {
	maxTimeout = state.Sooner(maxTimeout, state.Millis(q.GetMaxTimeoutMs()))
	leaf, depth := len(q.GetQueues()) == 0, strings.Count(path, ".")
	t.paths = append(t.paths, path)
	if leaf {
		t.leaves = append(t.leaves, path)
	}
	if err := cmp.Or(atMost("name", len(path), maxQueuePath, "bytes in full"), t.settings(q, leaf, depth), defaultTimeout(q, maxTimeout)); err != nil {
		if e, ok := errors.AsType[*apierr.Error](err); ok {
			e.Message = fmt.Sprintf("%s, in queue %s", e.Message, path)
		}
		return err
	}
	names := map[string]bool{}
	return cmp.Or(Each("queues", q.GetQueues(), func(child *weftv1.QueueSpec) error {
		switch name := child.GetName(); {
		case !queueName.MatchString(name) || utf8.RuneCountInString(name) > MaxQueueName:
			return invalid("name", "%.80q is not a name for a queue in %s: use up to %d letters, digits, _ and -", name, path, MaxQueueName)
		case names[name]:
			return invalid("name", "%s has two queues named %s", path, name)
		}
		names[child.GetName()] = true
		return t.queue(path+"."+child.GetName(), child, maxTimeout)
	}), minimumsAddUp(path, q.GetQueues()))
}

func (t *tree) settings(q *weftv1.QueueSpec, leaf bool, depth int) error {
	switch weight := q.GetWeight(); {
	case depth > MaxQueueDepth:
		return apierr.New(apierr.Limit, "", "queues go %d deep at most", MaxQueueDepth)
	case weight != 0 && !(weight >= MinWeight && weight <= MaxWeight): // so written to catch NaN
		return invalid("weight", "must be from %g to %g, not %g", MinWeight, MaxWeight, weight)
	case weftv1.QueueSpec_Policy_name[int32(q.GetPolicy())] == "":
		return invalid("policy", "must be FAIR, FAIR_APPS or FIFO")
	case q.GetPolicy() != weftv1.QueueSpec_FAIR && !leaf:
		return invalid("policy", "orders applications, so it belongs on a queue with no children")
	case q.GetHalfLifeMs() != 0 && q.GetHalfLifeMs() < minHalfLife.Milliseconds():
		return invalid("half_life_ms", "must be %d or more, not %d", minHalfLife.Milliseconds(), q.GetHalfLifeMs())
	case q.GetHalfLifeMs() != 0 && q.GetPolicy() != weftv1.QueueSpec_FAIR:
		return invalid("policy", "%s takes no account of users, so it cannot go with a half-life", strings.ToLower(q.GetPolicy().String()))
	case len(q.GetTask().GetOthers()) > 0:
		return invalid("task", "takes only memory and vcores")
	}
	return cmp.Or(
		eachLimits(q, func(l *weftv1.Limits) error { return limits(l, leaf, depth) }),
		atLeast("max_apps", q.GetMaxApps(), 0), duration("max_lifetime_ms", q.GetMaxLifetimeMs()),
		duration("default_timeout_ms", q.GetDefaultTimeoutMs()), duration("max_timeout_ms", q.GetMaxTimeoutMs()),
		duration("half_life_ms", q.GetHalfLifeMs()), atLeast("max_priority", q.GetMaxPriority(), 0),
		Under("task", Resources(q.GetTask())), localityWait(q.GetLocalityWait()),
		Under("submit", access(q.GetSubmit())), Under("admin", access(q.GetAdmin())),
	)
}

func defaultTimeout(q *weftv1.QueueSpec, most time.Duration) error {
	if most > 0 && state.Millis(q.GetDefaultTimeoutMs()) > most {
		return invalid("default_timeout_ms", "is above max_timeout, which is %s here", most)
	}
	return nil
}

func limits(l *weftv1.Limits, leaf bool, depth int) error {
	err := cmp.Or(Under("min", limit(l.GetMin())), Under("max", limit(l.GetMax())), Under("user_max", limit(l.GetUserMax())), Under("masters", limit(l.GetMasters())))
	low, high := l.GetMin().GetResources(), l.GetMax().GetResources()
	above := high.GetMemoryMib() > 0 && low.GetMemoryMib() > high.GetMemoryMib() || high.GetVcores() > 0 && low.GetVcores() > high.GetVcores()
	for kind, most := range high.GetOthers() {
		above = above || low.GetOthers()[kind] > most
	}
	// Deeper down, the two percentages are of different wholes.
	if most, ok := l.GetMax().GetKind().(*weftv1.Limit_Percent); ok && depth == 1 {
		above = l.GetMin().GetPercent() > most.Percent
	}
	switch {
	case err != nil:
		return err
	case above:
		return invalid("min", "is above max")
	case l.GetUserMax() != nil && !leaf:
		return invalid("user_max", "belongs on a queue with no children")
	}
	return nil
}

func limit(l *weftv1.Limit) error {
	if percent := l.GetPercent(); !(percent >= 0 && percent <= 100) {
		return invalid("", "must be from 0%% to 100%%, not %g%%", percent)
	}
	return Under("resources", Resources(l.GetResources()))
}

func minimumsAddUp(path string, children []*weftv1.QueueSpec) error {
	partitions := map[string]bool{"": true}
	for _, child := range children {
		for partition := range child.GetPartitions() {
			partitions[partition] = true
		}
	}
	if err := atMost("queues", len(partitions)-1, MaxPartitions, "partitions named"); err != nil {
		return err
	}
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		var sum float64
		for i, child := range children {
			sum += limitsIn(child, partition).GetMin().GetPercent()
			if sum > 100.000001 {
				field := "limits"
				if partition != "" {
					field = "partitions." + partition
				}
				return invalid(fmt.Sprintf("queues[%d].%s.min", i, field),
					"with that of %s.%s, the minimums in %s add up to %.6g%%, which is more than there is", path, child.GetName(), path, sum)
			}
		}
	}
	return nil
}

// access takes any group, since `weft creds` too puts users in groups.
func access(a *weftv1.Access) error {
	return cmp.Or(Each("users", a.GetUsers(), word), Each("groups", a.GetGroups(), word))
}

func (t *tree) rule(r *weftv1.PlacementRule) error {
	if r.GetGroup() != "" {
		if err := word(r.GetGroup()); err != nil {
			return Under("group", err)
		}
	}
	if strings.Contains(r.GetQueue(), queues.UserPattern) || slices.Contains(t.leaves, r.GetQueue()) {
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(t.paths), func(path string) bool { return !queues.Names(r.GetQueue(), path) })
	if len(named) != 1 || !slices.Contains(t.leaves, named[0]) {
		return invalid("queue", "%.80q must name exactly one queue, and one with no children", r.GetQueue())
	}
	return nil
}
