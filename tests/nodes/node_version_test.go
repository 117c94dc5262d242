package nodes

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestNodesShowTheirVersions(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Dev: true})
	c.MustRun("creds", "add", "node", "old", "--dir", c.Dir)
	silent := &weftv1.RegisterNodeRequest{MachineId: uuid.NewString(), Incarnation: 1, Capacity: &weftv1.Resources{MemoryMib: 1, Vcores: 1}}
	if err := c.Node("old").Call("register", silent, new(weftv1.RegisterNodeReply)); err != nil {
		t.Fatal(err)
	}
	version := strings.Fields(c.MustRun("version"))[1]
	expect.JSON(t, cluster.ReportOf[any](t, c, "node", "list"), map[string]any{"0.version": version, "1.version": ""})
	rows := strings.Split(c.MustRun("node", "list"), "\n")
	for i, want := range []string{"VERSION", version, "unknown"} {
		if !strings.Contains(rows[i], want) {
			t.Errorf("%q is not in %q", want, rows[i])
		}
	}
	if shown := c.MustRun("node", "show", "node0"); !strings.Contains(shown, version) {
		t.Errorf("%s is not in %s", version, shown)
	}
}
