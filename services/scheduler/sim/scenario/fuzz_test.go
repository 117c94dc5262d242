package scenario_test

import (
	"testing"

	"github.com/google/uuid"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// FuzzScenario wants a scenario that is taken to hold nothing that the engine would refuse for its form.
func FuzzScenario(f *testing.F) {
	fuzztest.Files(f, "scenario.yaml", fuzztest.Read(f, "../../../../docs/examples/scenarios/*.yaml"), func(t *testing.T, path string) error {
		t.Helper()
		sc, err := scenario.Load(path)
		if err != nil {
			return err
		}
		err = check.Queues(sc.Queues)
		for i := 0; err == nil && i < len(sc.Nodes); i++ {
			err = check.RegisterNode(sc.Nodes[i].Request(1))
		}
		for i := 0; err == nil && i < len(sc.Apps); i++ {
			sc.Apps[i].Request.SubmissionId = uuid.NewString()
			err = check.Submit(sc.Apps[i].Request)
		}
		if err != nil {
			t.Fatal(err)
		}
		return nil
	})
}
