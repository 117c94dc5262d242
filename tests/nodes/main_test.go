// Package nodes tests nodes: health, draining, limits on containers, GPUs, and managers that come back.
package nodes

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
