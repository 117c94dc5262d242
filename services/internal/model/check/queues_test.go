package check_test

import (
	"fmt"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
)

const firstQueue = "root.queues[0]"

func TestQueueConfiguration(t *testing.T) {
	r := ruleOf(t, check.Queues)
	r.refuses(``, "root.queues", "at least one queue")
	r.refuses(`"root": {"limits": {"max": {"percent": 50}}, "queues": [{"name": "a"}]}`, "root.limits", "no min or max")
	r.refuses(`"root": {"partitions": {"p": {"min": {"percent": 50}}}, "queues": [{"name": "a"}]}`, "root.partitions.p", "no min or max")
	apitest.WantLimit(t, apitest.Stated(t, "The whole configuration", 0), apierr.Limit, "", func(n int) error {
		return check.Queues(apitest.Padded(n, func(text string) *weftv1.QueueConfig {
			return &weftv1.QueueConfig{
				Root: &weftv1.QueueSpec{Queues: []*weftv1.QueueSpec{{Name: "a"}}}, Groups: map[string]*weftv1.Group{"g": {Users: []string{text}}},
			}
		}))
	})

	r = r.within(`"root": {"queues": [{"name": "a", "queues": [{"name": "twice"}, {"name": "once"}]}, {"name": "twice"}]}, %s`)
	r.refuses(`"preemption": 3`, "preemption", "MIN, FAIR or NONE")
	r.from(0, "preemption_grace_ms", `"preemption_grace_ms": %d`)
	r.upTo(day/24, "preemption_grace_ms", `"preemption_grace_ms": %d`)
	r.word("shared_partitions[0]", `"shared_partitions": ["%s"]`)

	r = r.within(`"placement": [{%s}]`)
	r.accepts(`"queue": "once"`, `"queue": "root.twice"`, `"queue": "root.a.{user}"`)
	r.name("placement[0].group", `"queue": "once", "group": "%s"`)
	for _, queue := range []string{"", "absent", "twice", "root.a"} {
		r.refuses(`"queue": "`+queue+`"`, "placement[0].queue", "exactly one queue")
	}
}

func TestQueueTree(t *testing.T) {
	r := ruleOf(t, check.Queues).within(`"root": {"queues": [%s]}`)
	r.accepts(`{"name": "Équipe_2-b"}`, `{"name": "`+strings.Repeat("é", 128)+`"}`)
	for _, name := range []string{"", "a.b", "a b", apitest.Text(129)} {
		r.refuses(`{"name": "`+name+`"}`, firstQueue+".name", "up to 128 letters, digits, _ and -")
	}
	r.refuses(`{"name": "a"}, {"name": "a"}`, "root.queues[1].name", "root has two queues named a")
	r.items(apitest.Stated(t, "Queues", 0), "root.queues", `%s`, `{"name": "q%d"}`)

	nested := func(depth int, name, innermost string) string {
		return strings.Repeat(`{"name": "`+name+`", "queues": [`, depth) + innermost + strings.Repeat("]}", depth)
	}
	deepest := apitest.Stated(t, "Queues", 1)
	apitest.WantLimit(t, deepest, apierr.Limit, "root"+strings.Repeat(".queues[0]", deepest+1), func(n int) error { return r.check(nested(n, "q", "")) })
	apitest.WantLimit(t, 1024, apierr.Limit, "root"+strings.Repeat(".queues[0]", 11)+".name", func(n int) error {
		return r.check(nested(10, apitest.Text(99), `{"name": "`+apitest.Text(n-len("root.")-10*100)+`"}`))
	})
}

