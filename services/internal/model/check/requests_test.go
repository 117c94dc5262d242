package check_test

import (
	"fmt"
	"testing"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
)

func TestSubmit(t *testing.T) {
	bare := ruleOf(t, check.Submit)
	bare.refuses(`"unmanaged": true`, "submission_id", "must be a UUID")
	r := bare.within(`"submission_id": "` + someUUID + `", %s`)
	r.accepts(`"unmanaged": true, "max_attempts": 1`)
	r.refuses(`"name": "no master"`, "master", "is required")
	r.refuses(`"unmanaged": true, "master": {}`, "master", "must be left out")
	r.refuses(`"unmanaged": true, "max_attempts": 2`, "max_attempts", "must be 1")
	r.refuses(`"master": {}`, "master.launch.command", "is required")
	r.refuses(`"master": {"resources": {"memory_mib": "9223372036854775807"}}`, "master.resources.memory_mib", "must be from 0")
	r.name("master.partition", `"master": {"partition": "%s", "launch": {"command": ["a"]}}`)

	r = r.within(`"master": {"launch": {"command": ["a"]}}, %s`)
	r.accepts(`"application_id": "` + someApp + `"`)
	r.refuses(`"application_id": "nonsense"`, "application_id", "nonsense")
	r.name("name", `"name": "%s"`)
	r.name("type", `"type": "%s"`)
	r.bytes(1024, "queue", `"queue": "%s"`)
	r.from(0, "priority", `"priority": %d`)
	r.word("tags[1]", `"tags": ["a", "%s"]`)
	r.items(apitest.Stated(t, "Names", 1), "tags", `"tags": [%s]`, `"t%d"`)
	r.from(0, "max_attempts", `"max_attempts": %d`)
	r.upTo(apitest.Stated(t, "`max_attempts`", 0), "max_attempts", `"max_attempts": %d`)
	for _, field := range []string{"failure_window_ms", "max_lifetime_ms", "start_deadline_ms"} {
		r.from(0, field, `"`+field+`": %d`)
		r.upTo(century, field, `"`+field+`": %d`)
	}
	r.items(apitest.Stated(t, "Patterns in", 1), "keep", `"keep": [%s]`, `{"sha256": "%064d"}`)
	r.refuses(`"keep": [{"sha256": "a"}]`, "keep[0].sha256", "64 lower-case")
	r.from(0, "keep[0].size", `"keep": [{"sha256": "`+someHash+`", "size": %d}]`)
}

func TestReserveApp(t *testing.T) {
	r := ruleOf(t, check.ReserveApp)
	r.accepts(`"reservation_id": "` + someUUID + `"`)
	r.refuses(`"reservation_id": "a.>"`, "reservation_id", "must be a UUID")
}

func TestRegisterMaster(t *testing.T) {
	r := ruleOf(t, check.RegisterMaster)
	r.accepts(``, `"tracking_url": "https://a.test/b"`)
	r.from(0, "rpc_port", `"rpc_port": %d`)
	r.upTo(65535, "rpc_port", `"rpc_port": %d`)
	for _, link := range []string{"javascript:alert(1)", "a.test", "http://a b"} {
		r.refuses(`"tracking_url": "`+link+`"`, "tracking_url", "http or https")
	}
	apitest.WantLimit(t, apitest.Stated(t, "A tracking URL", 0), apierr.Limit, "tracking_url", func(n int) error {
		return r.check(`"tracking_url": "http://` + apitest.Text(n-len("http://")) + `"`)
	})
}

func TestAllocate(t *testing.T) {
	r := ruleOf(t, check.Allocate)
	r.accepts(``, `"resizes": [{"request": {}}]`)
	r.from(1, "cancels[1]", `"cancels": [1, %d]`)
	r.refuses(`"launches": [{}]`, "launches[0].launch.command", "is required")
	r.refuses(`"resizes": [{}]`, "resizes[0]", "is required")
	r.from(0, "resizes[0].resources.memory_mib", `"resizes": [{"request": {"resources": {"memory_mib": %d}}}]`)
	r.word("blacklist.hosts[0]", `"blacklist": {"hosts": ["%s"]}`)
	r.word("blacklist.racks[0]", `"blacklist": {"racks": ["%s"]}`)
	apitest.WantLimit(t, apitest.Stated(t, "Entries in a blacklist", 0), apierr.Limit, "blacklist", func(n int) error {
		return r.check(`"blacklist": {"racks": ["r"], "hosts": [` + apitest.Numbered(n-1, `"h%d"`) + `]}`)
	})
	apitest.WantLimit(t, apitest.Stated(t, "Asks, cancels", 0), apierr.Limit, "asks", func(n int) error {
		return r.check(`"asks": [{"id": 1, "count": 1}], "launches": [{"launch": {"command": ["a"]}}], "releases": [1], "resizes": [{"request": {}}],
			"cancels": [` + apitest.Numbered(n-4, "%d") + `]`)
	})
	apitest.WantLimit(t, apitest.Stated(t, "A checkpoint", 0), apierr.Limit, "commit.checkpoint", func(n int) error {
		return check.Allocate(&journalpb.Allocate{Checkpoint: make([]byte, n)})
	})
}

