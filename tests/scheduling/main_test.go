// Package scheduling tests queues, placement, locality, preemption and the simulator.
package scheduling

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
