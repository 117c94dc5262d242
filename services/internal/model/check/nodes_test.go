package check_test

import (
	"testing"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
)

func TestRegisterNode(t *testing.T) {
	const capacity = `"capacity": {"memory_mib": 1, "vcores": 1}`
	r := ruleOf(t, check.RegisterNode)
	r.refuses(`"incarnation": 1, `+capacity, "machine_id", "must be a UUID")
	r = r.within(`"machine_id": "` + someUUID + `", %s`)
	r.from(1, "incarnation", capacity+`, "incarnation": %d`)
	r = r.within(`"incarnation": 1, %s`)
	r.refuses(`"capacity": {"vcores": 1}`, "capacity.memory_mib", "is required")
	r.refuses(`"capacity": {"memory_mib": 1}`, "capacity.vcores", "is required")
	r.from(0, "capacity.others.gpu", `"capacity": {"memory_mib": 1, "vcores": 1, "others": {"gpu": %d}}`)
	r = r.within(capacity + `, %s`)
	for _, field := range []string{"host", "rack", "partition", "weft_version"} {
		r.name(field, `"`+field+`": "%s"`)
	}
	r.attributes("attributes")
	r.bytes(1024, "problem", `"problem": "%s"`)
}

func TestReport(t *testing.T) {
	r := ruleOf(t, check.Report)
	r.accepts(``)
	r.items(apitest.Stated(t, "Asks, cancels", 0), "exits", `"exits": [%s]`, `{"container_id": "`+someContainer+`", "cpu_ms": %d}`)
	r.refuses(`"exits": [{"container_id": "nonsense"}]`, "exits[0].container_id", "nonsense")
	r = r.within(`"exits": [{"container_id": "` + someContainer + `", %s}]`)
	r.bytes(apitest.Stated(t, "Diagnostics", 0), "exits[0].diagnostics", `"diagnostics": "%s"`)
	for _, field := range []string{"peak_memory_bytes", "cpu_ms", "output_bytes"} {
		r.from(0, "exits[0]."+field, `"`+field+`": %d`)
	}
}

func TestDrainNode(t *testing.T) {
	r := ruleOf(t, check.DrainNode)
	r.accepts(``)
	r.from(0, "timeout_ms", `"timeout_ms": %d`)
	r.upTo(365*day, "timeout_ms", `"timeout_ms": %d`)
}

func TestNodeSettings(t *testing.T) {
	r := ruleOf(t, check.NodeSettings)
	r.accepts(``, `"attributes": {"a": "1"}, "removed_attributes": ["b"]`)
	r.refuses(`"attributes": {"a": "1"}, "removed_attributes": ["a"]`, "removed_attributes", `"a" cannot be both set and removed`)
	r.from(0, "capacity.vcores", `"capacity": {"vcores": %d}`)
	r.name("partition", `"partition": "%s"`)
	r.attributes("attributes")
	r.word("attributes", `"removed_attributes": ["%s"]`)
}
