// Package pipelines tests applications that wait for each other, pass results on, and are rerun.
package pipelines

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
