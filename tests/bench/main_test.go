// Package bench tests `weft bench`, and has the benchmarks of docs/performance.md.
package bench

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }
