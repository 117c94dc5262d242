package resourcetracker

import (
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

func TestANodeOfTheFirstReleaseRunsNothingThatNeedsAPort(t *testing.T) {
	ask := &state.Ask{App: new(state.App), ID: 1}
	for version, want := range map[string]string{"": "too old to give a port", "v1.0.0": "serve"} {
		node := new(state.Node)
		node.WeftVersion = version
		order := start(state.New(), node, ask, 0, state.Vector{}, &weftv1.Launch{Command: []string{"serve"}, Port: new(true)})
		if got := strings.Join(order.GetLaunch().GetCommand(), " "); !strings.Contains(got, want) {
			t.Errorf("a node of version %q is to run %q", version, got)
		}
	}
}
