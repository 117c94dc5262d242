// Package operations tests what an operator uses: the command line, settings, health, metrics and the scripts of the
// manual.
package operations

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
