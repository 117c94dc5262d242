// Package masters tests what a master can do and is told: asks, releases, resizing, expiry, and the example masters.
package masters

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
