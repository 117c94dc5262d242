package engine_test

import (
	"strings"
	"testing"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Each step starts from a snapshot, so these also show that one keeps the folders.
func TestANodeWithAnApplicationsFolderIsNotEmpty(t *testing.T) {
	const drain = `change_node{caller{user:"op" admin:true} drain{node:"a" timeout_ms:60000}}`
	for name, tc := range map[string]struct {
		ending func(*crashing) string
		event  string
		told   bool
	}{
		"the application ends": {func(c *crashing) string { return c.do(0, `finish{$1 request{final_status:SUCCEEDED}}`) }, "app_ended", false},
		"the time runs out":    {func(c *crashing) string { return c.do(time.Minute, "") }, "folder_abandoned", true},
		"the node is lost":     {func(c *crashing) string { return c.do(0, `expire_node{term:1 node:"a" session:1}`) }, "node_noticed", true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrashing(t, unmanaged+`allocate{$1 asks{id:1 count:1 launch{command:"t" app_folder:true}}}`)
			c.start("a")
			c.do(0, `report_exits{node:"a" request{session:1 exits{container_id:"container_1_1_1_1"}}}`)
			status := func() weftv1.NodeState_Value { return c.state.Node("a").Status() }
			if events := c.do(0, drain); status() != weftv1.NodeState_DECOMMISSIONING || !strings.Contains(events, "node_noticed") {
				t.Fatalf("the node is %v after:\n%s", status(), events)
			}
			if events := tc.ending(c); status() != weftv1.NodeState_DECOMMISSIONED || !strings.Contains(events, tc.event) {
				t.Fatalf("the node is %v after:\n%s", status(), events)
			}
			if !tc.told {
				return
			}
			updates := c.state.Apps.Get(1).Updates.Uncommitted
			if last := updates[len(updates)-1].Rare.GetNodeChanged(); last.GetState() != weftv1.NodeState_DECOMMISSIONED {
				t.Errorf("the master last hears %v", last)
			}
		})
	}
}