func TestAsk(t *testing.T) {
	r := ruleOf(t, check.Allocate).within(`"asks": [{"id": 1, "count": 1}, {%s}]`)
	r.from(1, "asks[1].id", `"count": 1, "id": %d`)
	r = r.within(`"id": 2, %s`)
	r.from(1, "asks[1].count", `"count": %d`)
	r.upTo(apitest.Stated(t, "`count` of an ask", 0), "asks[1].count", `"count": %d`)
	apitest.WantLimit(t, apitest.Stated(t, "`count` of an ask", 1), apierr.Limit, "asks[1].count", func(n int) error {
		return r.check(fmt.Sprintf(`"gang": true, "count": %d`, n))
	})
	r.refuses(`"count": 2, "launch": {"command": ["a"]}, "instances": [{}]`, "asks[1].instances", "one for each of the 2")

	r = r.within(`"count": 1, %s`)
	r.from(0, "asks[1].priority", `"priority": %d`)
	r.from(0, "asks[1].resources.memory_mib", `"resources": {"memory_mib": %d}`)
	r.refuses(`"launch": {}`, "asks[1].launch.command", "is required")
	r.refuses(`"instances": [{}]`, "asks[1].launch", "is required")
}

func TestPlacementOfAnAsk(t *testing.T) {
	r := ruleOf(t, check.Allocate).within(`"asks": [{"id": 1, "count": 1, %s}]`)
	r.accepts(`"opportunistic": true`, `"strict": "NODE", "hosts": ["a"]`, `"strict": "RACK", "hosts": ["a"]`, `"strict": "RACK", "racks": ["a"]`)
	r.refuses(`"gang": true, "opportunistic": true`, "asks[0].gang", "cannot be opportunistic")
	r.refuses(`"strict": "NODE", "racks": ["a"]`, "asks[0].strict", "names no such place")
	r.refuses(`"strict": "RACK"`, "asks[0].strict", "names no such place")
	r.refuses(`"strict": "ANY"`, "asks[0].strict", "NONE, NODE or RACK")
	r.refuses(`"strict": -1`, "asks[0].strict", "NONE, NODE or RACK")
	for list, row := range map[string]string{"hosts": "Hosts, and racks", "racks": "Hosts, and racks", "tags": "Tags and constraints"} {
		r.word("asks[0]."+list+"[0]", `"`+list+`": ["%s"]`)
		r.items(apitest.Stated(t, row, 0), "asks[0]."+list, `"`+list+`": [%s]`, `"a%d"`)
	}
	for _, wait := range []string{"node_ms", "rack_ms"} {
		r.from(0, "asks[0].locality_wait."+wait, `"locality_wait": {"`+wait+`": %d}`)
		r.upTo(day, "asks[0].locality_wait."+wait, `"locality_wait": {"`+wait+`": %d}`)
	}
	r.name("asks[0].partition", `"partition": "%s"`)
	r.attributes("asks[0].attributes")
	r.items(apitest.Stated(t, "Tags and constraints", 0), "asks[0].constraints", `"constraints": [%s]`, `{"tag": "t%d", "max": 0}`)

	const at = "asks[0].constraints[0]"
	r = r.within(`"constraints": [{%s}]`)
	r.accepts(`"tag": "a", "min": 1, "scope": "RACK"`, `"tag": "a", "min": 2, "max": 2`)
	r.word(at+".tag", `"tag": "%s", "min": 1`)
	r.from(0, at+".min", `"tag": "a", "max": 1, "min": %d`)
	r.refuses(`"tag": "a"`, at, "needs a min or a max")
	r.refuses(`"tag": "a", "min": 2, "max": 1`, at+".max", "below min")
	r.refuses(`"tag": "a", "min": 1, "scope": 2`, at+".scope", "NODE or RACK")
}

func TestFinish(t *testing.T) {
	r := ruleOf(t, check.Finish)
	r.accepts(`"final_status": "SUCCEEDED"`, `"final_status": "FAILED"`, `"final_status": "KILLED"`, `"final_status": "ENDED"`)
	r.refuses(``, "final_status", "not UNDEFINED")
	r.refuses(fmt.Sprintf(`"final_status": %d`, weftv1.FinalStatus_ENDED+1), "final_status", "must be SUCCEEDED")
	r.bytes(apitest.Stated(t, "Diagnostics", 0), "diagnostics", `"final_status": "FAILED", "diagnostics": "%s"`)
}
