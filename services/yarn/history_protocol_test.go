package yarn

import (
	"cmp"
	"errors"
	"testing"

	"go.uber.org/zap"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/historywriter" //nolint:depguard // it only runs beside the gateway, which meets it on NATS
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/testkit/servicetest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

func TestAJobWithNoHistoryFileHasItsTrueOutcomeEvenOnceForgotten(t *testing.T) {
	c := servicetest.Start(t)
	c.Config.Index = t.TempDir()
	c.Run(historywriter.New(c.Config, c.Core, c.Edge, host.Audit{Conn: c.Core.Conn, JS: c.Core.JS}, host.NewMonitor(), zap.NewNop()).Run)
	ann := c.User("ann")
	caller := user{bus.Client.Attach(ann.Conn, "ann", zap.NewNop()), "ann"}
	ask := func(id ids.App) (endedJob, error) {
		return (&Service{log: zap.NewNop()}).endedJob(t.Context(), caller, &hadooppb.JobID{App: wire.AppID(id)})
	}
	const job = servicetest.Unmanaged + `, "type": "MAPREDUCE"`
	verdicts := map[ids.App]string{}
	for _, verdict := range []string{"SUCCEEDED", "FAILED", "KILLED", "ENDED"} {
		attempt := ann.Submit(job)
		master := c.Master(attempt)
		master.Register()
		master.Must("finish", `{"final_status": %q, "diagnostics": %[1]q}`, verdict)
		verdicts[attempt.App] = verdict
	}
	check := func() {
		t.Helper()
		for id, verdict := range verdicts {
			want := cmp.Or(map[string]string{"ENDED": "FAILED"}[verdict], verdict)
			got, err := ask(id)
			if err != nil || got.report.GetState().String() != want || got.report.GetDiagnostics() != verdict || got.report.GetUser() != "ann" {
				t.Fatalf("a job that ended as %s is %v: %v", verdict, got.report, err)
			}
		}
	}
	check()

	running := ann.Submit(job).App
	for _, id := range []ids.App{running, {Cluster: running.Cluster, Number: 9999}} {
		if got, err := ask(id); !errors.Is(err, apierr.NotFound) {
			t.Errorf("%s has not ended, and is %v: %v", id, got.report, err)
		}
	}

	for range 1000 { // as many as the scheduler remembers
		ann.Must("app-kill", `{"application_id": %q}`, ann.Submit(servicetest.Unmanaged).App)
	}
	for id := range verdicts {
		if _, err := caller.show(t.Context(), id); err == nil {
			t.Fatalf("the scheduler still has %s", id)
		}
	}
	check()
}
