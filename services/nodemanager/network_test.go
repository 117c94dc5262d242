package nodemanager

import (
	"fmt"
	"os"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
)

func TestAGangsRendezvousIsReportedAgainByTheNextManager(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.cfg.Node.OnStop = config.OnStopKeep
	crash := c.startManagerProcess()
	first := shell(1, `echo $MASTER_PORT $WEFT_GANG_KEY >said; echo $$; until [ -e go ]; do sleep 0.05; done; cat said >&2`)
	first.Start.AskIndex, first.Start.Rendezvous = 0, &weftv1.Rendezvous{}
	c.order(first)
	c.pid(1)
	c.awaitRequests("report", 1)
	crash()
	before := c.count("report")
	c.startManager()
	c.awaitRequests("report", before+1)
	reports := c.sent("report")
	must(os.WriteFile(c.folder(1)+"/work/go", nil, 0o600))
	_, said := c.streams(1)
	for _, report := range reports {
		r := report.(*weftv1.ReportRequest).GetRendezvous()[containerID(1).String()]
		if got := fmt.Sprintln(r.GetPort(), r.GetKey()); got != said || r.GetKey() == "" {
			t.Errorf("the cluster was told %q, and the container %q", got, said)
		}
	}
}