func TestSettingsOfAQueue(t *testing.T) {
	r := ruleOf(t, check.Queues).within(`"root": {"queues": [{"name": "a", %s}]}`)
	r.accepts(`"weight": 1e-6`, `"weight": 1e9`, `"policy": "FIFO"`)
	for _, weight := range []string{"-1", "0.9e-6", "1000000001", `"NaN"`} {
		r.refuses(`"weight": `+weight, firstQueue+".weight", "must be from 1e-06 to 1e+09")
	}
	r.refuses(`"policy": 3`, firstQueue+".policy", "FAIR, FAIR_APPS or FIFO, in queue root.a")
	r.refuses(`"policy": "FIFO", "queues": [{"name": "b"}]`, firstQueue+".policy", "no children")
	r.refuses(`"task": {"others": {"gpu": 1}}`, firstQueue+".task", "only memory and vcores")
	r.from(0, firstQueue+".task.memory_mib", `"task": {"memory_mib": %d}`)
	r.from(0, firstQueue+".max_apps", `"max_apps": %d`)
	r.from(0, firstQueue+".max_lifetime_ms", `"max_lifetime_ms": %d`)
	r.upTo(century, firstQueue+".max_lifetime_ms", `"max_lifetime_ms": %d`)
	r.upTo(day, firstQueue+".locality_wait.node_ms", `"locality_wait": {"node_ms": %d}`)
	r.word(firstQueue+".submit.users[0]", `"submit": {"users": ["%s"]}`)
	r.word(firstQueue+".admin.groups[0]", `"admin": {"groups": ["%s"]}`)
	r.word(firstQueue+".partitions", `"partitions": {"%s": {}}`)
	r.items(apitest.Stated(t, "Partitions", 0), "root.queues", `"partitions": {%s}`, `"p%d": {}`)
}

func TestLimitsOfAQueue(t *testing.T) {
	r := ruleOf(t, check.Queues).within(`"root": {"queues": [{"name": "a", %s}]}`)
	for _, kind := range []string{"min", "max", "user_max", "masters"} {
		at := firstQueue + ".limits." + kind
		r.from(0, at, `"limits": {"`+kind+`": {"percent": %d}}`)
		r.upTo(100, at, `"limits": {"`+kind+`": {"percent": %d}}`)
		r.refuses(`"limits": {"`+kind+`": {"percent": "NaN"}}`, at, "from 0% to 100%")
		r.from(0, at+".resources.vcores", `"limits": {"`+kind+`": {"resources": {"vcores": %d}}}`)
	}
	for _, amount := range []string{`"percent": %d`, `"resources": {"memory_mib": %d}`, `"resources": {"vcores": %d}`, `"resources": {"others": {"gpu": %d}}`} {
		both := `"limits": {"min": {` + amount + `}, "max": {` + amount + `}}`
		r.accepts(fmt.Sprintf(both, 5, 5))
		r.refuses(fmt.Sprintf(both, 6, 5), firstQueue+".limits.min", "is above max")
	}
	r.refuses(`"limits": {"min": {"percent": 6}}, "partitions": {"p": {"max": {"percent": 5}}}`, firstQueue+".partitions.p.min", "is above max")
	r.refuses(`"limits": {"user_max": {"percent": 5}}, "queues": [{"name": "b"}]`, firstQueue+".limits.user_max", "no children")

	// Below the first level, the minimum is a share of the parent's minimum, and the maximum of its maximum.
	r.accepts(`"queues": [{"name": "b", "limits": {"min": {"percent": 6}, "max": {"percent": 5}}}]`)
}

func TestMinimumsMayAddUpToTheWhole(t *testing.T) {
	r := ruleOf(t, check.Queues).within(`"root": {"queues": [{"name": "a", "limits": {"min": {"percent": 60}}}, {"name": "b", %s}]}`)
	r.accepts(`"limits": {"min": {"percent": 40}}`)
	r.refuses(`"limits": {"min": {"percent": 40.001}}`, "root.queues[1].limits.min", "with that of root.b, the minimums in root add up to 100.001%")
	r.refuses(`"partitions": {"p": {"min": {"percent": 41}}}`, "root.queues[1].partitions.p.min", "add up to 101%")
}
